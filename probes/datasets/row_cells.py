"""One row's cells, gathered by role."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from probes.datasets import cells
from probes.datasets.column_roles import IDENTIFIERS, PROSE, option_for
from probes.datasets.formats.header_detection import TableRow
from probes.datasets.header_names import known_role
from probes.datasets.input_warnings import InputWarnings, escape_controls
from probes.errors import UserError

_SEVERAL = frozenset(["aliases", "email", "phone", "code", "text", "middle_name", "nickname", "former_last_name"])
_WHOLE_NUMBER = re.compile(r"^(\d+)[.,]0$")  # as pandas writes a column of numbers with a gap in it


class RowCells:
    def __init__(self, row: TableRow, roles: Mapping[str, str], warnings: InputWarnings) -> None:
        self.place, self._roles, self.warnings = row.place, roles, warnings
        self.known: dict[str, list[Any]] = {}
        self.other: dict[str, str] = {}
        self.had_placeholder = False
        for header, value in row.values.items():
            if (role := roles[header]) == "ignore" or cells.is_missing(value):
                continue
            if isinstance(value, str) and value.startswith(("'", '="')) and role not in PROSE:
                value = cells.without_formula_guard(value)
            if (
                isinstance(value, str)
                and value.strip() in cells.EMPTY
                and not (value.strip() and _is_literal(header, role))
            ):
                continue
            if role == "fact":
                self.other[cells.as_text(header)] = cell = cells.as_text(value)
                warnings.is_rounded(cell, row.place)
            elif value not in (values := self.known.setdefault(role, [])):
                values.append(value)
                if len(values) > 1 and role not in _SEVERAL:
                    raise self._two_columns(role, header)

    def items(self, role: str, separator: str | None) -> Iterator[str]:
        for value in self.known.get(role, ()):
            if (items := self.as_list(role, value)) is None:
                text = _WHOLE_NUMBER.sub(r"\1", cells.as_text(value)) if role in IDENTIFIERS else cells.as_text(value)
                items = re.split(separator, text) if separator else [text]
            yield from map(str.strip, items)

    def as_list(self, role: str, value: Any) -> list[str] | None:
        """The items of a list, which may be written into a cell. None for a single value."""
        if isinstance(value, str) and not value.startswith("["):
            return None
        if isinstance(value := cells.literal(value) if isinstance(value, str) else value, str):
            if role != "perturbed_answer" and value.endswith("]"):  # as in [Nan, Annie]
                return [value] if cells.is_placeholder(value) else value[1:-1].split(",")
            raise self.error(f"`{role}` is not valid JSON.")
        if not isinstance(value, dict | list):
            return None
        if isinstance(value, dict) or any(isinstance(item, dict | list) for item in value):
            raise self.error(f"`{role}` must be text or a list of texts.")
        return [cells.as_text(item) for item in value if not cells.is_missing(item)] or [""]

    def text(self, role: str) -> str:
        return self.checked_text(role, self.known[role][0]) if role in self.known else ""

    def checked_text(self, role: str, value: Any) -> str:
        if isinstance(value, dict | list):
            raise self.error(f"`{role}` must be text, not a {type(value).__name__}.")
        return cells.as_text(value)

    def error(self, cause: str) -> UserError:
        return UserError(f"{self.place}: {cause}")

    def _two_columns(self, role: str, header: str) -> UserError:
        first = next(one for one, its_role in self._roles.items() if its_role == role)
        both = escape_controls(f"`{first}` and `{header}`")
        return self.error(f"two columns both mean `{role}`: {both}. Choose one, as in {option_for(role, first)}.")


def _is_literal(header: str, role: str) -> bool:
    """An answer can be "None", and in an export that writes everything in capitals, NULL can be part of a name."""
    return role in ("first_name", "last_name") or (known_role(header) in PROSE and role != "messages")
