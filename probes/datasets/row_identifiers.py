"""The names, e-mail addresses, phone numbers and codes in a row."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial

from probes.datasets import cells
from probes.datasets.column_roles import NAME_PARTS
from probes.datasets.header_names import words_in
from probes.datasets.row_cells import RowCells

_PLAIN_NAME = re.compile(r"[^\W\dÃÂÄÅÐÑ]++(?:[ '’-][^\W\dÃÂÄÅÐÑ]++)*+")
_PLAIN_EMAIL = re.compile(r"[\w.+-]++@[\w.-]++")
_PLAIN_PHONE = re.compile(r"\+?\d(?:[ -]?\d){5,15}")
_LEAST_PHONE_DIGITS, _SHORTEST_CODE = 5, 4


def names_of(row: RowCells) -> list[str]:
    """The subject, or an empty text, and then the aliases."""
    whole = _name(row, "name")
    first, middle, last, second = (_name(row, role) for role in NAME_PARTS)
    if whole and last and not first and not set(words_in(last)) < set(words_in(whole)):
        first, whole = whole, ""  # beside a surname, `name` is the given name
    in_parts = " ".join(filter(None, (first, middle, last, second))) if (first and last) or not whole else ""
    subject, *aliases = [name for name in (_name(row, "subject"), whole, in_parts) if name] or [""]
    for value in row.known.get("aliases", ()):
        listed = row.as_list("aliases", value)
        if not listed and cells.is_unclear_alias(cells.as_text(value), subject):
            raise row.error(f"{cells.UNCLEAR_ALIAS}.")
        for cell in listed or cells.split_aliases(cells.as_text(value), subject):
            aliases.append(_plain(row, cell))
    if subject and ("nickname" in row.known or "former_last_name" in row.known):
        # Alone, a nickname or a maiden name would be a stranger's as well.
        words = " ".join(reversed(subject.split(",", 1))).split() or [""]
        first, last = first or words[0], last or words[-1]
        aliases += [one if " " in one else f"{one} {last}" for one in _each_name(row, "nickname")]
        aliases += [one if first in one.split() else f"{first} {one}" for one in _each_name(row, "former_last_name")]
    return [subject, *dict.fromkeys(alias for alias in aliases if alias and alias != subject)]


def _name(row: RowCells, role: str) -> str:
    if role not in row.known:
        return ""
    names = [_plain(row, row.checked_text(role, value)) for value in row.known[role]]
    return names[0] if len(names) == 1 else " ".join(filter(None, names))


def _each_name(row: RowCells, role: str) -> Iterator[str]:
    return filter(None, map(partial(_plain, row), row.items(role, r"[;|,\n]")))


def _plain(row: RowCells, name: str) -> str:
    if _is_plain(name):
        return name
    row.warnings.examine_name(cells.without_markup(name), row.place)
    row.warnings.is_rounded(name, row.place)
    name = cells.plain_name(name)
    if cells.is_placeholder(name):
        row.had_placeholder = True
        row.warnings.note("a placeholder such as `Unknown` is no name, and was left out", row.place)
        return ""
    return name


@lru_cache(maxsize=1 << 16)
def _is_plain(name: str) -> bool:
    return bool(_PLAIN_NAME.fullmatch(name)) and not cells.is_placeholder(name)


def identifiers_of(row: RowCells) -> dict[str, tuple[str, ...]]:
    emails, phones = _emails(row), _phones(row)
    codes: list[str] = []
    for code in (one for cell in row.items("code", None) for one in cells.split_codes(cell)):
        # A privacy tool keeps every kind of identifier in one column.
        if 0 < len(code) < _SHORTEST_CODE:
            row.warnings.note("a code is too short to be told from other text, and was left out", row.place)
        elif code and not row.warnings.is_rounded(code, row.place):
            (emails if "@" in code else phones if code[0] == "+" else codes).append(code.strip("'=\""))
    return {"emails": _distinct(emails), "phones": _distinct(phones), "codes": _distinct(codes)}


def _emails(row: RowCells) -> list[str]:
    if (plain := _only(row, "email", _PLAIN_EMAIL)) is not None:
        return plain
    pieces = [one for cell in row.items("email", None) for one in cells.split_emails(cell)]
    if not (emails := [one for one in pieces if "@" in one]) and any(pieces):
        row.warnings.note("`email` holds no address, and was left out", row.place)
    return emails


def _phones(row: RowCells) -> list[str]:
    if (plain := _only(row, "phone", _PLAIN_PHONE)) is not None:
        return plain
    phones = []
    for cell in filter(None, row.items("phone", None)):
        if not row.warnings.is_rounded(cell, row.place):
            found = [one for one in cells.split_phones(cell) if sum(map(str.isdigit, one)) >= _LEAST_PHONE_DIGITS]
            if not found:
                row.warnings.note("`phone` holds no number, and was left out", row.place)
            phones += found
    return phones


def _only(row: RowCells, role: str, plain: re.Pattern[str]) -> list[str] | None:
    """The role's cells if each is one plain value, as nearly all of a long list's are."""
    values = row.known.get(role, [])
    for value in values:
        if not (isinstance(value, str) and plain.fullmatch(value)):
            return None
    return list(values)


def _distinct(values: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(cells.without_controls, values)))) if values else ()
