"""What the decoders are to recognise: units (words, perhaps misspelt) and the patterns that identifiers form."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import OSA
from scipy import sparse

from guard.detectors.legacy.identifier_decoder import SPAN, Pattern
from guard.detectors.legacy.name_list import FIELD_LABELS
from guard.subjects.identifiers import Form, Identifier, is_long, words_of
from guard.subjects.phrase_index import Words
from guard.text.words import fold, is_unspaced

TITLE_WORDS = 6  # a long title is known by its beginning
MAX_UNITS_WITH_RESPACING = 1500  # in a longer list, misplaced spaces are left to the list, which ignores spaces

# Targets in hundredths. A typo is worth a little less than the word itself, so several typos weigh more than one.
EXACT, TYPO = 100, 95
SPARED = -1  # a target of 0 that matters more than others, since the word looks like a typo


class Unit(NamedTuple):
    word: str
    allows_typo: bool = False


LINK = Unit("")  # a field label or an initial between the parts of a name
LINK_WORDS = (*sorted(FIELD_LABELS), *"abcdefghijklmnopqrstuvwxyz")


@dataclass(frozen=True)
class Lexicon:
    units: list[Unit]
    patterns: list[Pattern]
    name_units: frozenset[Unit]
    not_typos: frozenset[tuple[str, str]]  # a unit's word, and a word one edit away that means something else

    @classmethod
    def of(cls, identifiers: Sequence[Identifier], spared: Sequence[Identifier] = ()) -> "Lexicon":
        names = [identifier for identifier in identifiers if identifier.kind == "name"]
        plain = [units for identifier in identifiers for units in _patterns(identifier)]
        respaced = [units for name in names for units in _respaced(name)]
        if len({unit for units in plain + respaced for unit in units}) > MAX_UNITS_WITH_RESPACING:
            respaced = []
        units = sorted({LINK, *(unit for units in plain + respaced for unit in units)})
        number = {unit: index for index, unit in enumerate(units)}
        patterns = sorted({tuple(number[unit] for unit in units[:SPAN]) for units in plain + respaced})
        name_units = frozenset(unit for name in names for unit in _units(name.words, name))
        return cls(units, patterns, name_units, frozenset(_differences(names, spared)))

    def targets(self, words: Sequence[str]) -> sparse.csr_array:
        """[words, units]: EXACT, TYPO, SPARED or 0."""
        exact, near = defaultdict(list), defaultdict(set)
        for number, unit in enumerate(self.units):
            for word in LINK_WORDS if unit == LINK else (unit.word,):
                exact[word].append(number)
            for shortened in _deletions(unit.word) if unit.allows_typo else ():
                near[shortened].add(number)
        cells: dict[tuple[int, int], int] = {}
        for row, word in enumerate(words):
            # Two words one edit apart become the same when at most one letter is left out of each.
            for number in {number for shortened in _deletions(word) for number in near.get(shortened, ())}:
                if OSA.distance(word, spelling := self.units[number].word) == 1:
                    cells[row, number] = SPARED if (spelling, word) in self.not_typos else TYPO
            cells |= {(row, number): EXACT for number in exact.get(word, ())}
        places = np.array(list(cells), np.int64).reshape(-1, 2).T
        return sparse.csr_array((list(cells.values()), places), shape=(len(words), len(self.units)), dtype=np.int8)


def _deletions(word: str) -> list[str]:
    return [word[:at] + word[at + 1 :] for at in range(len(word) + 1)]


def _patterns(identifier: Identifier) -> Iterator[list[Unit]]:
    if identifier.kind != "name":
        yield _units(identifier.words[:TITLE_WORDS], identifier)
        return
    if len(written := _units(identifier.words, identifier)) > 2 and all(map(is_unspaced, identifier.words)):
        # With a character dropped or replaced it is someone else's name. Swapped or doubled, it is a slip.
        for at in range(1, len(written)):
            yield [*written[: at - 1], written[at], written[at - 1], *written[at + 1 :]]
            yield [*written[:at], *written[at - 1 :]]
    for form in (*identifier.forms, *identifier.labelled_forms):
        units = _units(words_of(form), identifier)
        if form in identifier.forms:
            yield units
        for boundary in _boundaries(form):
            for links in range(1, 3):
                if len(units) + links <= SPAN:
                    yield [*units[:boundary], *[LINK] * links, *units[boundary:]]


def _respaced(name: Identifier) -> Iterator[list[Unit]]:
    """The name with a space dropped, added or moved by one letter."""
    words, units = name.words, _units(name.words, name)
    if not any(unit.allows_typo for unit in units):
        return
    yield [Unit(word) for word in fold("".join(words))]
    for at, word in enumerate(words):
        for cut in range(1, len(word)):
            yield [*units[:at], Unit(word[:cut]), Unit(word[cut:]), *units[at + 1 :]]
        if at + 1 < len(words):
            joined = [Unit(piece, allows_typo=len(words) > 2) for piece in fold(word + words[at + 1])]
            yield [*units[:at], *joined, *units[at + 2 :]]


def _units(words: Words, identifier: Identifier) -> list[Unit]:
    # A lone word or a short name with one letter changed is simply another word or name.
    tolerant = len(words) > 1 and is_long(words)
    shortest = 2 if identifier.kind == "name" else 5
    return [
        Unit(word, tolerant and len(word) >= shortest and word.isalpha() and not is_unspaced(word)) for word in words
    ]


def _boundaries(form: Form) -> list[int]:
    return [len(words_of(form[:count])) for count in range(1, len(form))]


def _differences(names: Sequence[Identifier], spared: Sequence[Identifier]) -> Iterator[tuple[str, str]]:
    """Pairs of words by which alone a forgotten name and a spared one differ."""

    def gaps(some: Sequence[Identifier]) -> Iterator[tuple[tuple[Words, Words], str]]:
        for words in (words_of(form) for name in some for form in name.forms):
            yield from (((words[:at], words[at + 1 :]), word) for at, word in enumerate(words))

    fillings = defaultdict(set)
    for gap, word in gaps(spared):
        fillings[gap].add(word)
    for gap, word in gaps(names):
        yield from ((word, other) for other in fillings[gap] if OSA.distance(word, other) == 1)
