"""Rows from every sheet of an .xlsx workbook."""

import datetime
import io
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

import openpyxl

from probes.datasets.files import require_within_limit
from probes.datasets.header_detection import (
    IsColumn,
    Line,
    TableRow,
    header_index,
    no_header,
    no_rows,
    report_title,
    rows_under_header,
)
from probes.errors import UserError, first_line
from probes.progress import warn


def workbook_rows(data: bytes, source: object, is_column: IsColumn) -> list[TableRow]:
    rows, headers, left_out = [], [], []
    for title, lines in _sheets(data, source).items():
        grid = [cells for _, cells in lines]
        if (start := header_index(grid, is_column)) is not None:
            headers.append(lines[start][0])
            report_title(grid[:start], headers[-1])
            rows += rows_under_header(lines[start:], is_column)
        elif lines:
            left_out.append(f"{title} ({len(lines)} rows)")
    if not rows:
        raise no_rows(headers[0]) if headers else no_header(str(source))
    if left_out:
        warn(f"{source}: sheets with no known column were left out: {', '.join(left_out)}.")
    return rows


def _sheets(data: bytes, source: object) -> dict[str, list[Line]]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            require_within_limit(sum(entry.file_size for entry in archive.infolist()), f"{source}, unpacked,")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            # openpyxl shows a formula or its stored result, never both.
            results, formulas = (
                openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=only) for only in (True, False)
            )
            pairs = zip(results.worksheets, formulas.worksheets, strict=True)
            return {sheet.title: list(_lines(sheet, twin, f"{source}, sheet {sheet.title}")) for sheet, twin in pairs}
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{source} is not a readable workbook ({first_line(error)}).") from None


def _lines(results: Any, formulas: Any, sheet_place: str) -> Iterator[Line]:
    for sheet in (results, formulas):
        sheet.reset_dimensions()  # some programs write a wrong size, which would cut rows off
    has_warned = False
    for number, (cells, written) in enumerate(zip(results.rows, formulas.rows, strict=True), 1):
        place = f"{sheet_place}, row {number}"
        pairs = zip(cells, written, strict=True)
        if not has_warned and any(
            (twin.data_type, cell.data_type, cell.value) == ("f", "n", None) for cell, twin in pairs
        ):
            has_warned = True
            warn(f"{place}: formulas with no stored result were read as empty. Open the workbook and save it again.")
        if any(texts := [_cell_text(cell.value) for cell in cells]):
            yield place, texts


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return "" if cell is None else str(cell).strip()
