"""Keys that the spellings of one name share: across scripts, romanisations and grammatical cases."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import cache

import regex
from anyascii import anyascii
from nicknames import NickNamer

from guard.detectors.names.text.chinese import simplified
from guard.text.words import fold

_SERVANT_OF = re.compile(r"^abd[aeou]*(?:l|r(?=r)|s(?=s))?(?:al)?")
_DIGRAPHS = dict(
    pair.split(":")
    for pair in (  # noqa: SIM905
        "schtsch:s shch:s tsch:h sch:s tch:h chr:kr dzh:s sh:s sz:s zh:s dj:s kh:h ch:h cz:h ts:k tz:k ph:f th:t "
        "dh:d gh:g ee:i x:ks"
    ).split()
)
_DIGRAPH = re.compile("|".join(_DIGRAPHS))
_LETTERS = str.maketrans("cqzwyjo", "kksviiu")
_GLIDE = re.compile(r"(?:^|(?<=[aeiu]))i(?=e)")  # Yevgeny and Evgeny, Sergeyev and Sergeev
_DOUBLED = re.compile(r"(.)(?=\1)")
_CONSONANTS = str.maketrans("gp", "kf", "aeiuv")
_LAST_VOWEL = re.compile(r"(?<=[aeiu])([^aeiu]+)[aeiu]+([^aeiu])$")
_NOMINATIVE_ENDING = re.compile(r"(?:[aeiu]+s?)$")
_STEM_CHANGES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"nen$", "se"),  # Finnish: Virtanen, Virtasen
        (r"nen$", "s"),  # Virtasta
        (r"(?<=[^aeiu])[eu]([klr])$", r"\1"),  # Slavic: Marek, Marka
        (r"ta?$", "k"),  # Polish: Marta, Marcie
        (r"([dr])a?$", r"\1s"),  # Piotr, Piotrze
        (r"ga$", "ds"),  # Olga, Oldze
        (r"(?<=[aeiuhl])t([aeiu])$", r"d\1"),  # Finnish: Lehto, Lehdon
        (r"(?<=[aeiulr])k([aeiu])$", r"\1"),  # Mäki, Mäen
        (r"nt([aeiu])$", r"n\1"),  # Ranta, Rannan
    )
]
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa", "đ": "dj", "ё": "йо"})
_PUNCTUATION = re.compile("[^a-z0-9]")
_OMITS_VOWELS = regex.compile(r"[\p{Arabic}\p{Hebrew}\p{Devanagari}\p{Bengali}\p{Gujarati}\p{Gurmukhi}]")
_MIN_STEM = 3

# Short forms that the `nicknames` package, which is English, lacks. Model-written.
_DIMINUTIVES = (
    "александр:саша,саня александра:саша алексей:лёша анастасия:настя анна:аня владимир:вова,володя дмитрий:дима "
    "евгений:женя евгения:женя екатерина:катя елена:лена иван:ваня мария:маша михаил:миша наталья:наташа "
    "николай:коля ольга:оля павел:паша сергей:серёжа татьяна:таня alexander:sasha,sascha aleksandr:sasha "
    "mikhail:misha dmitry:dima ekaterina:katya josé:pepe francisco:paco,pancho guillermo:memo ignacio:nacho "
    "dolores:lola enrique:quique manuel:manolo jesús:chuy giuseppe:beppe,peppe johannes:hans josef:sepp "
    "friedrich:fritz katarzyna:kasia małgorzata:gosia aleksandra:ola joanna:asia barbara:basia jakub:kuba "
    "tomasz:tomek wojciech:wojtek krzysztof:krzysiek agnieszka:aga"
)


def folded(word: str) -> str:
    """Without case, accents or punctuation, and in simplified Chinese characters."""
    if word.isascii():
        return word.lower() if word.isalnum() else _PUNCTUATION.sub("", word.lower())
    return simplified("".join(fold(word)))


def respellings(word: str) -> set[str]:
    """Folded spellings that are the same word beyond doubt, such as "mueller" for Müller."""
    word = unicodedata.normalize("NFC", word).lower()
    spellings = {folded(word.translate(_SPELT_OUT))}
    if word.isascii():
        spellings.add(re.sub(r"(?<=[^aeiouq][aou])e(?=[^aeiou])", "", folded(word)))
    elif not omits_vowels(word):
        # Ukrainian romanises г as h and и as y.
        spellings |= {folded(_romanised(one)) for one in (word, word.replace("г", "h").replace("и", "y"))}
    return spellings - {folded(word), ""}


def _romanised(word: str) -> str:
    """`anyascii` goes letter by letter, and Greek writes some sounds with two."""
    plain = re.sub("([αε])[υύ]", r"\1v", re.sub("ο[υύ]", "ou", word)).replace("γγ", "ng")
    plain = plain.replace("\u0902", "n")  # the Devanagari nasal sign
    return anyascii(plain).lower()


def omits_vowels(word: str) -> bool:
    """As Arabic and Hebrew script do, and the scripts of northern India with their commonest one."""
    return _OMITS_VOWELS.match(word) is not None


def sound(word: str) -> str:
    """A folded word in a small Latin alphabet, in which Sergej, Sergey and Сергей are equal."""
    word = word if word.isascii() else re.sub("[^a-z]", "", _romanised(word))
    word = _SERVANT_OF.sub("abd", word) if word.startswith("abd") else word
    word = word[:-2] + "v" if word.endswith(("off", "eff")) else word
    word = _DIGRAPH.sub(lambda digraph: _DIGRAPHS[digraph[0]], word).translate(_LETTERS)
    return _DOUBLED.sub("", _GLIDE.sub("", word))


def sound_key(sounds: str) -> str:
    """Romanisations differ most in the last vowel: Ahmed and Ahmad, Alexander and Aleksandr."""
    return _LAST_VOWEL.sub(lambda end: end[1] + end[2], sounds[:-1] if sounds.endswith(("ah", "eh", "ih")) else sounds)


def consonants(sounds: str) -> str:
    """All that a script which omits vowels is sure to share with a romanisation."""
    return _DOUBLED.sub("", sounds.translate(_CONSONANTS))


def stems(sounds: str) -> set[str]:
    """What a listed word may begin with when it takes a case ending."""
    changed = (pattern.sub(ending, sounds) for pattern, ending in _STEM_CHANGES if pattern.search(sounds))
    return {stem for stem in (sounds, _NOMINATIVE_ENDING.sub("", sounds), *changed) if len(stem) >= _MIN_STEM}


def without_endings(sounds: str, endings: Collection[str]) -> Iterator[str]:
    for cut in range(max(_MIN_STEM, len(sounds) - 5), len(sounds)):
        if sounds[cut:] in endings:
            yield sounds[:cut]


def nicknames_of(given: str) -> set[str]:
    """Its short forms, and the names that it is short for."""
    return _nicknames().get(given, set())


@cache
def _nicknames() -> dict[str, set[str]]:
    pairs = [(name, short) for name, shorts in NickNamer().nickname_lookup.items() for short in shorts]
    for name, shorts in (item.split(":") for item in _DIMINUTIVES.split()):
        pairs += [(name, short) for short in shorts.split(",")]
    related: dict[str, set[str]] = {}
    for name, short in ((folded(name), folded(short)) for name, short in pairs):
        related.setdefault(name, set()).add(short)
        related.setdefault(short, set()).add(name)
    return related
