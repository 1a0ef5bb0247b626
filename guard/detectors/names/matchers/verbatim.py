"""An identifier's letters in a row, wherever spaces and punctuation fall among them."""

from collections.abc import Iterator

from guard.detectors.names.index import layout
from guard.detectors.names.index.layout import CHECKPOINT_BEFORE, IndexEntry
from guard.detectors.names.index.lexicon import Term
from guard.detectors.names.index.writer import word_starts
from guard.detectors.names.matchers.context import NOT_A_SPACE, RECORD_BREAK, is_used_as_name, punctuation_cost
from guard.detectors.names.matchers.window import TokenMatch, TokenWindow
from guard.detectors.names.text import chinese
from guard.detectors.names.text.tokens import END


def verbatim_entries(window: TokenWindow, first: int) -> list[tuple[IndexEntry, int]]:
    """Each with its last token."""
    index, token, last = window.index, window.tokens[first], first
    letters, found = token.term.text, []
    checked = CHECKPOINT_BEFORE[min(len(letters), layout.LONGEST_VERBATIM - 1)]
    while len(letters) < layout.LONGEST_VERBATIM:
        size = CHECKPOINT_BEFORE[len(letters)]
        goes_on = size == checked or index.has_prefix(letters[:size])
        if goes_on or size == len(letters):
            found += [(entry, last) for entry in index.find(index.hash.of(letters))]
        if not goes_on or (found and not index.has_prefix(letters[:size])):
            break
        if (token := window.at(last + 1, RECORD_BREAK)) is END:
            break
        letters, last, checked = letters + (token.term.text or token.literal), last + 1, size
    return found


def verbatim_matches(window: TokenWindow, first: int, entries: list[tuple[IndexEntry, int]]) -> Iterator[TokenMatch]:
    for entry, last in entries:
        if entry.kind == layout.VERBATIM and _is_mention(window, entry, first, last):
            yield TokenMatch(entry.subject, first, last, is_exact=not entry.flags & layout.SHORTENED)


def _is_mention(window: TokenWindow, entry: IndexEntry, first: int, last: int) -> bool:
    tokens, flags = window.tokens[first : last + 1], entry.flags
    terms = [token.term for token in tokens]
    if word_starts([token.term.text or token.literal for token in tokens]) != entry.data[0]:
        # "Lina" is not Li Na, and "will power" is one word away from "willpower".
        is_spelt_out = len(terms) > 3 and all(term.is_initial for term in terms)
        is_ordinary = all(term.is_ordinary for term in terms) or (
            first == last and terms[0].zipf >= window.rules.rare_zipf
        )
        has_inner_capital = tokens[-1].is_capital and first < last
        if not is_spelt_out and (not flags & layout.LONG or (is_ordinary and not has_inner_capital)):
            return False
        flags &= ~(layout.EVERYDAY * is_spelt_out)
    is_reordered = bool(flags & layout.REORDERED)
    if (cost := punctuation_cost(window, first, last, is_reordered)) is None:
        return False
    if not flags & layout.IS_NAME:
        return True
    is_marked = tokens[0].is_capital and tokens[-1].is_capital and "," in tokens[-1].gap
    departs = flags & layout.SHORTENED or (is_reordered and not is_marked)
    if (cost or departs) and sum(term.information for term in terms) < window.bar(cost):
        return False
    return not flags & layout.EVERYDAY or is_used_as_name(window, first, last, is_reordered)


def homophones(window: TokenWindow, first: int) -> Iterator[TokenMatch]:
    """A Chinese name of three characters or more, with one picked wrongly from a pinyin keyboard's candidates."""
    index, key = window.index, "~"
    terms: list[Term] = []
    while chinese.is_han((term := window.at(first + len(terms), NOT_A_SPACE if terms else None).term).text):
        terms.append(term)
        key += f"{chinese.pinyin(term.text[0])} "
        for entry in index.find(index.hash.of(key)):
            is_one_slip = sum(term.part != part for term, part in zip(terms, entry.data, strict=False)) == 1
            if is_one_slip and chinese.chance("".join(term.text for term in terms)) < window.rules.homophone_chance:
                yield TokenMatch(entry.subject, first, first + len(terms) - 1, is_exact=False)
        if not index.has_prefix(key):
            return
