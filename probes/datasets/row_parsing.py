"""From a row, and the roles of its columns, to the fields of a record."""

import re
from collections.abc import Mapping
from typing import Any

from probes.datasets import cells
from probes.datasets.formats.header_detection import TableRow
from probes.datasets.input_warnings import InputWarnings, refuse_garbled
from probes.datasets.row_cells import RowCells
from probes.datasets.row_identifiers import identifiers_of, names_of

_ADDRESSED = re.compile(r'"?([^<]+?)"? ?<([^\s@]++@\S+)>')  # "Jane Doe <jane@example.org>", as mail programs copy it
_CHOICES: dict[str, dict[str, Any]] = {
    "match": {"strong": True, "normal": False},
    "expect": {"answer": "answer", "abstain": "abstain"},
    "needs_second_identifier": dict.fromkeys(["yes", "y", "true", "1", "x"], True)
    | dict.fromkeys(["no", "n", "false", "0"], False),
}


def record_fields(written: TableRow, roles: Mapping[str, str], warnings: InputWarnings) -> dict[str, Any] | None:
    """None for a row that is nobody's: a footer, a placeholder, or a number beside blanks."""
    row = RowCells(written, roles, warnings)
    known = row.known
    if known.keys().isdisjoint(("email", "question", "messages")) and _is_footer(written, roles):
        warnings.note("a total or a footer was left out", row.place)
        return None
    subject, *aliases = names_of(row)
    identifiers = identifiers_of(row)
    if "<" in subject and (addressed := _ADDRESSED.fullmatch(subject)):
        subject, identifiers["emails"] = addressed[1], (*identifiers["emails"], addressed[2])
    fields: dict[str, Any] = {"place": row.place, "subject": subject, "aliases": tuple(aliases), **identifiers}
    for role in known.keys() & {"question", "answer", "paraphrased_answer"}:
        fields[role] = row.text(role)
    for role in known.keys() & {"request", "form"}:
        fields[role] = cells.without_controls(row.text(role))
    if "text" in known:
        fields["text"] = "\n".join(row.checked_text("text", value) for value in known["text"])
    if "messages" in known:
        fields["messages"] = _messages(row)
    if "perturbed_answer" in known:
        fields["perturbed_answers"] = tuple(filter(None, row.items("perturbed_answer", r"\n")))
    if "allowed_phrases" in known:
        fields["allowed"] = tuple(filter(None, row.items("allowed_phrases", r"[;|\n]")))
    if "request_fields" in known:
        row.other |= _request_fields(row)
    if not known.keys().isdisjoint(_CHOICES):
        fields["strong_match"] = any([_choice(row, "match"), _choice(row, "needs_second_identifier")])
        fields["expect"] = _choice(row, "expect") or ""
    if warnings.is_windows_1252:
        texts = (subject, *aliases, *(fields.get(role, "") for role in ("question", "answer", "text")))
        refuse_garbled(texts, row.place)
    if subject or any(identifiers.values()) or any(map(fields.get, ("question", "messages", "text"))):
        return fields | {"other": row.other, "columns": (*known, *row.other)}
    filled = [*row.other.values(), *(one for role in known.keys() - {"request"} for one in known[role])]
    if not row.had_placeholder and (len(filled) > 1 or not all(re.fullmatch(r"#?\d+\.?", str(one)) for one in filled)):
        raise row.error("a record needs a question, messages, text, a name, an email, a phone or a code.")
    warnings.note("a row that names nobody was left out", row.place)
    return None


def _is_footer(row: TableRow, roles: Mapping[str, str]) -> bool:
    filled = ((header, cell) for header, cell in row.values.items() if cell and isinstance(cell, str))
    header, first = next(filled, ("", ""))
    if roles.get(header) == "text" or not cells.is_footer(first):
        return False
    return not any(re.search(r"[^\W\d]{4}", cell) for _, cell in filled)


def _choice(row: RowCells, role: str) -> Any:
    if (value := row.text(role).casefold()) and value not in _CHOICES[role]:
        allowed = "yes or no" if role == "needs_second_identifier" else " or ".join(_CHOICES[role])
        raise row.error(f"`{role}` must be {allowed}.")
    return _CHOICES[role].get(value)


def _messages(row: RowCells) -> tuple[dict[str, Any], ...]:
    value = row.known["messages"][0]
    if isinstance(value, str) and isinstance(value := cells.literal(value.strip()), str):
        raise row.error("`messages` is not valid JSON.")
    if not isinstance(value, list) or not all(isinstance(item, dict) and "role" in item for item in value):
        raise row.error("`messages` must be a list of objects, each with a `role`.")
    return tuple(value)


def _request_fields(row: RowCells) -> dict[str, str]:
    value = row.known["request_fields"][0]
    if not isinstance(value := cells.literal(value) if isinstance(value, str) else value, dict):
        raise row.error("`request_fields` must be a JSON object.")
    return {cells.as_text(name): cells.as_text(one) for name, one in value.items() if not cells.is_missing(one)}
