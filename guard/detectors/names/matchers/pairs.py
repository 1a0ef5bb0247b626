"""Which listed people a given name and a surname may be, and what each departure from the listed spelling costs."""

from collections.abc import Iterator, Sequence

from guard.detectors.names.index import layout
from guard.detectors.names.index.layout import IndexEntry
from guard.detectors.names.index.lexicon import Term
from guard.detectors.names.matchers.window import TokenWindow
from guard.detectors.names.rules import NameRules

_LOOSE = (layout.TYPO, layout.STEM, layout.SOUND, layout.CONSONANTS)
_MOST_LOOKUPS = 400


def listed_pairs(window: TokenWindow, given: Term, surname: Term, budget: float) -> Iterator[tuple[IndexEntry, float]]:
    """Each entry with its cost so far. `budget` is the cost that the mention's rarity can bear."""
    rules, index = window.rules, window.index
    is_tolerant = budget >= rules.typo_cost
    surnames = surname.candidates if is_tolerant else surname.close
    givens = given.candidates if is_tolerant and surnames else given.close
    if not (givens and surnames):
        return
    is_crowded = len(givens) * len(surnames) > _MOST_LOOKUPS
    for first in givens:
        for last in surname.close if is_crowded and first[1] in _LOOSE else surnames:
            if not index.postings.get(key := layout.pair_key(first[0], last[0])) or last[1] == layout.NICKNAME:
                continue
            ways, costs = {first[1], last[1]}, _costs(rules)
            # Case endings agree, so two of them are one departure. So is one romanisation of both words.
            is_transliterated = ways == {layout.SOUND} and not (given.text.isascii() or surname.text.isascii())
            cost = costs[first[1]] if ways == {layout.STEM} or is_transliterated else costs[first[1]] + costs[last[1]]
            if layout.TYPO in ways and ways.issubset((*_LOOSE, layout.NICKNAME)):
                cost += rules.second_slip_cost
            if ways != {layout.STEM} and (first[2] & layout.KNOWN_GIVEN or last[2] & layout.KNOWN_SURNAME):
                continue
            if layout.CONSONANTS in ways and len(ways) > 1:
                continue
            for entry in index.find(key):
                is_short = layout.TYPO in ways and not entry.flags & layout.LONG
                # Half a name or an initial is doubtful enough without a typo in it.
                if not is_short and not (entry.cost and first[1] in _LOOSE and given.is_initial):
                    yield entry, cost + entry.cost


def _costs(rules: NameRules) -> dict[int, float]:
    return {
        layout.EXACT: 0.0,
        layout.RESPELT: 0.0,
        layout.ROMANISED: rules.romanisation_cost,
        layout.NICKNAME: rules.nickname_cost,
        layout.TYPO: rules.typo_cost,
        layout.STEM: rules.inflection_cost,
        layout.SOUND: rules.sound_cost,
        layout.CONSONANTS: rules.consonants_cost,
    }


def is_own(term: Term, entry: IndexEntry) -> bool:
    """Whether it is one of that name's other words, or an initial of one."""
    own: Sequence[int] = entry.data
    if not own or term.part in own:
        return bool(own)
    return not term.is_initial and any(part in own for part, _, _ in term.candidates)
