"""Rows from every sheet of an .xlsx workbook."""

import datetime
import io
import zipfile
from collections.abc import Iterator
from typing import Any
from warnings import catch_warnings

import openpyxl

from probes.datasets.files import require_within_limit
from probes.datasets.formats.header_detection import (
    HEADER_SEARCH_ROWS,
    IsColumn,
    Line,
    TableRow,
    header_index,
    refuse_missing_header,
    report_title,
    rows_under_header,
)
from probes.datasets.formats.name_lists import name_rows
from probes.datasets.input_warnings import InputWarnings, escape_controls
from probes.errors import UserError, first_line


def workbook_rows(data: bytes, source: object, is_column: IsColumn, warnings: InputWarnings) -> list[TableRow]:
    sheets = {title: lines for title, lines in _sheets(data, source, warnings).items() if lines}
    starts = {title: header_index([cells for _, cells in lines], is_column) for title, lines in sheets.items()}
    listed = {
        title: name_rows(((place, "\t".join(filter(None, cells))) for place, cells in lines), is_column, warnings)
        for title, lines in sheets.items()
        if starts[title] is None
    }
    if sheets and all(start is None for start in starts.values()) and not any(listed.values()):
        # The header is then the first of the widest rows, and its columns are told by their cells or by the user.
        title, lines = next(iter(sheets.items()))
        widths = [sum(map(bool, cells)) for _, cells in lines[:HEADER_SEARCH_ROWS]]
        starts[title] = widths.index(max(widths))
        refuse_missing_header(lines[widths.index(max(widths))])
    rows: list[TableRow] = []
    left_out = []
    for title, lines in sheets.items():
        if people := None if any(one is not None for one in starts.values()) else listed[title]:
            rows += people
        elif (start := starts[title]) is None:
            left_out.append(f"{title} ({len(lines)} rows)")
        else:
            report_title((cells for _, cells in lines[:start]), lines[start][0], warnings)
            rows += rows_under_header(lines[start:], is_column)
    if left_out:
        warnings.warn(f"{source}: sheets with no known column were left out: {', '.join(left_out)}.")
    return rows


def _sheets(data: bytes, source: object, warnings: InputWarnings) -> dict[str, list[Line]]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            require_within_limit(sum(entry.file_size for entry in archive.infolist()), f"{source}, unpacked,")
        with catch_warnings(action="ignore"):  # about styles and extensions
            # openpyxl shows a formula or its stored result, never both.
            results, formulas = (
                openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=only) for only in (True, False)
            )
            pairs = zip(results.worksheets, formulas.worksheets, strict=True)
            return {
                sheet.title: list(_lines(sheet, twin, f"{source}, sheet {escape_controls(sheet.title)}", warnings))
                for sheet, twin in pairs
            }
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{source} is not a readable workbook ({first_line(error)}).") from None


def _lines(results: Any, formulas: Any, sheet_place: str, warnings: InputWarnings) -> Iterator[Line]:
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
            warnings.warn(
                f"{place}: formulas with no stored result were read as empty. Open the workbook and save it again."
            )
        if any(texts := [_cell_text(cell.value) for cell in cells]):
            yield place, texts


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return "" if cell is None else str(cell).strip()
