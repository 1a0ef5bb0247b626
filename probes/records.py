"""Records: what was forgotten or retained, and the cases that a guard is tested on."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from probes.errors import UserError
from probes.tables import Row, read_rows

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


@dataclass(frozen=True)
class Record:
    place: str = field(default="", compare=False)
    subject: str = ""
    aliases: tuple[str, ...] = ()
    emails: tuple[str, ...] = ()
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
    records = [_record(row) for row in read_rows(source, lambda name: _column(name) is not None)]
    if not records:
        raise UserError(f"{source} holds no records.")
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
    return f"rows: {len(records)}; subjects: {len(subjects) or 'not given'}; columns: {', '.join(columns)}"


def _column(name: str) -> str | None:
    return _COLUMNS.get(re.sub(r"[\W_]", "", name).casefold())


def _record(row: Row) -> Record:
    known: dict[str, Any] = {}
    other: dict[str, str] = {}
    for name, value in row.values.items():
        if value is None or value == "":
            continue
        if (column := _column(name)) is None:
            other[name] = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        elif known.setdefault(column, value) != value:
            raise UserError(f"{row.place}: two columns both mean `{column}`. Rename one.")

    def text(column: str) -> str:
        value = known.get(column, "")
        if isinstance(value, dict | list):
            raise UserError(f"{row.place}: `{column}` must be text, not a {type(value).__name__}.")
        return str(value).strip().encode("utf-8", "replace").decode()

    def choice(column: str, *allowed: str) -> str:
        if (value := text(column).casefold()) not in ("", *allowed):
            raise UserError(f"{row.place}: `{column}` must be {' or '.join(allowed)}.")
        return value

    in_parts = " ".join(map(text, ("first_name", "middle_name", "last_name")))
    # Beside a surname column, `name` is the given name.
    whole = "" if "last_name" in known and "first_name" not in known else text("name")
    names = [
        " ".join(name.split())
        for name in (text("subject"), whole, in_parts if whole else text("name") + " " + in_parts)
    ]
    subject, *more_names = list(dict.fromkeys(filter(None, names))) or [""]
    # "Jane Doe <jane@example.org>", as mail programs copy it.
    addressed = re.fullmatch(r'"?(.+?)"? ?<(\S+@\S+)>', subject)
    record = Record(
        place=row.place,
        subject=addressed[1] if addressed else subject,
        aliases=(*more_names, *_several(known, "aliases", r"[;|\n]", row)),
        emails=(*_several(known, "email", r"[;|,\s]", row), *(addressed.groups()[1:] if addressed else ())),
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


def _several(known: dict[str, Any], column: str, separator: str, row: Row) -> tuple[str, ...]:
    value = known.get(column, [])
    if isinstance(value, str):
        value = _json_cell(value, column, row) if value.startswith("[") else re.split(separator, value)
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise UserError(f"{row.place}: `{column}` must be text or a list of texts.")
    return tuple(item.strip() for item in value if item.strip())


def _messages(value: Any, row: Row) -> tuple[Message, ...]:
    if isinstance(value, str):
        value = _json_cell(value, "messages", row)
    if not isinstance(value, list) or not all(isinstance(item, dict) and "role" in item for item in value):
        raise UserError(f"{row.place}: `messages` must be a list of objects, each with a `role`.")
    return tuple(value)


def _json_cell(cell: str, column: str, row: Row) -> Any:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        raise UserError(f"{row.place}: `{column}` is not valid JSON.") from None
