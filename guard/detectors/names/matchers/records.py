"""The fields of machine-written text, told from its punctuation: JSON, CSV, SQL, markup, logs and forms.

Nothing is parsed, since a text may be cut short, quoted inside another or still arriving.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from guard.detectors.names.index.lexicon import BLANK
from guard.detectors.names.matchers.window import TokenWindow
from guard.detectors.names.text.escapes import BLOCK_END, CELL, ROW
from guard.detectors.names.text.tokens import END

_OPENS = re.compile(rf"(?:[:,=\[(\n]\s*[\"']|[:=|>\t{CELL}{BLOCK_END}][\s*_]*|[,;] ?|\n|  )[%*]*\Z")
_CLOSES = re.compile(rf"[.%*_]*(?:[\"']|\s*[\n|<\t{CELL}{BLOCK_END}{ROW}}}&]|[,;]|  )")
_ENDS_A_KEY = re.compile(r"[\"'*]*\s*[:=]")
_FOLLOWS_A_LABEL = re.compile(rf"[\"'*]*(?: |\s*[-:=|>\t{CELL}][^{ROW}]*|\"\s*,?\s*\"|\s*\n)[\"'*]*")
_BRACKET = re.compile(r"[{\[(]|[}\])]|</|/>|<")
_NEXT_ITEM = re.compile(r"[}\])][\s,]*[{\[(]|[<>]|\}\s*\n")
NEW_BLOCK = re.compile(r"\n\s*\n|[{}]|---")
_INSIDE_A_VALUE = frozenset([" ", "", "-", "'", "''", ". "])
_INSIDE_A_LABEL = frozenset(["_", "", "-", "."])
_MOST_WORDS, _LABEL_WORDS, _ABBREVIATION = 5, 4, 4


class FieldValue(NamedTuple):
    first: int
    last: int
    role: int  # KNOWN_GIVEN or KNOWN_SURNAME if its label says so, or else 0


def role_at(window: TokenWindow, first: int) -> int:
    """What the label before this token calls it, as "first_name": and "her surname is" do."""
    if not _FOLLOWS_A_LABEL.fullmatch(gap := window.tokens[first].gap):
        return 0
    for position in range(first - 1, first - 1 - _LABEL_WORDS, -1):
        token = window.at(position)
        if not token.term.is_label or token.gap.endswith("/"):
            return 0
        if token.term.role:
            # "The first Ada" has no label, and nor has the cell under the end of a header.
            is_word = position == first - 1 and gap == " " and token.term.is_ordinary and len(token.raw) < 7
            is_header = "\n" in gap and gap.strip() in ("", "|", '"\n"') and "\n" not in token.gap
            return 0 if is_word or is_header or gap.count("|") > 1 else token.term.role
    return 0


def value_at(window: TokenWindow, first: int, role: int) -> FieldValue | None:
    """The short value that starts at this token, if one does."""
    token, last = window.tokens[first], first
    if not (_OPENS.search(token.gap) or (role and not token.term.is_label)):
        return None
    while (gap := window.gap_before(last + 1)) in _INSIDE_A_VALUE and last - first < _MOST_WORDS:
        following = window.at(last + 1)
        is_part = following.is_capital or following.term.text in window.rules.particles or gap == "-"
        if not is_part or (gap == ". " and len(window.tokens[last].raw) > _ABBREVIATION):
            break
        if role and (following.term.role or _ENDS_A_KEY.match(window.gap_before(last + 2))):
            break
        last += 1
    # In a log, a space ends the value of key=value.
    is_closed = role or _CLOSES.match(gap) or (token.gap == "=" and gap == " ")
    is_whole_line = token.gap.endswith("\n") and gap.lstrip(" .").startswith("\n") and not role
    return FieldValue(first, last, role) if is_closed and not is_whole_line and not _ENDS_A_KEY.match(gap) else None


def rest_of_record(window: TokenWindow, head: FieldValue) -> Iterator[FieldValue]:
    return _labelled_values(window, head) if head.role else _unlabelled_values(window, head)


def _labelled_values(window: TokenWindow, head: FieldValue) -> Iterator[FieldValue]:
    """After a value that is labelled as part of a name, the other part may be some lines or objects away."""
    rules, opening = window.rules, window.tokens[head.first].gap
    is_prose = not _OPENS.search(opening)
    # As in [{"name": "first", "value": "Ada"}, ...], where each field is an object of its own.
    is_wrapped = window.at(head.first - 1).term.text in ("value", "text")
    lowest = -3 if is_wrapped else -2 if _is_markup(opening) else -1
    depth, is_near, has_other, position = 0, not is_prose, False, head.last + 1
    while position - head.last <= (rules.labelled_prose_tokens if is_prose else rules.record_tokens):
        if (token := window.at(position)) is END:
            return
        if (gap := token.gap) != " ":
            depth, deepest = _depth_after(gap, depth)
            if (deepest <= lowest and _NEXT_ITEM.search(gap)) or gap.count("\n") > 2 or "---" in gap:
                return
            is_near = is_near and deepest > lowest and "\n" not in gap and ROW not in gap
        role = role_at(window, position) if window.tokens[position - 1].term.is_label else 0
        if token.term is not BLANK and (role or is_near) and (value := value_at(window, position, role)):
            if role == head.role and (has_other or _label(window, head.first) == _label(window, position)):
                return
            has_other, position = has_other or role not in (0, head.role), value.last
            yield value
        position += 1


def _unlabelled_values(window: TokenWindow, head: FieldValue) -> Iterator[FieldValue]:
    opening = window.tokens[head.first].gap
    is_markup, is_json = _is_markup(opening), re.match(r"[\"']\s*:", opening) is not None
    label = _label(window, head.first) if _ENDS_A_KEY.match(opening) else []
    is_own_line = bool(label) and "\n" in window.gap_before(head.last + 1) and _starts_line(window, head.first)
    # Words with commas and spaces between them are a list in a sentence, unless a number shows them to be a row.
    is_sentence = ", " in (opening, window.gap_before(head.last + 1)) and not _is_number(window, head.first - 1)
    depth, position = 0, head.last + 1
    while position - head.last <= window.rules.record_tokens and (token := window.at(position)) is not END:
        if (gap := token.gap) != " ":
            depth, deepest = _depth_after(gap, depth)
            if deepest < -is_markup or ROW in gap or gap.count(BLOCK_END) > 1:
                return
            if "\n" in gap and not (is_markup or is_json) and (not is_own_line or NEW_BLOCK.search(gap) or "- " in gap):
                return
            if label and _ENDS_A_KEY.match(gap) and _label(window, position) == label:
                return
            is_sentence = is_sentence and not _is_number(window, position)
            if token.term is not BLANK and not is_sentence and (value := value_at(window, position, 0)):
                yield value
                position = value.last
        elif (
            (opening == ", " or opening.endswith("\n"))
            and not token.is_capital
            and window.gap_before(head.last + 1) == ", "
        ):
            return
        position += 1


def _is_number(window: TokenWindow, position: int) -> bool:
    token = window.at(position)
    return token.gap != " " and (token.literal.isdigit() or token.literal in window.rules.empty_values)


def _is_markup(opening: str) -> bool:
    return ">" in opening or CELL in opening


def _depth_after(gap: str, depth: int) -> tuple[int, int]:
    """In brackets and elements, and the least that it falls to on the way."""
    lowest = depth
    for mark in _BRACKET.findall(gap):
        depth += 1 if mark in "{[(<" else -1
        lowest = min(lowest, depth)
    return depth, lowest


def _starts_line(window: TokenWindow, value: int) -> bool:
    for position in range(value - 1, value - 1 - _LABEL_WORDS, -1):
        if (gap := window.at(position).gap) != " " and gap not in _INSIDE_A_LABEL:
            return "\n" in gap
    return False


def _label(window: TokenWindow, value: int) -> list[str]:
    """The words of the key before a value, last first."""
    words = []
    for position in range(value - 1, value - 1 - _LABEL_WORDS, -1):
        token = window.at(position)
        words.append(token.literal)
        if token.gap not in _INSIDE_A_LABEL and token.term.text not in window.rules.label_links:
            break
    return words
