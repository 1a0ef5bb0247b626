"""Rows from a list of people that has no header: one name to a line, to a cell or to a JSON string."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice

from probes.datasets import cells
from probes.datasets.formats.header_detection import HEADER_SEARCH_ROWS, WORDS_IN_A_LABEL, IsColumn, TableRow
from probes.datasets.input_warnings import InputWarnings
from probes.datasets.known_names import usual_role
from probes.errors import UserError

Entry = tuple[str, str]  # where it stands, and its text
_SAMPLE = 200
_BULLET = re.compile(r"^(?:[-*•–]|\d{1,7}[.)]?)\s+")
_CHARACTERS_IN_AN_UNSPACED_NAME = 5


def name_rows(entries: Iterable[Entry], is_column: IsColumn, warnings: InputWarnings) -> list[TableRow] | None:
    """None unless most entries are names. Then all are taken for names, since a rare one may look like none."""
    first = list(islice(rest := iter(entries), _SAMPLE))
    sample = [name for _, text in first for name in _names_in(text)]
    cells_at_top = (cell for _, text in first[:HEADER_SEARCH_ROWS] for cell in re.split(r"[,;|\t]", text))
    if not sample or any(is_column(cell.strip(' "')) for cell in cells_at_top):
        return None
    # A title may stand above them, but a sentence or a question among them makes it text.
    if any(map(_is_wording, sample[1:])) or 2 * sum(map(_is_name, sample)) < len(sample):
        return None
    if not any(map(_has_known_name, sample)) and not all(cells.looks_like_name(one, 2) for one in sample[1:] or [""]):
        return None
    rows: list[TableRow] = []
    for place, text in chain(first, rest):
        for name in _names_in(text):
            if (not rows and _is_title(name, sample)) or cells.is_footer(name) or cells.is_placeholder(name):
                warnings.note("a title, a total or a placeholder such as `Unknown` was left out", place)
            else:
                rows.append(TableRow(place, _columns(name, place)))
    return rows or None


def _names_in(text: str) -> list[str]:
    text = _BULLET.sub("", text.strip(" \t,;")).strip('"')
    pieces = [piece.strip() for piece in re.split(";" if ";" in text else ",", text)]
    are_several = len(pieces) > (1 if ";" in text else 2) and all(cells.looks_like_name(one, 2) for one in pieces)
    return pieces if are_several else [text] * any(map(str.isalnum, text))


def _columns(name: str, place: str) -> dict[str, str]:
    if cells.EMAIL.fullmatch(name) and "<" not in name:
        return {"name": "", "email": name}
    before, comma, after = name.partition(",")
    has_suffix = len(cells.split_aliases(name, "")) == 1
    if comma and after and not has_suffix and " " in before and usual_role(before.split()[0]) == "first":
        raise UserError(f"{place}: it is unclear what follows the name. Add a first row such as: name,town")
    return {"name": name, "email": ""}


def _is_name(text: str) -> bool:
    text = re.sub(r" <\S+@\S+>$", "", text)
    if re.search(r"[;|\t]|,\S", text):  # a table's row
        return False
    if text.lower() == text.upper():  # a script without capitals
        is_short = " " not in text and text.isalpha() and len(text) <= _CHARACTERS_IN_AN_UNSPACED_NAME
        return is_short or (cells.looks_like_name(text, 2) and _has_known_name(text))
    if text.islower():
        return len(text.split()) <= 3 and cells.looks_like_name(text.title(), 2) and _has_known_name(text)
    return cells.looks_like_name(text, 1 if _has_known_name(text) else 2)


def _has_known_name(text: str) -> bool:
    words = text.split() if " " in text or text.isascii() else [text, text[0], text[:2]]
    return any(map(usual_role, words))


def _is_wording(text: str) -> bool:
    if cells.is_footer(text):
        return False
    is_long = len(text.split()) > 2 * WORDS_IN_A_LABEL or "\n" in text
    return is_long or text.endswith(("?", "？", "。")) or bool(re.search(r" [a-z]{3,}[.!]$", text))


def _is_title(text: str, sample: Sequence[str]) -> bool:
    if text != sample[0] or _is_name(text) or "@" in text:
        return False
    return not cells.looks_like_name(text.title(), 2) or not (text.islower() or _has_known_name(text))
