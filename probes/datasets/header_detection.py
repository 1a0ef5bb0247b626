"""Finding the header in a grid of cells, whether it came from delimited text or from a sheet, and the rows under it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from probes.errors import UserError
from probes.progress import warn

HEADER_SEARCH_ROWS = 20
WORDS_IN_A_LABEL = 6

Line = tuple[str, list[str]]  # where it stands, and its cells
IsColumn = Callable[[str], bool]


@dataclass(frozen=True)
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
        looks_better = len(later) > len(header) or (_is_all_known(later, is_column) and later != header)
        is_label = header[0].endswith(":") and not all(cell.endswith(":") for cell in header[1:] or [""])
        if is_label or (looks_better and not has_rows and not _is_all_known(header, is_column)):
            best = index
    return best


def rows_under_header(lines: Iterable[Line], is_column: IsColumn) -> list[TableRow]:
    """The first line is the header. A later one of known columns alone starts another table, as in joined files."""
    header: list[str] = []
    rows = []
    for place, cells in lines:
        names = [name or f"column {number}" for number, name in enumerate(cells, 1)]
        if not header or names[: len(header)] == header or _is_all_known(list(filter(None, cells)), is_column):
            header = names
            if len(set(header)) < len(header):
                raise UserError(f"{place}: two columns have the same name.")
        elif any(cells[len(header) :]):
            raise UserError(f"{place}: {len(cells)} cells under {len(header)} columns. Quote cells with a separator.")
        elif any(cell.strip("-=:+") for cell in cells):  # not an empty row, or a rule under the header
            rows.append(TableRow(place, dict(zip(header, cells, strict=False))))
    return rows


def report_title(above: Iterable[Sequence[str]], header_place: str) -> None:
    if count := sum(any(cell.strip() for cell in cells) for cells in above):
        warn(f"{header_place} was taken for the header. Rows above it that were left out: {count}.")


def no_header(place: str) -> UserError:
    return UserError(f"{place}: no known column. The header needs one of: name, email, question, messages, text.")


def no_rows(place: str) -> UserError:
    return UserError(f"{place}: there are no rows under the header.")


def _may_be_header(cells: Sequence[str], is_column: IsColumn) -> bool:
    return any(map(is_column, cells)) and all(len(cell.split()) <= WORDS_IN_A_LABEL for cell in cells)


def _is_all_known(cells: Sequence[str], is_column: IsColumn) -> bool:
    return len(set(cells)) == len(cells) > 1 and all(map(is_column, cells))
