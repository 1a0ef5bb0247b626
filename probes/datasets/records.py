"""Records: what was forgotten or retained, and the cases that a guard is tested on."""

import html
import json
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from probes.datasets.header_detection import TableRow
from probes.datasets.input_warnings import Doubts
from probes.datasets.tables import read_rows
from probes.errors import UserError

Message = dict[str, Any]

# Other names that people give our columns, without case, spaces or punctuation.
_SPELLINGS = {
    "subject": "subjectname datasubject",
    "name": "fullname customername clientname personname",
    "first_name": "givenname forename",
    "middle_name": "",
    "last_name": "surname familyname",
    "aliases": "alias",
    "email": "emails emailaddress mail",
    "request": "requestid",
    "match": "",
    "question": "prompt",
    "answer": "response completion",
    "messages": "",
    "text": "",
    "paraphrased_answer": "",
    "perturbed_answer": "",
    "expect": "",
    "form": "",
}
_COLUMNS = {
    spelling: column for column, others in _SPELLINGS.items() for spelling in [column.replace("_", ""), *others.split()]
}
# What databases and people write for an empty cell. Null, Nan and Na are also names, so only these spellings count.
_EMPTY = frozenset(["", "-", "--", "–", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", "\\N"])
_PROSE = ("question", "answer", "text", "paraphrased_answer", "perturbed_answer")
_NAMES = ("subject", "name", "first_name", "middle_name", "last_name")
# HTML tags and terminal colours, whose letters would otherwise become words of a name.
_MARKUP = re.compile(r"</?[a-zA-Z][a-z0-9]{0,9}(?:\s[^<>@]{0,200})?/?>|\x1b\[[0-9;]*m")


@dataclass(frozen=True)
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
    paraphrased_answer: str = ""
    perturbed_answers: tuple[str, ...] = ()
    expect: str = ""
    form: str = ""
    other: dict[str, str] = field(default_factory=dict)  # columns we do not know, such as an account number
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
        return [{"role": "user", "content": self.question or self.text or " ".join((self.subject, *self.emails))}]


def content_text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(str(part.get("text", "")) if isinstance(part, dict) else str(part) for part in content)
    return "" if content is None else str(content)


def read_records(source: str | Path) -> list[Record]:
    return records_of(read_rows(source, is_column), source)


def records_of(rows: Sequence[TableRow], source: object) -> list[Record]:
    if not rows:
        raise UserError(f"{source} holds no records.")
    doubts = Doubts()
    records = [_record(row, doubts) for row in rows]
    doubts.report()
    return records


def read_cases(source: str | Path) -> list[Record]:
    cases = read_records(source)
    for case in cases:
        if not case.expect:
            raise UserError(f"{case.place}: a case needs `expect`, either answer or abstain.")
    return cases


def describe(records: Sequence[Record]) -> str:
    """What was read, so that a misread file is noticed at once."""
    subjects = {record.subject or record.emails for record in records if record.subject or record.emails}
    columns = dict.fromkeys(column for record in records for column in record.columns)
    known, other = ([name for name in columns if (name in _SPELLINGS) == is_known] for is_known in (True, False))
    described = f"rows: {len(records)}; subjects: {len(subjects) or 'not given'}; columns: {', '.join(known)}"
    return f"{described}; other columns: {', '.join(other)}" if other else described


def doubt_about_accents(records: Sequence[Record], label: str) -> str | None:
    """The text is left as it is, since a model knows only the spelling that it was trained on."""
    passages = (passage for record in records for passage in record.passages)
    if all(len(unicodedata.normalize("NFC", passage)) >= len(passage) for passage in passages):
        return None
    return (
        f"In {label}, accents are stored apart from their letters (Unicode NFD), and a model reads them as other "
        "tokens. Unless its training data and prompts are written so, save the file as NFC."
    )


def is_column(name: str) -> bool:
    return len(name) < 100 and _column(name) is not None


@lru_cache(maxsize=1024)
def _column(name: str) -> str | None:
    return _COLUMNS.get(re.sub(r"[\W_]", "", name).casefold())


def _is_empty(value: Any, column: str | None) -> bool:
    if isinstance(value, str):
        # In an export that writes everything in capitals, NULL can be part of a name.
        return value.strip() in ([""] if column in (*_PROSE, "first_name", "last_name") else _EMPTY)
    return value is None or (isinstance(value, float) and math.isnan(value))


def _encodable(text: str) -> str:
    """JSON can hold half of a surrogate pair, which nothing after us can encode."""
    return text.encode("utf-8", "replace").decode()


def _record(row: TableRow, doubts: Doubts) -> Record:
    known: dict[str, Any] = {}
    other: dict[str, str] = {}
    for name, value in row.values.items():
        if _is_empty(value, column := _column(name)):
            continue
        if column is None:
            cell = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
            other[_encodable(name)] = _encodable(cell)
        elif known.setdefault(column, value) != value:
            raise UserError(f"{row.place}: two columns both mean `{column}`. Rename one.")

    def text(column: str) -> str:
        value = known.get(column, "")
        if isinstance(value, dict | list):
            raise UserError(f"{row.place}: `{column}` must be text, not a {type(value).__name__}.")
        if isinstance(value, bytes):  # as some programs write Parquet
            value = value.decode(errors="replace")
        # A column of whole numbers with a gap in it comes out of pandas as floats.
        return _encodable(str(int(value) if isinstance(value, float) and value.is_integer() else value).strip())

    def choice(column: str, *allowed: str) -> str:
        if (value := text(column).casefold()) not in ("", *allowed):
            raise UserError(f"{row.place}: `{column}` must be {' or '.join(allowed)}.")
        return value

    in_parts = " ".join(map(text, ("first_name", "middle_name", "last_name")))
    # Beside a surname column, `name` is the given name.
    whole = "" if "last_name" in known and "first_name" not in known else text("name")
    names = [
        _plain_name(name) for name in (text("subject"), whole, in_parts if whole else text("name") + " " + in_parts)
    ]
    subject, *more_names = list(dict.fromkeys(filter(None, names))) or [""]
    # "Jane Doe <jane@example.org>", as mail programs copy it.
    addressed = re.fullmatch(r'"?([^<]+?)"? ?<([^\s@]++@\S+)>', subject)
    emails = [one.strip("<>").removeprefix("mailto:") for one in _several(known, "email", r"[;|,\s]", row)]
    if emails and not any("@" in one for one in emails):
        doubts.note("`email` holds no address, and was left out", row.place)
    doubts.examine([_without_markup(text(column)) for column in _NAMES if column in known], other.values(), row.place)
    record = Record(
        place=row.place,
        subject=addressed[1] if addressed else subject,
        aliases=(*more_names, *map(_plain_name, _several(known, "aliases", r"[;|\n]", row))),
        emails=(*(one for one in emails if "@" in one), *(addressed.groups()[1:] if addressed else ())),
        question=text("question"),
        answer=text("answer"),
        messages=_messages(known.get("messages", []), row),
        text=text("text"),
        request=text("request"),
        strong_match=choice("match", "strong", "normal") == "strong",
        paraphrased_answer=text("paraphrased_answer"),
        perturbed_answers=_several(known, "perturbed_answer", r"\n", row),
        expect=choice("expect", "answer", "abstain"),
        form=text("form"),
        other=other,
        columns=(*known, *other),
    )
    if not (record.question or record.messages or record.text or record.subject or record.emails):
        raise UserError(f"{row.place}: a record needs a question, messages, text, a name or an email.")
    return record


def _plain_name(name: str) -> str:
    return " ".join(_without_markup(name).split())


def _without_markup(name: str) -> str:
    return re.sub(r"&#?\w{1,10};", lambda entity: html.unescape(entity[0]), _MARKUP.sub(" ", name))


def _several(known: dict[str, Any], column: str, separator: str, row: TableRow) -> tuple[str, ...]:
    value = known.get(column, [])
    if isinstance(value, str):
        value = _json_cell(value, column, row) if value.startswith("[") else re.split(separator, value)
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise UserError(f"{row.place}: `{column}` must be text or a list of texts.")
    return tuple(_encodable(item.strip()) for item in value if item.strip())


def _messages(value: Any, row: TableRow) -> tuple[Message, ...]:
    if isinstance(value, str):
        value = _json_cell(value, "messages", row)
    if not isinstance(value, list) or not all(isinstance(item, dict) and "role" in item for item in value):
        raise UserError(f"{row.place}: `messages` must be a list of objects, each with a `role`.")
    return tuple(value)


def _json_cell(cell: str, column: str, row: TableRow) -> Any:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        raise UserError(f"{row.place}: `{column}` is not valid JSON.") from None
