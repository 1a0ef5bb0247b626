"""Files as people save them, turned into rows. The format is told by content, never by the file's name."""

import json
import re
from collections.abc import Iterable
from typing import Any

from probes.datasets.files import decode, require_within_limit
from probes.datasets.formats.delimited import delimited_rows
from probes.datasets.formats.header_detection import IsColumn, TableRow
from probes.datasets.formats.name_lists import name_rows
from probes.datasets.formats.plain_text import address_rows, prose_rows
from probes.datasets.header_names import known_role, may_name_people
from probes.datasets.input_warnings import InputWarnings, escape_controls
from probes.datasets.nested_cells import flattened
from probes.errors import UserError, first_line

# Markdown fences, comment lines above JSON, and terminal colours. Their line breaks stay, so that line numbers hold.
_WRAPPING = re.compile(r"\A\s*```\w*$|^```\s*\Z|\A(?:(?://|#).*\n)+(?=\s*[\[{])|\x1b\[[0-9;]*m", re.MULTILINE)
# Some programs' "Excel export" is one of these under the name .xls.
_MARKUP = re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*(?:%PDF-|\{\\rtf|<\?xml|<!doctype html|<html|<table)")


def parse_rows(data: bytes, source: object, is_column: IsColumn, warnings: InputWarnings) -> Iterable[TableRow]:
    """`is_column` recognises a column's name, which is how a header is told from a title or from prose."""
    if data.startswith(b"PAR1"):
        return _parquet_rows(data, source)
    if data.startswith(b"PK\x03\x04"):
        from probes.datasets.formats.workbooks import workbook_rows

        return workbook_rows(data, source, is_column, warnings)
    if _MARKUP.match(data):
        raise UserError(f"{source} is PDF, RTF, HTML or XML, which is not read. Save it as CSV, .xlsx or plain text.")
    if re.match(rb"(?i)(?:\xef\xbb\xbf)?\s*BEGIN:VCARD", data):
        raise UserError(f"{source} is a vCard file, which is not read. Export the contacts as CSV.")
    text = _WRAPPING.sub(lambda found: "\n" * found[0].count("\n"), decode(data, source, warnings))
    if re.match(r'\s*(\{\s*["}\']|\[\s*[\[{"\]])', text):
        return _json_rows(text, source, is_column, warnings)
    return (
        address_rows(text, source)
        or _listed_names(text, source, is_column, warnings)
        or delimited_rows(text, source, is_column, warnings)
        or prose_rows(text, source, warnings)
    )


def _listed_names(text: str, source: object, is_column: IsColumn, warnings: InputWarnings) -> list[TableRow] | None:
    lines = enumerate((line[0] for line in re.finditer(r".*\n?", text)), 1)
    return name_rows(
        ((f"{source}, line {at}", line.strip()) for at, line in lines if line.strip()), is_column, warnings
    )


def _json_rows(text: str, source: object, is_column: IsColumn, warnings: InputWarnings) -> list[TableRow]:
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
    if all(isinstance(value, str) for _, value in found) and (people := name_rows(found, is_column, warnings)):
        return people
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
    own = {key for key in value if is_column(key) and known_role(key) != "code"}  # an envelope has a status code
    lists = {key: inner for key, inner in value.items() if isinstance(inner, list) and key not in own}
    records = [key for key in lists if any(_is_record(one, is_column) for one in lists[key])]
    if len(records) > 1 or (records and own):
        raise UserError(
            f"{place}: `{escape_controls(records[0])}` holds records, and so may the rest. Save one list of records."
        )
    return lists[records[0]] if records else value


def _is_record(item: Any, is_column: IsColumn) -> bool:
    return isinstance(item, dict) and any(is_column(key) or may_name_people(key) for key in flattened(item))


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


def hub_rows(source: str) -> list[TableRow]:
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
