"""Files as people save them, turned into rows. The format is told by content, never by the file's name."""

import codecs
import csv
import datetime
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from probes.errors import UserError, first_line

MAX_FILE_BYTES = 1 << 30
HEADER_SEARCH_ROWS = 20
DELIMITERS = ",;\t|"
# Markdown fences, comment lines above JSON, and terminal colours. Their line breaks stay, so that line numbers hold.
_WRAPPING = re.compile(r"\A\s*```\w*$|^```\s*\Z|\A(?:(?://|#).*\n)+(?=\s*[\[{])|\x1b\[[0-9;]*m", re.MULTILINE)

Cells = tuple[str, list[Any]]
IsColumn = Callable[[str], bool]


@dataclass(frozen=True)
class Row:
    place: str  # "file, line 3", for messages
    values: dict[str, Any]


def read_rows(source: str | Path, is_column: IsColumn) -> list[Row]:
    """`is_column` recognises a column's name, which is how a header is told from a title or from prose."""
    if str(source).startswith("hf:"):
        return _hub_rows(str(source))
    data = _read_bytes(Path(source))
    if data.startswith(b"PAR1"):
        return _parquet_rows(data, source)
    if data.startswith(b"PK\x03\x04"):
        return _workbook_rows(data, source, is_column)
    text = _WRAPPING.sub(lambda found: "\n" * found[0].count("\n"), _decode(data, source))
    if re.match(r'\s*(\{\s*["}\']|\[\s*[\[{"\]])', text):
        return _json_rows(text, source)
    return _delimited_rows(text, source, is_column) or _prose_rows(text, source)


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            too_large = path.stat().st_size > MAX_FILE_BYTES
            data = b"" if too_large else file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None
    if too_large or len(data) > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
    return data


def _decode(data: bytes, source: object) -> str:
    # A fixed order and no statistical guess: a wrong guess would misspell names without a word.
    try:
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
        if misread := re.search(r"\ufffd|[\xa1-\xff]{4}|[ÃÂ][\xa0-\xbf]", text):
            line = text.count("\n", 0, misread.start()) + 1
            raise UserError(f"{source}, line {line}: not UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.") from None
    if "\0" in text:
        raise UserError(f"{source} is neither text, a workbook (.xlsx) nor Parquet. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def _json_rows(text: str, source: object) -> list[Row]:
    """One array, one object around an array, or objects one after another (JSON Lines)."""
    decoder, gap = json.JSONDecoder(), re.compile(r"[\s\ufeff]*")
    found: list[tuple[str, Any]] = []
    end, line, counted = 0, 1, 0
    while (start := end + len(gap.match(text, end)[0])) < len(text):  # type: ignore[index]
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "too deep or too large"
            at = getattr(error, "lineno", line) if text[start] == "[" else line
            raise UserError(f"{source}, line {at}: not valid JSON ({cause}).") from None
        found.append((f"{source}, line {line}", value))
    if len(found) == 1 and isinstance(items := _unwrapped(found[0][1]), list):
        found = [(f"{source}, item {number}", item) for number, item in enumerate(items, 1)]
    for place, value in found:
        if not isinstance(value, dict | str):
            raise UserError(f"{place}: a record must be a JSON object, not {type(value).__name__}.")
    return [Row(place, value if isinstance(value, dict) else {"text": value}) for place, value in found]


def _unwrapped(value: Any) -> Any:
    if isinstance(value, dict) and len(value) == 1 and "messages" not in value:
        (inner,) = value.values()
        if isinstance(inner, list):
            return inner
    return value


def _delimited_rows(text: str, source: object, is_column: IsColumn) -> list[Row] | None:
    csv.field_size_limit(MAX_FILE_BYTES)
    head = text.split("\n", HEADER_SEARCH_ROWS)[:HEADER_SEARCH_ROWS]
    headers = [
        (sum(map(is_column, cells)), len(cells), -number, delimiter)
        for delimiter in DELIMITERS
        for number, line in enumerate(head)
        if _is_header(cells := next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []), is_column)
    ]
    if not headers:
        _refuse_unknown_table(head, source)
        return None
    _, _, negated_line, delimiter = max(headers, key=lambda header: header[:3])
    body = text.split("\n", -negated_line)[-1]
    return _rows_under_header(_csv_cells(body, delimiter, -negated_line, source), is_column)


def _csv_cells(text: str, delimiter: str, lines_before: int, source: object) -> Iterator[Cells]:
    # Strict, because a quote that never closes would otherwise swallow every row after it.
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = lines_before + 1
    try:
        for cells in reader:
            yield f"{source}, line {line}", cells
            line = lines_before + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{source}, line {line}: a quotation mark is unclosed or misplaced ({error}).") from None


def _is_header(cells: list[Any], is_column: IsColumn) -> bool:
    names = [str(cell).strip() for cell in cells if cell is not None]
    return any(map(is_column, names)) and all(len(name.split()) <= 6 for name in names)


def _refuse_unknown_table(head: list[str], source: object) -> None:
    lines = [line for line in head if line.strip()]
    for delimiter in DELIMITERS:
        rows = list(csv.reader(lines, delimiter=delimiter))
        widths = {len(row) for row in rows}
        # "Doe, Jane" and prose put a space after the comma; tables do not.
        is_table = len(rows) > 1 and len(widths) == 1 and widths != {1} and f"{delimiter} " not in lines[0]
        if is_table and all(len(cell.split()) <= 6 for cell in rows[0]):
            raise _no_header(f"{source}, line 1")


def _no_header(place: str) -> UserError:
    return UserError(f"{place}: no known column. The header needs one of: name, email, question, messages, text.")


def _rows_under_header(lines: Iterable[Cells], is_column: IsColumn) -> list[Row]:
    header: list[str] = []
    rows = []
    for place, cells in lines:
        texts = [_cell_text(cell) for cell in cells]
        if not header:
            if _is_header(texts, is_column):
                header = [name or f"column {number}" for number, name in enumerate(texts, 1)]
                if len(set(header)) < len(header):
                    raise UserError(f"{place}: two columns have the same name.")
        elif any(texts[len(header) :]):
            raise UserError(f"{place}: {len(texts)} cells under {len(header)} columns. Quote cells with a separator.")
        elif any(texts) and texts[: len(header)] != header:
            rows.append(Row(place, dict(zip(header, texts, strict=False))))
    if header and not rows:
        raise UserError(f"{place}: there are no rows under the header.")
    return rows


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return "" if cell is None else str(cell).strip()


def _workbook_rows(data: bytes, source: object, is_column: IsColumn) -> list[Row]:
    import openpyxl

    try:
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = {}
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # some programs write a wrong size, which would cut rows off
            sheets[sheet.title] = list(sheet.values)
    except Exception as error:
        raise UserError(f"{source} is not a readable workbook ({first_line(error)}).") from None
    rows = []
    for title, values in sheets.items():
        cells = [(f"{source}, sheet {title}, row {number}", list(row)) for number, row in enumerate(values, 1)]
        rows += _rows_under_header(cells, is_column)
    if not rows:
        raise _no_header(str(source))
    return rows


def _parquet_rows(data: bytes, source: object) -> list[Row]:
    import pyarrow
    import pyarrow.parquet

    try:
        items = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data)).read().to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise UserError(f"{source} is not readable Parquet ({first_line(error)}).") from None
    return [Row(f"{source}, row {number}", item) for number, item in enumerate(items, 1)]


def _hub_rows(source: str) -> list[Row]:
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
    return [Row(f"{source}, row {number}", dict(item)) for number, item in enumerate(items, 1)]


def _prose_rows(text: str, source: object) -> list[Row]:
    """A record is a paragraph where blank lines part them, and otherwise a line."""
    record = r"(?:[^\S\n]*\S.*\n?)+" if re.search(r"\S\s*\n[^\S\n]*\n\s*\S", text) else r"\S.*"
    rows, line, counted = [], 1, 0
    for match in re.finditer(record, text):
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        rows.append(Row(f"{source}, line {line}", {"text": match[0].strip()}))
    return rows
