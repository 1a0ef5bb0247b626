"""Rows from CSV and its relatives."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from probes.datasets.formats import header_detection
from probes.datasets.formats.header_detection import HEADER_SEARCH_ROWS, WORDS_IN_A_LABEL, IsColumn, Line, TableRow
from probes.datasets.header_names import may_name_people
from probes.datasets.input_warnings import InputWarnings
from probes.errors import UserError

_DELIMITERS = "\t|;,"  # the least likely to be part of a column's name comes first
_CELL = re.compile(r'"[^"]*"|[^\t|;,"]+')
_MOST_CELLS = 500
_LINE = re.compile(r".*\n|.+")


def delimited_rows(
    text: str, source: object, is_column: IsColumn, warnings: InputWarnings
) -> Iterator[TableRow] | None:
    """None if the text is no table."""
    csv.field_size_limit(2**31 - 1)
    head = list(islice(re.finditer(r"(?m)^[^\S\n]*+\S.*", text), HEADER_SEARCH_ROWS))
    lines = [line[0] for line in head]
    delimiter = _delimiter(lines, is_column)
    grid = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines]
    index = header_detection.header_index(grid, is_column)
    if index is None or _is_sentence(lines[index], delimiter, grid[index:], is_column):
        # "Doe, Jane" and prose put a space after the comma; tables do not.
        is_table = len(grid) > 1 and all(len(row) == len(grid[0]) > 1 for row in grid)
        if not is_table or f"{delimiter} " in lines[0] or all(len(one.split()) > WORDS_IN_A_LABEL for one in grid[0]):
            return None
        index = 0
        header_detection.refuse_missing_header((f"{source}, line 1", grid[0]))
    start = head[index].start()
    line = 1 + text.count("\n", 0, start)
    above = (cells for cells in grid[:index] if not cells[0].startswith("sep="))
    header_detection.report_title(above, f"{source}, line {line}", warnings)
    return header_detection.rows_under_header(_csv_lines(text, start, delimiter, line, source), is_column)


def _delimiter(lines: list[str], is_column: IsColumn) -> str:
    """The sample is the known column names and what stands beside them, since other cells hold any punctuation."""
    samples = [
        "".join(
            line[max(0, cell.start() - 1) : cell.end() + 1] + " " * line.startswith(" ", cell.end() + 1)
            for cell in islice(_CELL.finditer(line), _MOST_CELLS)
            if is_column(cell[0]) or may_name_people(cell[0])
        )
        for line in lines
    ]
    # The header comes before any row, and a title above it has no separator, or a space after it.
    ranked = (one for sign in (r"[\t|;,](?! )", r"[\t|;,]", ".") for one in samples if re.search(sign, one))
    sample = next(ranked, "".join(lines[:1]))
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    return sniffer.sniff(re.sub("[\"']", "", sample[:1000]) + ",", _DELIMITERS).delimiter  # one column has none


def _is_sentence(line: str, delimiter: str, grid: list[list[str]], is_column: IsColumn) -> bool:
    """As in "Reach us by post, phone, or fax", whose middle is a column's name."""
    header, *rows = grid
    if f"{delimiter} " not in re.sub(r'"[^"]*"', "", line) or delimiter not in ",;":
        return False
    starts_as_header = is_column(header[0]) and all(len(cell.split()) <= WORDS_IN_A_LABEL for cell in header)
    is_regular = 2 * sum(len(row) == len(header) for row in rows) > len(rows)
    return not starts_as_header and (not is_regular or line.rstrip().endswith((".", "!")))


def _csv_lines(text: str, start: int, delimiter: str, first_line: int, source: object) -> Iterator[Line]:
    # Strict, because a quote that never closes would otherwise swallow every row after it.
    lines = (line[0] for line in _LINE.finditer(text, start))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            yield f"{source}, line {line}", [cell.strip() for cell in cells]
            line = first_line + reader.line_num
    except csv.Error as error:
        raise UserError(f"{source}, line {line}: a quotation mark is unclosed or misplaced ({error}).") from None
