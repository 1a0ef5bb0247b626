"""Other ways in which a Chinese name gets written.

One edit to two or three characters mostly gives another person's name or ordinary words. So only the slips that people
make are taken, and only where they would not turn up by chance.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import product

from opencc import OpenCC
from pypinyin import lazy_pinyin
from wordfreq import get_frequency_dict

from guard.subjects.identifiers import Identifier, words_of
from guard.text.vocabulary import script

# For each word of ordinary text. A name has one reversal and dozens of homophones, so those must be rarer.
_REVERSAL_CHANCE, _HOMOPHONE_CHANCE = 1e-6, 1e-8
_LONGEST_NAME = 4


def respellings(identifiers: Sequence[Identifier], spared: Sequence[Identifier]) -> list[Identifier]:
    """The names in simplified and traditional characters, and those of two characters with the given name first."""
    names = list(_chinese_names(identifiers))
    reversals = (name[::-1] for name in names if len(name) == 2 and _chance(name[::-1]) < _REVERSAL_CHANCE)
    return _new_names([*names, *reversals], [*identifiers, *spared])


def homophones(identifiers: Sequence[Identifier], spared: Sequence[Identifier]) -> list[Identifier]:
    """The names with one character picked wrongly from a pinyin keyboard's candidates. Two characters are too few."""
    slips = (
        name[:at] + other + name[at + 1 :]
        for name in _chinese_names(identifiers)
        if len(name) > 2
        for at, own in enumerate(name)
        for other in _characters_by_sound()[_sound(own)]
    )
    rare = (slip for slip in slips if max(map(_chance, _forms(slip))) < _HOMOPHONE_CHANCE)
    return _new_names(rare, [*identifiers, *spared])


def _chinese_names(identifiers: Iterable[Identifier]) -> Iterator[str]:
    """In simplified characters, as the word frequencies are."""
    for words in (one.words for one in identifiers if one.kind == "name"):
        if 1 < len(words) <= _LONGEST_NAME and all(script(word) == "CJK" for word in words):
            yield _converter("t2s").convert("".join(words))


def _new_names(names: Iterable[str], taken: Iterable[Identifier]) -> list[Identifier]:
    known = {"".join(words_of(form)) for one in taken for form in one.forms}
    spellings = dict.fromkeys(one for name in names for one in (name, _converter("s2t").convert(name)))
    return [Identifier("name", name) for name in spellings if known.isdisjoint(_forms(name))]


def _forms(name: str) -> list[str]:
    return ["".join(words_of(form)) for form in Identifier("name", name).forms]


def _chance(characters: str) -> float:
    """That they follow each other in ordinary text, inside a word or across words that are drawn independently."""
    # "ab$ ^c" is a word that ends in "ab", and then one that starts with "c".
    readings = product(characters[0], *((one, f"$ ^{one}") for one in characters[1:]))
    return sum(math.prod(_piece_frequencies().get(piece, 0.0) for piece in "".join(one).split()) for one in readings)


@cache
def _piece_frequencies() -> dict[str, float]:
    """Of the words that hold each run of characters, where ^ is a word's start and $ its end."""
    pieces: dict[str, float] = defaultdict(float)
    for word, frequency in get_frequency_dict("zh", "small").items():
        marked = f"^{word}$"
        for piece in {marked[at : at + size] for at in range(len(marked)) for size in range(2, _LONGEST_NAME + 1)}:
            pieces[piece] += frequency
    return pieces


@cache
def _characters_by_sound() -> dict[str, list[str]]:
    by_sound = defaultdict(list)
    for character in sorted({one for word in get_frequency_dict("zh", "small") for one in word}):
        if script(character) == "CJK":
            by_sound[_sound(character)].append(character)
    return by_sound


def _sound(character: str) -> str:
    return lazy_pinyin(character)[0]


@cache
def _converter(direction: str) -> OpenCC:
    return OpenCC(direction)
