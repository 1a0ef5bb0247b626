"""Files as people save them, turned into rows. The format is told by content, never by the file's name."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from probes.datasets import header_detection
from probes.datasets.files import decode, read_bytes, require_within_limit
from probes.datasets.header_detection import HEADER_SEARCH_ROWS, WORDS_IN_A_LABEL, IsColumn, Line, TableRow
from probes.errors import UserError, first_line

_DELIMITERS = "\t|;,"  # the least likely to be part of a column's name comes first
_CELL = re.compile(r'"[^"]*"|[^\t|;,"]+')
# Markdown fences, comment lines above JSON, and terminal colours. Their line breaks stay, so that line numbers hold.
_WRAPPING = re.compile(r"\A\s*```\w*$|^```\s*\Z|\A(?:(?://|#).*\n)+(?=\s*[\[{])|\x1b\[[0-9;]*m", re.MULTILINE)
# Some programs' "Excel export" is one of these under the name .xls.
_MARKUP = re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*(?:%PDF-|\{\\rtf|<\?xml|<!doctype html|<html|<table)")


def read_rows(source: str | Path, is_column: IsColumn) -> list[TableRow]:
    """`is_column` recognises a column's name, which is how a header is told from a title or from prose."""
    if str(source).startswith("hf:"):
        return _hub_rows(str(source))
    return parse_rows(read_bytes(Path(source)), source, is_column)


def parse_rows(data: bytes, source: object, is_column: IsColumn) -> list[TableRow]:
    if data.startswith(b"PAR1"):
        return _parquet_rows(data, source)
    if data.startswith(b"PK\x03\x04"):
        from probes.datasets.workbooks import workbook_rows

        return workbook_rows(data, source, is_column)
    if _MARKUP.match(data):
        raise UserError(f"{source} is PDF, RTF, HTML or XML, which is not read. Save it as CSV, .xlsx or plain text.")
    text = _WRAPPING.sub(lambda found: "\n" * found[0].count("\n"), decode(data, source))
    if re.match(r'\s*(\{\s*["}\']|\[\s*[\[{"\]])', text):
        return _json_rows(text, source, is_column)
    return _delimited_rows(text, source, is_column) or _prose_rows(text, source)


def _json_rows(text: str, source: object, is_column: IsColumn) -> list[TableRow]:
    """One array, one object around an array, or objects one after another (JSON Lines)."""
    decoder, gap = json.JSONDecoder(object_pairs_hook=_without_repeats), re.compile(r"[\s\ufeff]*")
    found: list[tuple[str, Any]] = []
    end, line, counted = 0, 1, 0
    while (start := end + len(gap.match(text, end)[0])) < len(text):  # type: ignore[index]
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except KeyError as error:
            raise UserError(
                f"{source}, line {line}: an object has the key {error} twice. Write one for each."
            ) from None
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "too deep or too large"
            at = getattr(error, "lineno", line) if text[start] == "[" else line
            raise UserError(f"{source}, line {at}: not valid JSON ({cause}).") from None
        found.append((f"{source}, line {line}", value))
    if len(found) == 1 and isinstance(items := _unwrapped(*found[0], is_column), list):
        found = [(f"{source}, item {number}", item) for number, item in enumerate(items, 1)]
    for place, value in found:
        if not isinstance(value, dict | str):
            raise UserError(f"{place}: a record must be a JSON object, not {type(value).__name__}.")
    return [TableRow(place, value if isinstance(value, dict) else {"text": value}) for place, value in found]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Python would keep the last value, and so lose a person."""
    values: dict[str, Any] = {}
    for key, value in pairs:
        if values.setdefault(key, value) != value and value == value:  # NaN differs from itself
            raise KeyError(key)
    return values


def _unwrapped(place: str, value: Any, is_column: IsColumn) -> Any:
    """The list inside an envelope such as {"count": 2, "requests": [...]}."""
    if not isinstance(value, dict) or "messages" in value:
        return value
    if len(value) == 1 and isinstance(inner := next(iter(value.values())), list):
        return inner
    lists = {key: inner for key, inner in value.items() if isinstance(inner, list) and not is_column(key)}
    records = [key for key in lists if any(isinstance(one, dict) and any(map(is_column, one)) for one in lists[key])]
    if len(records) > 1 or (records and any(map(is_column, value))):
        raise UserError(f"{place}: `{records[0]}` holds records, and so may the rest. Save one list of records.")
    return lists[records[0]] if records else value


def _delimited_rows(text: str, source: object, is_column: IsColumn) -> list[TableRow] | None:
    csv.field_size_limit(2**31 - 1)
    head = list(islice(re.finditer(r"(?m)^[^\S\n]*+\S.*", text), HEADER_SEARCH_ROWS))
    delimiter = _delimiter([line[0] for line in head], is_column)
    grid = [next(csv.reader([line[0]], delimiter=delimiter, skipinitialspace=True)) for line in head]
    if (index := header_detection.header_index(grid, is_column)) is None:
        # "Doe, Jane" and prose put a space after the comma; tables do not.
        is_table = len(grid) > 1 and all(len(row) == len(grid[0]) > 1 for row in grid)
        if is_table and f"{delimiter} " not in head[0][0] and all(len(c.split()) <= WORDS_IN_A_LABEL for c in grid[0]):
            raise header_detection.no_header(f"{source}, line 1")
        return None
    above = grid[:index]
    start = head[len(above)].start()
    line = 1 + text.count("\n", 0, start)
    if not (rows := header_detection.rows_under_header(_csv_lines(text[start:], delimiter, line, source), is_column)):
        raise header_detection.no_rows(f"{source}, line {line}")
    header_detection.report_title(
        (cells for cells in above if not cells[0].startswith("sep=")), f"{source}, line {line}"
    )
    return rows


def _delimiter(lines: list[str], is_column: IsColumn) -> str:
    """The sample is the known column names and what stands beside them, since other cells hold any punctuation."""
    known = [[cell for cell in _CELL.finditer(line) if is_column(cell[0])] for line in lines]
    cells = max(known, key=lambda cells: (len(cells), any(cell[0] != cell.string for cell in cells)), default=[])
    sample = "".join([cell.string[max(0, cell.start() - 1) : cell.end() + 1] for cell in cells] or lines[:1])
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    return sniffer.sniff(re.sub("[\"']", "", sample[:1000]) + ",", _DELIMITERS).delimiter  # one column has none


def _csv_lines(text: str, delimiter: str, start: int, source: object) -> Iterator[Line]:
    # Strict, because a quote that never closes would otherwise swallow every row after it.
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start
    try:
        for cells in reader:
            yield f"{source}, line {line}", [cell.strip() for cell in cells]
            line = start + reader.line_num
    except csv.Error as error:
        raise UserError(f"{source}, line {line}: a quotation mark is unclosed or misplaced ({error}).") from None


def _parquet_rows(data: bytes, source: object) -> list[TableRow]:
    import pyarrow
    import pyarrow.parquet

    try:
        size, items = 0, []
        # In small batches: a value that repeats is stored once, so a small file can unpack to any size.
        for batch in pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data)).iter_batches(256):
            require_within_limit(size := size + batch.nbytes + batch.num_rows, f"{source}, unpacked,")
            items += batch.to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise UserError(f"{source} is not readable Parquet ({first_line(error)}).") from None
    return [TableRow(f"{source}, row {number}", item) for number, item in enumerate(items, 1)]


def _hub_rows(source: str) -> list[TableRow]:
    parts = source.split(":")[1:]
    if len(parts) != 3 or not parts[0] or not parts[2]:
        raise UserError(f"{source}: a data set on the hub is written hf:REPO:CONFIG:SPLIT.")
    try:
        import datasets
    except ImportError:
        raise UserError(f"{source} needs the datasets package: pip install datasets") from None
    try:
        items = datasets.load_dataset(parts[0], parts[1] or None, split=parts[2])
    except Exception as error:
        raise UserError(f"{source} could not be loaded: {first_line(error)}") from None
    return [TableRow(f"{source}, row {number}", dict(item)) for number, item in enumerate(items, 1)]


def _prose_rows(text: str, source: object) -> list[TableRow]:
    """A record is a paragraph where blank lines part them, and otherwise a line. So is each entry of a list."""
    runs = groupby(enumerate(text.split("\n"), 1), key=lambda line: bool(line[1].strip()))
    blocks = [list(lines) for has_text, lines in runs if has_text]
    lines = [line for block in blocks for line in block]
    if len(blocks) == 1 or all(_is_entry(line) for _, line in lines):
        blocks = [[line] for line in lines]
    return [
        TableRow(f"{source}, line {block[0][0]}", {"text": "\n".join(line for _, line in block).strip()})
        for block in blocks
    ]


def _is_entry(line: str) -> bool:
    """A name or a question, as opposed to a sentence or part of one."""
    line = line.strip()
    return line.endswith("?") or (len(line.split()) <= WORDS_IN_A_LABEL and not re.search(r"\b\w{3,}+[.!]$", line))
