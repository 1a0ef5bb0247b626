"""Finding the header in a grid of cells, whether it came from delimited text or from a sheet, and the rows under it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from probes.datasets.cells import EMAIL
from probes.datasets.column_roles import NAMES
from probes.datasets.header_names import known_role, may_name_people
from probes.datasets.input_warnings import InputWarnings
from probes.datasets.nested_cells import unused_name
from probes.errors import UserError

HEADER_SEARCH_ROWS = 20
WORDS_IN_A_LABEL = 6
_WEIGHTS = dict.fromkeys(["request", "form"], 0) | dict.fromkeys(NAMES[1:], 2)

Line = tuple[str, list[str]]  # where it stands, and its cells
IsColumn = Callable[[str], bool]


@dataclass(frozen=True, slots=True)
class TableRow:
    place: str  # "file, line 3", for messages
    values: dict[str, Any]


def header_index(grid: Sequence[Sequence[str]], is_column: IsColumn) -> int | None:
    """The first row with a known column, unless that is a title such as "Subject: | Erasure requests".

    A later row never wins on known words alone: data can hold them too, and the rows above it would be lost.
    """
    filled = [[cell.strip() for cell in cells if cell.strip()] for cells in grid]
    found = (index for index, cells in enumerate(filled) if _may_be_header(cells, is_column))
    if (first := next(found, None)) is None:
        return None
    best = first
    for index in takewhile(lambda index: index - first < HEADER_SEARCH_ROWS, found):
        header, later = filled[best], filled[index]
        has_rows = any(len(cells) >= len(header) > 1 for cells in filled[best + 1 : index])
        is_doubtful = not _is_short(header) or not any(map(is_column, header))
        looks_better = _is_short(later) and (
            (len(later) > len(header) and _weight(later, is_column) >= _weight(header, is_column))
            or (_is_all_known(later, is_column) and later != header)
            or (is_doubtful and is_column(later[0]))
        )
        is_label = header[0].endswith(":") and not all(cell.endswith(":") for cell in header[1:] or [""])
        if is_label or (looks_better and not has_rows and not _is_all_known(header, is_column)):
            best = index
    return best


def rows_under_header(lines: Iterable[Line], is_column: IsColumn) -> Iterator[TableRow]:
    """The first line is the header. A later one of known columns alone starts another table, as in joined files."""
    written: list[str] = []
    blank: dict[str, str] = {}
    for place, cells in lines:
        if not written or cells[: len(written)] == written or _is_all_known(list(filter(None, cells)), is_column):
            written, blank = cells, {}
            for number, name in enumerate(cells, 1):
                blank[unused_name(name or f"column {number}", blank)] = ""
        elif any(cells[len(blank) :]):
            raise UserError(f"{place}: {len(cells)} cells under {len(blank)} columns. Quote cells with a separator.")
        elif any(cell.strip("-=:+") for cell in cells):  # not an empty row, or a rule under the header
            yield TableRow(place, blank | dict(zip(blank, cells, strict=False)))


def refuse_missing_header(line: Line) -> None:
    """For a first row without a known column. Taken for the header, its person would be lost."""
    place, cells = line
    if any(re.fullmatch(rf"{EMAIL.pattern}|\+?[\d ()-]{{7,}}", cell) for cell in cells):
        raise UserError(f"{place}: the table has no header. Add a first row such as: name,email")


def report_title(above: Iterable[Sequence[str]], header_place: str, warnings: InputWarnings) -> None:
    if count := sum(any(cell.strip() for cell in cells) for cells in above):
        warnings.warn(f"{header_place} was taken for the header. Rows above it that were left out: {count}.")


def _may_be_header(cells: Sequence[str], is_column: IsColumn) -> bool:
    has_column = any(map(is_column, cells)) or (len(cells) > 1 and any(map(may_name_people, cells)))
    return has_column and not any(map(EMAIL.fullmatch, cells))


def _weight(cells: Sequence[str], is_column: IsColumn) -> int:
    """A title says "Request", and a row says "phone", far more often than either says "Name"."""
    return max(_WEIGHTS.get(known_role(cell) or "", 1) if is_column(cell) else 0 for cell in cells)


def _is_short(cells: Sequence[str]) -> bool:
    return all(len(cell.split()) <= WORDS_IN_A_LABEL for cell in cells)


def _is_all_known(cells: Sequence[str], is_column: IsColumn) -> bool:
    return len(cells) > 1 and "@" not in "".join(cells) and all(map(is_column, cells)) and len(set(cells)) == len(cells)
