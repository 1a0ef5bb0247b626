"""A given name and a surname in two fields of one record, whatever the fields are called."""

from collections.abc import Iterator
from itertools import permutations, product

from guard.detectors.names.index import layout
from guard.detectors.names.index.layout import KNOWN_GIVEN, KNOWN_SURNAME, IndexEntry
from guard.detectors.names.index.lexicon import Term
from guard.detectors.names.matchers.pairs import is_own, listed_pairs
from guard.detectors.names.matchers.records import NEW_BLOCK, FieldValue, rest_of_record, role_at, value_at
from guard.detectors.names.matchers.window import LOOK_BEHIND, LabelledValue, TokenMatch, TokenWindow

_NEAR = 3  # tokens


def names_in_fields(window: TokenWindow, first: int) -> Iterator[TokenMatch]:
    role = role_at(window, first) if window.at(first - 1).term.is_label else 0
    if not (role or _may_open_a_value(window, first)):
        return
    if (head := value_at(window, first, role)) is None or (role and _completes_a_name(window, head)):
        return
    if not (head_terms := _terms(window, head)):
        return
    names = 0
    for tail in rest_of_record(window, head):
        if tail_terms := _terms(window, tail):
            yield from _pairs(window, (head, head_terms), (tail, tail_terms))
            if (names := names + 1) >= window.rules.record_names or tail_terms[0].text == head_terms[0].text:
                return


def _may_open_a_value(window: TokenWindow, first: int) -> bool:
    token, term = window.tokens[first], window.tokens[first].term
    if term.is_filler or term.binds_next or term.is_unspaced:
        return True
    if term.close:
        return token.is_capital or not term.is_ordinary
    return not term.zipf and token.is_capital and bool(term.loose)


def _completes_a_name(window: TokenWindow, value: FieldValue) -> bool:
    """A surname that follows a given name is that person's, and not the next one's."""
    start, earlier = window.tokens[value.first].start, window.last_labelled
    if earlier.start != start:  # or else it is being tried again
        since = [
            token
            for token in window.tokens[max(0, value.first - LOOK_BEHIND) : value.first]
            if token.start > earlier.start
        ]
        is_same_record = len(since) < LOOK_BEHIND and not any(NEW_BLOCK.search(token.gap) for token in since)
        completes = is_same_record and earlier.role not in (0, value.role) and not earlier.completes
        window.last_labelled = LabelledValue(start, value.role, completes)
    return window.last_labelled.completes


def _terms(window: TokenWindow, value: FieldValue) -> list[Term]:
    """Those of its words, and of all of them joined, that may be part of a listed name."""
    terms = [token.term for token in window.tokens[value.first : value.last + 1]]
    if len(terms) > 1:
        terms = [window.tokeniser.term("".join(term.text for term in terms)), *(() if terms[0].is_unspaced else terms)]
    is_name = value.role or window.tokens[value.first].is_capital
    return [
        term
        for term in terms
        if not term.is_initial
        and (is_name or not term.is_ordinary)
        and (term.close or ((value.role or not term.zipf) and term.loose))
    ]


def _pairs(window: TokenWindow, *values: tuple[FieldValue, list[Term]]) -> Iterator[TokenMatch]:
    (head, _), (tail, _) = values
    is_labelled = {head.role, tail.role} == {KNOWN_GIVEN, KNOWN_SURNAME}
    is_near = is_labelled or (tail.first - head.last <= _NEAR and window.tokens[head.first].is_capital)
    distance_cost = window.rules.distant_field_cost * (not is_near)
    for (given, givens), (surname, surnames) in permutations(values):
        for first, last in product(givens, surnames):
            information = first.information + last.information
            for entry, cost in listed_pairs(window, first, last, information - window.tolerant_bar - distance_cost):
                is_plain = is_labelled and not cost and given.role == KNOWN_GIVEN
                if (
                    (is_plain or information >= window.bar(cost + distance_cost))
                    and _is_all_own(window, entry, given, first, KNOWN_GIVEN)
                    and _is_all_own(window, entry, surname, last, KNOWN_SURNAME)
                ):
                    yield TokenMatch(entry.subject, head.first, tail.last, is_exact=False)


def _is_all_own(window: TokenWindow, entry: IndexEntry, value: FieldValue, matched: Term, role: int) -> bool:
    """Whether the value's other words leave it that part of this name. "Ada Vance" is more than a given name."""
    terms = [token.term for token in window.tokens[value.first : value.last + 1]]
    if matched.text == "".join(term.text for term in terms):
        return True
    others = [term for term in terms if term.text != matched.text and not term.is_filler and not is_own(term, entry)]
    if not others:
        return True
    rules_out_others = layout.HAS_MIDDLE if role == KNOWN_GIVEN else layout.NOT_LAST_SURNAME
    if terms[0].text != matched.text or entry.flags & rules_out_others:
        return False
    return value.role == role or (role == KNOWN_GIVEN and all(term.known_as == KNOWN_GIVEN for term in others))
