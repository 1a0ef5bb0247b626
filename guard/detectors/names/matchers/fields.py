"""A given name and a surname in two fields of one record: JSON, CSV, SQL, markup, logs and forms."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from guard.detectors.names.index import layout
from guard.detectors.names.index.layout import KNOWN_GIVEN, KNOWN_SURNAME, IndexEntry
from guard.detectors.names.index.lexicon import BLANK, Term
from guard.detectors.names.matchers.pairs import is_own, listed_pairs
from guard.detectors.names.matchers.window import TokenMatch, TokenWindow
from guard.detectors.names.text.escapes import BLOCK_END, CELL, ROW
from guard.detectors.names.text.tokens import END

GIVEN, SURNAME = KNOWN_GIVEN, KNOWN_SURNAME
_OPENS = re.compile(rf"(?:[:,=\[(\n]\s*[\"']|[:=|>\t{CELL}{BLOCK_END}][\s*_]*|[,;\n]|  )[%*]*\Z")
_CLOSES = re.compile(rf"[.%*_]*(?:[\"']|\s*[\n|<\t{CELL}{BLOCK_END}{ROW}}}&]|[,;]|  )")
_IS_KEY = re.compile(r"[\"'*]*\s*[:=]")
_LABELS_A_VALUE = re.compile(rf"[:=|>\t{CELL}]")
_INSIDE_A_VALUE = frozenset([" ", "", "-", "'", "''", ". "])
_SENTENCE_END = re.compile(r"[.!?]\s")
_MOST_WORDS, _LABEL_WORDS = 5, 4


@dataclass(frozen=True)
class FieldValue:
    first: int
    last: int
    role: int  # GIVEN or SURNAME if its label says so, or else 0
    is_prose: bool  # as in "her first name is Ada"


def value_at(window: TokenWindow, first: int) -> FieldValue | None:
    """The short value that starts at this token, if one does."""
    token = window.tokens[first]
    is_delimited = token.gap != " " and _OPENS.search(token.gap) is not None
    role = _role(window, first)
    if not (is_delimited or (role and token.gap.strip("\"'* ") == "")):
        return None
    last = first
    while (gap := window.gap_before(last + 1)) in _INSIDE_A_VALUE and last - first < _MOST_WORDS:
        following = window.at(last + 1)
        is_part = following.is_capital or following.term.text in window.rules.particles or gap == "-"
        if not is_part or (gap == ". " and len(window.tokens[last].raw) > 4):
            break
        if role and (_role_of_word(window, following.term) or _IS_KEY.match(window.gap_before(last + 2))):
            break
        last += 1
    if _IS_KEY.match(gap):
        return None
    # In a log, a space ends the value of key=value.
    is_closed = _CLOSES.match(gap) is not None or (token.gap == "=" and gap == " ")
    if token.gap.endswith("\n") and not role:
        is_closed = is_closed and gap.strip('"') not in (", ", "; ") and not gap.lstrip(" .").startswith("\n")
    return FieldValue(first, last, role, not is_delimited) if is_closed or role else None


def names_in_fields(window: TokenWindow, first: int) -> Iterator[TokenMatch]:
    if (head := value_at(window, first)) is None or not (head_terms := _terms(window, head)):
        return
    names = 0
    for tail in _rest_of_record(window, head):
        if tail_terms := _terms(window, tail, is_tolerant=bool(tail.role)):
            yield from _pairs(window, head, head_terms, tail, tail_terms)
            if (names := names + 1) >= window.rules.record_names or tail_terms[0] is head_terms[0]:
                return


def _role(window: TokenWindow, first: int) -> int:
    rules = window.rules
    for position in range(first - 1, first - 1 - _LABEL_WORDS, -1):
        token, gap = window.at(position), window.at(position + 1).gap
        if token.gap.endswith("/") or _SENTENCE_END.match(gap):
            return 0
        if role := _role_of_word(window, token.term):
            # "The first Ada" is not a label.
            return role if position < first - 1 or gap != " " or len(token.term.text) > 6 else 0
        if token.term.text not in rules.label_links:
            return 0
    return 0


def _role_of_word(window: TokenWindow, term: Term) -> int:
    return GIVEN if term.text in window.rules.given_labels else SURNAME * (term.text in window.rules.surname_labels)


def _terms(window: TokenWindow, value: FieldValue, is_tolerant: bool = True) -> list[Term]:
    """Those of its words, and of all of them joined, that may be part of a listed name."""
    terms = [token.term for token in window.tokens[value.first : value.last + 1]]
    if len(terms) > 1:
        terms = [window.tokeniser.term("".join(term.text for term in terms)), *(() if terms[0].is_unspaced else terms)]
    is_tolerant = is_tolerant or terms[0].zipf == 0
    return [term for term in terms if not term.is_initial and (term.candidates if is_tolerant else term.close)]


def _rest_of_record(window: TokenWindow, head: FieldValue) -> Iterator[FieldValue]:
    rules, opening = window.rules, window.tokens[head.first].gap
    label = window.at(head.first - 1).term if _LABELS_A_VALUE.search(opening) else BLANK
    is_markup = ">" in opening or CELL in opening
    is_json = ":" in opening and opening.endswith(('"', "'"))
    is_keyed = is_json or (label is not BLANK and (":" in opening or "=" in opening))
    is_own_line = is_keyed and "\n" in window.gap_before(head.last + 1) and _starts_line(window, head.first)
    # As in [{"name": "first", "value": "Ada"}, ...], where each field is an object of its own.
    is_wrapped = label.text in ("value", "text")
    lowest = -1 - (is_markup and not is_wrapped) - is_wrapped * bool(head.role) * 2
    depth, roles, position = 0, 0, head.last + 1
    while position - head.last <= (rules.labelled_prose_tokens if head.is_prose else rules.record_tokens):
        if (token := window.at(position)) is END:
            return
        if (gap := token.gap) != " ":
            for mark in re.findall(r"[{\[(]|[}\])]|</|/>|<", gap):
                depth += 1 if mark in "{[(<" else -1
                if depth <= lowest and not (head.role and _is_last_of_object(gap) is False):
                    return
            if not head.role and (ROW in gap or gap.count(BLOCK_END) > 1):
                return
            ends_line = "\n" in gap and not (is_markup or (is_json and "}" not in gap) or head.role)
            if ends_line and (not is_own_line or gap.count("\n") > 1 or "--" in gap or "- " in gap):
                return
            if head.role and (gap.count("\n") > 2 or "---" in gap):
                return
        value = value_at(window, position) if token.term is not BLANK and (gap != " " or head.role) else None
        if value is None:
            if (
                is_keyed
                and not head.role
                and not is_wrapped
                and token.term.text == label.text
                and _is_same_key(window, head.first, position)
            ):
                return
            position += 1
            continue
        if value.role and value.role == head.role and (roles or _has_same_label(window, head.first, value.first)):
            return
        roles |= value.role & ~head.role
        if value.role or not head.is_prose:
            yield value
        position = value.last + 1


def _is_last_of_object(gap: str) -> bool:
    """False where an inner object or a bracket ends, and the record goes on."""
    return re.search(r"[}\])][\s,]*[{\[(]|<|>|\}\s*\n", gap) is not None


def _starts_line(window: TokenWindow, first: int) -> bool:
    for position in range(first - 1, first - 1 - _LABEL_WORDS, -1):
        if "\n" in (gap := window.at(position).gap):
            return True
        if gap not in (" ", "_", "", "-", "."):
            break
    return False


def _label_before(window: TokenWindow, value: int) -> list[str]:
    words = []
    for position in range(value - 1, value - 1 - _LABEL_WORDS, -1):
        token = window.at(position)
        words.append(token.literal)
        if token.gap not in ("_", "", "-", ".") and not (
            token.gap == " " and token.term.text in window.rules.label_links
        ):
            break
    return words


def _has_same_label(window: TokenWindow, one: int, other: int) -> bool:
    return _label_before(window, one) == _label_before(window, other)


def _is_same_key(window: TokenWindow, value: int, position: int) -> bool:
    """Whether the key that ends at `position` is the one before `value`, so that the next record has begun."""
    return bool(_IS_KEY.match(window.gap_before(position + 1))) and _has_same_label(window, value, position + 1)


def _pairs(
    window: TokenWindow, head: FieldValue, head_terms: list[Term], tail: FieldValue, tail_terms: list[Term]
) -> Iterator[TokenMatch]:
    rules, tokens = window.rules, window.tokens
    is_labelled = {head.role, tail.role} == {GIVEN, SURNAME}
    is_capital = tokens[head.first].is_capital and tokens[tail.first].is_capital
    for (given, givens), (surname, surnames) in (
        ((head, head_terms), (tail, tail_terms)),
        ((tail, tail_terms), (head, head_terms)),
    ):
        for first, last in ((first, last) for first in givens for last in surnames):
            information = first.information + last.information
            if (
                not (is_labelled or is_capital)
                and (first.is_ordinary or last.is_ordinary)
                and last.zipf >= rules.rare_zipf
            ):
                continue
            for entry, cost in listed_pairs(window, first, last, information - window.tolerant_bar):
                if is_labelled and not cost and given.role == GIVEN:
                    bar = 0.0
                else:
                    is_near = is_labelled or (is_capital and tail.first - head.last <= 3)
                    bar = window.bar(cost + rules.distant_field_cost * (not is_near))
                if (
                    information >= bar
                    and _is_all_own(window, entry, given, first, GIVEN)
                    and _is_all_own(window, entry, surname, last, SURNAME)
                ):
                    yield TokenMatch(entry.subject, head.first, tail.last, is_exact=False)


def _is_all_own(window: TokenWindow, entry: IndexEntry, value: FieldValue, matched: Term, role: int) -> bool:
    """Whether the value's other words leave it that part of this name. "Ada Vance" is more than a given name."""
    rules, terms = window.rules, [token.term for token in window.tokens[value.first : value.last + 1]]
    if matched.text == "".join(term.text for term in terms):
        return True
    others = [
        term
        for term in terms
        if term.text != matched.text
        and not (term.is_initial or term.text in rules.particles or term.text in rules.titles or is_own(term, entry))
    ]
    if not others:
        return True
    if terms[0].text != matched.text or entry.flags & (layout.HAS_MIDDLE if role == GIVEN else layout.NOT_LAST_SURNAME):
        return False
    return value.role == role or (role == GIVEN and all(term.known_as == GIVEN for term in others))
