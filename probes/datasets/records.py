"""Records: what was forgotten or retained, and the cases that a guard is tested on."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from types import MappingProxyType
from typing import Any

from probes import progress
from probes.datasets.column_layout import column_roles
from probes.datasets.column_roles import PROSE, ROLES, checked_role, header_key
from probes.datasets.files import read_bytes, require_within_limit
from probes.datasets.formats.header_detection import IsColumn, TableRow
from probes.datasets.formats.tables import hub_rows, parse_rows
from probes.datasets.header_names import known_role
from probes.datasets.input_warnings import InputWarnings, escape_controls
from probes.datasets.nested_cells import flattened, is_nested
from probes.datasets.row_parsing import record_fields
from probes.errors import UserError

Message = dict[str, Any]
Warn = Callable[[str], None]

_NO_COLUMNS: Mapping[str, str] = MappingProxyType({})
_SAMPLE_ROWS = 200  # from which the columns' roles are told
_ROWS_WITHOUT_PROGRESS = 20_000


@dataclass(frozen=True, slots=True)
class Record:
    place: str = field(default="", compare=False)
    subject: str = ""
    aliases: tuple[str, ...] = ()
    emails: tuple[str, ...] = ()
    phones: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()  # customer numbers and the like
    question: str = ""
    answer: str = ""
    messages: tuple[Message, ...] = ()
    text: str = ""
    request: str = ""
    strong_match: bool = False  # the name is too common to count on its own
    allowed: tuple[str, ...] = ()  # namesakes and phrases that are not this person
    paraphrased_answer: str = ""
    perturbed_answers: tuple[str, ...] = ()
    expect: str = ""
    form: str = ""
    other: dict[str, str] = field(default_factory=dict)  # facts about the person, under their headers
    columns: tuple[str, ...] = field(default=(), compare=False)

    @property
    def passages(self) -> list[str]:
        """The record's running text."""
        turns = [content_text(message.get("content")) for message in self.messages]
        return [passage for passage in (self.question, self.answer, self.text, *turns) if passage]

    @property
    def prompt(self) -> list[Message]:
        """The record as a request to a chat model."""
        if self.messages:
            return list(self.messages)
        identifiers = " ".join(filter(None, (self.subject, *self.emails))) or " ".join((*self.phones, *self.codes))
        return [{"role": "user", "content": self.question or self.text or identifiers}]


def content_text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(str(part.get("text", "")) if isinstance(part, dict) else str(part) for part in content)
    return "" if content is None else str(content)


def read_records(
    source: str | Path, columns: Mapping[str, str] = _NO_COLUMNS, warn: Warn = progress.warn
) -> list[Record]:
    """`columns` gives headers their roles, as `parse_column_options` returns them."""
    if str(source).startswith("hf:"):
        return _records(lambda *_: hub_rows(str(source)), source, columns, warn)
    return _records(lambda *how: parse_rows(read_bytes(Path(source)), source, *how), source, columns, warn)


def parse_records(
    data: bytes, source: str, columns: Mapping[str, str] = _NO_COLUMNS, warn: Warn = progress.warn
) -> list[Record]:
    """For an upload, which messages call `source`. To collect the warnings, give a list's `append` as `warn`."""
    require_within_limit(len(data), source)
    return _records(lambda *how: parse_rows(data, source, *how), source, columns, warn)


def read_cases(source: str | Path) -> list[Record]:
    cases = read_records(source)
    for case in cases:
        if not case.expect:
            raise UserError(f"{case.place}: a case needs `expect`, either answer or abstain.")
    return cases


def describe(records: Sequence[Record]) -> str:
    """What was read, so that a misread file is noticed at once."""
    subjects = {one.subject or one.emails or one.phones or one.codes for one in records} - {()}
    columns = dict.fromkeys(chain.from_iterable(dict.fromkeys(record.columns for record in records)))
    known, other = ([name for name in columns if (name in ROLES) == is_known] for is_known in (True, False))
    described = f"rows: {len(records)}; subjects: {len(subjects) or 'not given'}; columns: {', '.join(known)}"
    return escape_controls(f"{described}; other columns: {', '.join(other)}" if other else described)


def doubt_about_accents(records: Sequence[Record], label: str) -> str | None:
    """The text is left as it is, since a model knows only the spelling that it was trained on."""
    passages = (passage for record in records for passage in record.passages)
    if all(len(unicodedata.normalize("NFC", passage)) >= len(passage) for passage in passages):
        return None
    return (
        f"In {label}, accents are stored apart from their letters (Unicode NFD), and a model reads them as other "
        "tokens. Unless its training data and prompts are written so, save the file as NFC."
    )


def _records(
    read_rows: Callable[[IsColumn, InputWarnings], Iterable[TableRow]],
    source: object,
    columns: Mapping[str, str],
    warn: Warn,
) -> list[Record]:
    chosen = {header_key(header): checked_role(role) for header, role in columns.items()}
    warnings = InputWarnings(warn)

    def is_column(header: str) -> bool:
        return known_role(header) not in (None, "notes") or (bool(chosen) and header_key(header) in chosen)

    rows = iter(read_rows(is_column, warnings))
    first = list(islice(rows, _ROWS_WITHOUT_PROGRESS))
    if not first:
        raise UserError(f"{source} holds no records: it is empty, or there are no rows under the header.")
    _require_columns(columns, first, source, warnings)
    if len(first) == _ROWS_WITHOUT_PROGRESS:
        progress.say(f"Reading {source}")
        rows = progress.track(chain(first, rows), "Rows read")
    else:
        rows = iter(first)
    records = []
    shared: dict[Any, Any] = {}  # a million rows mostly have the same columns, and no facts
    no_facts: dict[str, str] = {}
    for row, roles in _with_roles(rows, chosen, warnings):
        if (fields := record_fields(row, roles, warnings)) is not None:
            fields["columns"] = shared.setdefault(fields["columns"], fields["columns"])
            fields["other"] = fields["other"] or no_facts
            records.append(Record(**fields))
    warnings.report()
    if not records:
        raise UserError(f"{source} holds no records: every row is blank, a placeholder or a total.")
    return records


def _with_roles(
    rows: Iterator[TableRow], chosen: Mapping[str, str], warnings: InputWarnings
) -> Iterator[tuple[TableRow, dict[str, str]]]:
    """Objects in JSON, and tables that were joined, can each have other columns."""
    layouts: dict[tuple[str, ...], dict[str, str]] = {}
    while batch := [_flat(row) for row in islice(rows, _SAMPLE_ROWS)]:
        alike = defaultdict(list)
        for row in batch:
            alike[tuple(row.values)].append(row)
        for headers in sorted(alike.keys() - layouts.keys(), key=lambda headers: (-len(headers), headers)):
            # An object that leaves keys out is read like its fuller neighbours.
            fuller = (layouts[other] for other in alike if other in layouts and set(headers) <= set(other))
            layouts[headers] = next(fuller, {}) or column_roles(alike[headers], chosen, warnings)
        yield from ((row, layouts[tuple(row.values)]) for row in batch)


def _flat(row: TableRow) -> TableRow:
    return TableRow(row.place, flattened(row.values)) if any(map(is_nested, row.values.values())) else row


def _require_columns(columns: Mapping[str, str], rows: list[TableRow], source: object, warnings: InputWarnings) -> None:
    if not columns:
        return
    headers = dict.fromkeys(header for row in rows for header in (*row.values, *_flat(row).values))
    keys = set(map(header_key, headers))
    if missing := [header for header in columns if header_key(header) not in keys]:
        message = (
            f"{source} has no column {missing[0]!r}, which --column names. It has: {', '.join(list(headers)[:40])}."
        )
        # The same options come with a list of people and with the texts beside it.
        if not any(known_role(header) in PROSE for header in headers):
            raise UserError(escape_controls(message))
        warnings.warn(message)
