"""A name in running text, by its parts: a given name and a surname, in either order, with little between them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from guard.detectors.names.index import layout
from guard.detectors.names.index.layout import IndexEntry
from guard.detectors.names.index.lexicon import BLANK, Term
from guard.detectors.names.matchers import context
from guard.detectors.names.matchers.pairs import is_own, listed_pairs
from guard.detectors.names.matchers.window import NeedsMoreText, TokenMatch, TokenWindow
from guard.detectors.names.text.tokens import Token

_JOINTS = frozenset(["", "-", "'", "''"])
_NOT_A_JOINT = re.compile(r"[^-']")
_NOT_A_NAME_GAP = re.compile(r"[^- ]")
_MARKUP = re.compile(r"[=<>/]")
_WORDS_OF_ONE_LETTER = "AIАВИКОСУЯ"
_MOST_BETWEEN, _MOST_MIDDLES, _MOST_JOINED, _LONGEST_PARTICLE = 6, 3, 3, 3


class Unit(NamedTuple):
    """One token, or several that are one word of a name, as Ji-Yeon and Abdul Rahim are."""

    term: Term
    first: int
    last: int


def names_by_parts(window: TokenWindow, first: int) -> Iterator[TokenMatch]:
    for head in _units_at(window, first):
        if window.lexicon.has_lone_names and head.term.information >= window.rules.lone_word_bar:
            yield from _lone_name(window, head)
        try:
            yield from _pairs_from(window, head)
        except NeedsMoreText:
            # Working out what a word may be is dear, so it is put off until a stream would have to wait for it.
            if head.term.candidates:
                raise


def may_open_a_name(window: TokenWindow, token: Token, following: Token) -> bool:
    """A quick test. Unless one word of a name is spelt as listed, both must look like names."""
    term, other = token.term, following.term
    if term.close or other.close or term.binds_next or following.gap in _JOINTS:
        return True
    is_lone = window.lexicon.has_lone_names and term.information >= window.rules.lone_word_bar
    return is_lone or (_stands_out(token) and (other.is_filler or _stands_out(following)))


def _stands_out(token: Token) -> bool:
    return token.term is not BLANK and (not token.term.is_ordinary or token.raw[0].isupper())


def _pairs_from(window: TokenWindow, head: Unit) -> Iterator[TokenMatch]:
    if not _may_be_part(window, head):
        return
    position, middles = head.last + 1, 0
    while (token := window.at(position, context.RECORD_BREAK)).term is not BLANK and not token.term.is_unspaced:
        for tail in _units_at(window, position):
            yield from _pair(window, head, tail)
        middles += not token.term.is_filler
        is_too_far = position - head.last > _MOST_BETWEEN or middles > _MOST_MIDDLES
        if is_too_far or _MARKUP.search(token.gap) or not _may_stand_between(window, window.tokens[head.first], token):
            return
        position += 1


def _units_at(window: TokenWindow, first: int) -> list[Unit]:
    term = window.tokens[first].term
    units, letters, is_bound = [Unit(term, first, first)], term.text, term.binds_next
    for last in range(first + 1, first + _MOST_JOINED):
        token = window.at(last, context.RECORD_BREAK if is_bound else _NOT_A_JOINT)
        if (
            token.term is BLANK
            or token.term.is_unspaced
            or (token.gap == "'" and len(token.raw) < 3 and len(letters) > 2)
        ):
            break
        letters += token.term.text
        is_bound = is_bound and token.term.text in window.rules.particles
        units.append(Unit(window.tokeniser.term(letters), first, last))
    return units


def _may_be_part(window: TokenWindow, unit: Unit) -> bool:
    """ "I" and "A" are words, and the s of "it's" is no initial."""
    token = window.tokens[unit.first]
    if not unit.term.is_initial:
        return True
    is_sure = token.raw.isupper() and token.raw not in _WORDS_OF_ONE_LETTER
    return token.gap != "'" and (is_sure or window.gap_before(unit.first + 1).startswith("."))


def _may_stand_between(window: TokenWindow, opening: Token, token: Token) -> bool:
    term = token.term
    if term.is_filler:
        return True
    if opening.is_capital and not token.is_capital:
        return token.gap == "-" or (len(term.text) <= _LONGEST_PARTICLE and not term.is_ordinary)
    if token.raw.istitle() or token.is_caseless or not term.is_ordinary:
        return True
    return bool(term.known_as) and term.zipf < window.rules.function_word_zipf


def _lone_name(window: TokenWindow, unit: Unit) -> Iterator[TokenMatch]:
    for part, way, _ in unit.term.candidates:
        if way != layout.CONSONANTS:
            for entry in window.index.find(layout.pair_key(part, 0)):
                yield TokenMatch(entry.subject, unit.first, unit.last, is_exact=False)


def _pair(window: TokenWindow, head: Unit, tail: Unit) -> Iterator[TokenMatch]:
    rules, tokens = window.rules, window.tokens
    if tokens[head.first].is_capital and tokens[tail.first].is_capital:
        information = head.term.information_as_name + tail.term.information_as_name
    else:
        information = head.term.information + tail.term.information - rules.lower_case_cost
    is_close = head.term.close or tail.term.close
    if (
        (head.term.is_initial and tail.term.is_initial)
        or information < window.exact_bar
        or not (is_close or (_stands_out(tokens[head.first]) and _stands_out(tokens[tail.first])))
    ):
        return
    between = tokens[head.last + 1 : tail.first]
    for given, surname in ((head, tail), (tail, head)):
        is_reordered = given is tail
        for entry, cost in listed_pairs(window, given.term, surname.term, information - window.tolerant_bar):
            words_cost = _cost_between(window, entry, head, tail, is_reordered)
            if words_cost is None or not _may_be_part(window, given) or _is_someone_else(window, entry, given, surname):
                continue
            if (gaps_cost := context.punctuation_cost(window, head.first, tail.last, is_reordered)) is None:
                continue
            confirmed = sum(
                token.term.information for token in between if _is_listed_between(window, token.term, entry)
            )
            if information + confirmed < window.bar(cost + words_cost + gaps_cost):
                continue
            is_everyday = head.term.languages & tail.term.languages
            if not is_everyday or context.is_used_as_name(window, head.first, tail.last, is_reordered):
                yield TokenMatch(entry.subject, head.first, tail.last, is_exact=False)


def _is_listed_between(window: TokenWindow, term: Term, entry: IndexEntry) -> bool:
    return is_own(term, entry) or bool(entry.flags & layout.HAS_PARTICLE and term.text in window.rules.particles)


def _cost_between(window: TokenWindow, entry: IndexEntry, head: Unit, tail: Unit, is_reordered: bool) -> float | None:
    """None if the words between the two are another person's."""
    rules, tokens, cost = window.rules, window.tokens, 0.0
    has_own = any(is_own(one.term, entry) and not one.term.binds_next for one in tokens[head.last + 1 : tail.first])
    for position in range(head.last + 1, tail.first):
        token, term = tokens[position], tokens[position].term
        if is_own(term, entry) or term.text == head.term.text:
            continue
        may_be_particle = term.is_filler or (
            len(term.text) <= _LONGEST_PARTICLE + 1 and not term.known_as & layout.KNOWN_GIVEN
        )
        if entry.flags & layout.HAS_PARTICLE and may_be_particle:
            continue
        is_middle = token.is_capital and entry.flags & layout.HAS_MIDDLE and term.text in rules.particles
        is_initial = term.is_initial and (token.is_capital or term.text not in rules.particles)
        if term.is_filler and not (is_middle or is_initial):
            cost += rules.initial_cost * (term.text in rules.particles)
            continue
        is_nickname = token.gap.endswith((' "', "(", " '"))
        if entry.flags & layout.HAS_MIDDLE and not (has_own or is_nickname):
            return None
        if term.is_initial:
            is_word = tokens[head.first].is_capital and not token.is_capital and tokens[position + 1].gap == " "
            cost += rules.added_name_cost * is_word
        elif token.is_caseless and term.is_ordinary and not term.known_as:
            return None
        elif is_nickname or _is_attached(window, head, position, tail, is_reordered):
            cost += rules.added_name_cost + rules.added_word_cost * (term.is_ordinary and not term.known_as)
        else:
            return None
    return cost


def _is_attached(window: TokenWindow, head: Unit, position: int, tail: Unit, is_reordered: bool) -> bool:
    """In "Ada, Odile Vance" and "Vance Odile Ada" the word in the middle belongs to someone else."""
    gaps = window.tokens[position].gap + window.tokens[position + 1].gap
    if is_reordered:
        return "," in window.tokens[tail.first].gap and not window.tokens[position].gap.strip(" -")
    if "\n" in gaps:
        is_listing = window.tokens[head.first].gap.endswith("\n") or context.name_precedes(window, head.first)
        if is_listing or context.name_follows(window, tail.last):
            return False
    return not gaps.strip(" \n-_.+*")


def _is_someone_else(window: TokenWindow, entry: IndexEntry, given: Unit, surname: Unit) -> bool:
    """Whether the mention goes on, at either end, with a word that the listed name lacks."""
    opening = window.tokens[given.first]
    if given.first > surname.first:
        # "Vance, O. Brack" is a list of two, and a bare "Vance O" needs its capital.
        is_doubtful = given.term.is_initial and entry.flags & layout.NOT_FIRST_GIVEN
        return bool(is_doubtful) and (not opening.is_capital or context.name_follows(window, given.last))
    if entry.flags & layout.NOT_FIRST_GIVEN and not is_own((before := window.at(given.first - 1)).term, entry):
        is_initial = before.term.is_initial and before.is_capital and opening.gap in (". ", ".", ".-")
        if is_initial or (context.name_precedes(window, given.first) and before.term.known_as):
            return True
    if entry.flags & layout.NOT_LAST_SURNAME:
        after = window.at(surname.last + 1, _NOT_A_NAME_GAP)
        return context.is_name_like(window, after) and not is_own(after.term, entry)
    return False
