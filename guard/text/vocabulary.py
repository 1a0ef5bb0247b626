"""What is known about words without a model: how common they are, and which are names."""

import importlib
import math
import pkgutil
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import islice
from operator import itemgetter

import faker.providers.lorem
from wordfreq import available_languages, cB_to_freq, get_frequency_dict, read_cBpack

from guard.text.words import MAX_WORD_LENGTH, Part, fold, fold_character, is_unspaced
from probes.datasets.known_names import Role, written_names

RARE = 2.7  # on the Zipf scale, where 3 is once in a million words and 6 once in a thousand
FUNCTION_WORD = 5.7
_INFLECTED = 1.25  # how much rarer than a word its commonest inflected form may be

_LANGUAGES = (
    "de",
    "fr",
    "es",
    "it",
    "pt",
    "nl",
    "pl",
    "tr",
    "sv",
    "ru",
    "uk",
    "el",
    "ar",
    "fa",
    "he",
    "hi",
    "ko",
    "ja",
)
_DICTIONARIES = (("en", "best"), ("zh", "small"), *((language, "small") for language in _LANGUAGES))
ENGLISH = 1  # its bit, in what `ordinary_in` returns


class _FoldedCharacters(dict[int, str]):
    def __missing__(self, code: int) -> str:
        return self.setdefault(code, fold_character(chr(code)))


_FOLDED = _FoldedCharacters()


def zipf(word: str) -> float:
    """How common a folded word is in the language where it is most common; 0 if it is unknown."""
    return _zipf_table().get(unicodedata.normalize("NFD", word), 0.0)


def english_zipf(word: str) -> float:
    return _english_table().get(word, 0.0)


def information(words: Iterable[str]) -> float:
    """Digits of surprise, if words were drawn independently. A phrase with little of it turns up by chance."""
    return sum(9 - zipf(word) for word in words)


def script(word: str) -> str:
    return unicodedata.name(word[0], "?").split()[0]


@cache
def common_words(language: str, count: int) -> list[Part]:
    listed = islice(get_frequency_dict(language, "small"), count)
    return [part for word in listed if 0 < len(part := fold(word)) < 4]


@cache
def names(role: Role) -> list[Part]:
    return sorted({part for name in _folded(list(written_names(role))) if 0 < len(part := _words_of(name)) < 4})


def _words_of(folded: str) -> Part:
    is_one_word = folded.isalpha() and len(folded) <= MAX_WORD_LENGTH and not any(map(is_unspaced, folded[::8]))
    is_one_script = folded.isascii() or not any(map(str.isascii, folded))
    return (unicodedata.normalize("NFC", folded),) if is_one_word and is_one_script else fold(folded)


@cache
def _name_set(role: Role) -> frozenset[Part]:
    return frozenset(names(role))


def is_name(part: Part, *roles: Role) -> bool:
    if len(roles) == 1:
        return part in _name_set(roles[0])
    return part in _name_set("first") or part in _name_set("last")


def ordinary_in(word: str, lowest_zipf: float) -> int:
    """A bit for each language that uses a folded word other than as a name, as English uses "page" and not "john"."""
    languages = _languages_by_word(lowest_zipf).get(unicodedata.normalize("NFD", word), 0)
    return languages and _ordinary_in(word, languages)


@cache
def _ordinary_in(word: str, languages: int) -> int:
    if not is_name((word,)) or zipf(word) >= FUNCTION_WORD or word in _basic_words():
        return languages
    # Frequencies ignore case, but names take no endings. "Roberts" is no plural.
    stem, own = word.removesuffix("e"), english_zipf(word)
    forms = (f"{word}s", f"{stem}ed", f"{stem}ing", f"{word}ly")
    return languages & any(english_zipf(one) >= own - _INFLECTED and not is_name((one,)) for one in forms)


@cache
def _languages_by_word(lowest_zipf: float) -> dict[str, int]:
    table: dict[str, int] = {}
    for bit, dictionary in enumerate(_DICTIONARIES):
        for frequency, words in _bands(*dictionary):
            if frequency < lowest_zipf:
                break
            for word in _folded(words):
                table[word] = table.get(word, 0) | 1 << bit
    return table


@cache
def _basic_words() -> frozenset[str]:
    """Faker's lists of common words, from all its locales."""
    found: set[str] = set()
    for locale in pkgutil.iter_modules(faker.providers.lorem.__path__):
        provider = importlib.import_module(f"faker.providers.lorem.{locale.name}").Provider
        for words in (provider.word_list, *getattr(provider, "parts_of_speech", {}).values()):
            found.update("".join(fold(word)) for word in words if word.islower() and locale.name != "la")
    return frozenset(found)


@cache
def _zipf_table() -> dict[str, float]:
    table: dict[str, float] = {}
    for frequency, words in sorted((band for one in _DICTIONARIES for band in _bands(*one)), key=itemgetter(0)):
        table.update(dict.fromkeys(_folded(words), frequency))
    return table


@cache
def _english_table() -> dict[str, float]:
    return {word: frequency for frequency, words in _bands(*_DICTIONARIES[0]) for word in words}


def _bands(language: str, size: str) -> list[tuple[float, list[str]]]:
    """The words of each frequency, commonest first. wordfreq's own dictionaries would all stay in memory."""
    bands = read_cBpack(available_languages(size)[language])
    return [(math.log10(cB_to_freq(-rank)) + 9, words) for rank, words in enumerate(bands) if words]


def _folded(words: list[str]) -> list[str]:
    return "\n".join(words).translate(_FOLDED).split("\n")
