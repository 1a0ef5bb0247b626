"""A name in running text, by its parts: a given name and a surname, in either order, with little between them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from guard.detectors.names.index import layout
from guard.detectors.names.index.layout import IndexEntry
from guard.detectors.names.index.lexicon import BLANK, Term
from guard.detectors.names.index.person_names import BOUND_TO_THE_NEXT
from guard.detectors.names.matchers import context
from guard.detectors.names.matchers.pairs import is_own, listed_pairs
from guard.detectors.names.matchers.window import TokenMatch, TokenWindow
from guard.detectors.names.text.tokens import Token

_NOT_A_JOINT = re.compile(r"[^-']")
_MOST_BETWEEN, _MOST_JOINED = 6, 3


class Unit(NamedTuple):
    """One token, or several that are one word of a name, as Ji-Yeon and Abdul Rahim are."""

    term: Term
    first: int
    last: int


def units_at(window: TokenWindow, first: int) -> list[Unit]:
    token = window.tokens[first]
    units, letters = [Unit(token.term, first, first)], token.term.text
    is_bound = BOUND_TO_THE_NEXT.fullmatch(letters) is not None
    for last in range(first + 1, first + _MOST_JOINED):
        token = window.at(last, context.RECORD_BREAK if is_bound else _NOT_A_JOINT)
        if token.term is BLANK or token.term.is_unspaced or (token.gap == "'" and token.raw == "s"):
            break
        letters += token.term.text
        is_bound = is_bound and token.term.text in window.rules.particles
        units.append(Unit(window.tokeniser.term(letters), first, last))
    return units


def names_by_parts(window: TokenWindow, first: int) -> Iterator[TokenMatch]:
    rules, token = window.rules, window.tokens[first]
    heads = [unit for unit in units_at(window, first) if _may_be_part(window, unit) and unit.term.candidates]
    for head in heads:
        if head.term.information >= rules.lone_word_bar:
            yield from _lone_name(window, head)
        position, strangers = head.last + 1, 0
        while (token := window.at(position, context.RECORD_BREAK)).term is not BLANK and not token.term.is_unspaced:
            for tail in units_at(window, position):
                yield from _pair(window, head, tail)
            is_filler = _is_filler(window, token)
            strangers += not is_filler
            if (
                position - head.last > _MOST_BETWEEN
                or strangers > 3
                or not (is_filler or _may_be_middle(window, first, token))
            ):
                break
            position += 1


def _may_be_part(window: TokenWindow, unit: Unit) -> bool:
    token = window.tokens[unit.first]
    if not unit.term.is_initial:
        return True
    # "I" and "A" are words, and the s of "it's" is no initial.
    is_sure = token.raw.isupper() and token.raw not in "AIАВИКОСУЯ"
    return token.gap != "'" and (
        is_sure or (window.at(unit.first + 1, _NOT_A_DOT) is not None and _has_dot(window, unit.first))
    )


_NOT_A_DOT = re.compile(r"^[^.]")


def _has_dot(window: TokenWindow, position: int) -> bool:
    if position + 1 == len(window.tokens):
        return window.tokeniser.gap.startswith(".")
    return window.tokens[position + 1].gap.startswith(".")


def _is_filler(window: TokenWindow, token: Token) -> bool:
    rules, text = window.rules, token.term.text
    return token.term.is_initial or text in rules.particles or text in rules.titles or text in rules.empty_values


def _may_be_middle(window: TokenWindow, first: int, token: Token) -> bool:
    term = token.term
    if not token.is_capital and window.tokens[first].is_capital:
        return (len(term.text) <= 3 and not term.is_ordinary) or token.gap == "-"
    is_cased = token.raw[0].isupper() and not token.raw.isupper()
    return not term.is_ordinary or (
        (is_cased or bool(term.known_as)) and term.zipf < window.rules.function_word_zipf + is_cased
    )


def _lone_name(window: TokenWindow, unit: Unit) -> Iterator[TokenMatch]:
    for part, way, _ in unit.term.candidates:
        if way != layout.CONSONANTS:
            for entry in window.index.find(layout.pair_key(part, 0)):
                yield TokenMatch(entry.subject, unit.first, unit.last, is_exact=False)


def _pair(window: TokenWindow, head: Unit, tail: Unit) -> Iterator[TokenMatch]:
    rules, tokens = window.rules, window.tokens
    information = head.term.information + tail.term.information
    if not (tokens[head.first].is_capital and tokens[tail.first].is_capital):
        information -= rules.lower_case_cost
    has_comma = any("," in token.gap for token in tokens[head.last + 1 : tail.first + 1])
    if information < window.exact_bar and not has_comma:
        return
    for given, surname in ((head, tail), (tail, head)):
        for entry, cost in listed_pairs(window, given.term, surname.term, information - window.tolerant_bar):
            is_reordered = given is tail
            between = _cost_between(window, entry, head, tail, is_reordered)
            gaps = None if between is None else context.punctuation_cost(window, head.first, tail.last, is_reordered)
            if between is None or gaps is None or not _may_be_part(window, given):
                continue
            cost += between + gaps
            has_own = any(is_own(token.term, entry) for token in tokens[head.last + 1 : tail.first])
            if information + 3 * has_own < window.bar(cost) or _is_someone_else(window, entry, given, surname):
                continue
            is_everyday = head.term.languages & tail.term.languages
            if not is_everyday or context.is_used_as_name(window, head.first, tail.last, is_reordered):
                yield TokenMatch(entry.subject, head.first, tail.last, is_exact=False)


def _cost_between(window: TokenWindow, entry: IndexEntry, head: Unit, tail: Unit, is_reordered: bool) -> float | None:
    """None if the words between the two are another person's."""
    rules, cost = window.rules, 0.0
    between = window.tokens[head.last + 1 : tail.first]
    has_own = any(is_own(token.term, entry) for token in between)
    for position, token in enumerate(between, head.last + 1):
        term, following = token.term, window.tokens[position + 1]
        if is_own(term, entry) or term.text == head.term.text or term.text in rules.empty_values:
            continue
        if entry.flags & layout.HAS_PARTICLE and len(term.text) <= 3 and (term.is_initial or not term.known_as):
            continue
        if term.text in rules.titles or (term.text in rules.particles and not (term.is_initial and token.is_capital)):
            cost += 0.0 if entry.flags & layout.HAS_PARTICLE else rules.initial_cost
            continue
        is_quoted = token.gap.endswith(('"', "(", " '"))
        if entry.flags & layout.HAS_MIDDLE and not (has_own or is_quoted):
            return None
        if term.is_initial:
            is_word = not token.is_capital and window.tokens[head.first].is_capital and following.gap == " "
            cost += rules.added_name_cost * is_word
            continue
        # In "Ada, Odile Vance" and "Vance, Odile Ada" the word between belongs to someone else.
        is_parted = token.gap.strip(" \n-_.+\"('") not in ("", ",") or (", " in token.gap)
        is_cell = token.gap == following.gap and not is_reordered and token.gap != ", "
        if (is_parted and not is_cell) or (is_reordered and "," not in window.tokens[tail.first].gap):
            return None
        if not is_reordered and not is_quoted and not is_cell and following.gap.strip(" \n-_.+"):
            return None
        if "\n" in token.gap + following.gap and (
            context.name_precedes(window, head.first)
            or window.tokens[head.first].gap.endswith("\n")
            or context.name_follows(window, tail.last)
        ):
            return None
        cost += rules.added_name_cost * (1.5 if term.is_ordinary and not term.known_as else 1)
    return cost


def _is_someone_else(window: TokenWindow, entry: IndexEntry, given: Unit, surname: Unit) -> bool:
    """Whether the mention goes on, at either end, with a word that the listed name lacks."""
    is_reordered = given.first > surname.first
    if entry.flags & layout.NOT_FIRST_GIVEN:
        before = window.at(given.first - 1)
        if is_reordered and given.term.is_initial:
            # "Vance, O. Brack" is a list of two, and a bare "Vance O" needs its capital.
            if not window.tokens[given.first].is_capital or context.name_follows(window, given.last):
                return True
        elif not is_reordered and not is_own(before.term, entry):
            is_initial = (
                before.term.is_initial and before.is_capital and window.tokens[given.first].gap in (". ", ".", ".-")
            )
            if is_initial or (context.name_precedes(window, given.first) and before.term.known_as):
                return True
    if entry.flags & layout.NOT_LAST_SURNAME and not is_reordered:
        after = window.at(surname.last + 1, _NOT_A_NAME_GAP)
        return context.is_name_like(window, after) and not is_own(after.term, entry)
    return False


_NOT_A_NAME_GAP = re.compile(r"[^- ]")
