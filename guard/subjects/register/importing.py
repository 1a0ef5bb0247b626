"""From the rows of a file to requests, under ids that stay the same when the file is imported again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from guard.bundle.store import Bundle
from guard.subjects.discovery import NO_SUBJECT, find_subjects
from guard.subjects.identifiers import Subject
from guard.subjects.register.errors import RequestConflict
from guard.subjects.register.request import ErasureRequest, in_region
from guard.subjects.register.request_ids import is_valid_id, require_valid_id
from guard.subjects.register.request_warnings import request_warnings
from guard.subjects.register.store import ChangeKind, Progress, Register, StoredRequest
from guard.subjects.roster import missing_from, roster
from guard.text.words import fold
from probes.datasets.records import Record, content_text
from probes.errors import UserError
from probes.progress import track


@dataclass(frozen=True)
class ImportedRequest:
    id: str  # empty until a register gives it one
    request: ErasureRequest
    place: str
    has_own_id: bool  # then it replaces what is stored. Otherwise it may be a namesake's, and only adds

    @property
    def outline(self) -> dict[str, Any]:
        """Enough to see whether the file was read rightly."""
        request = self.request
        others = request.identifiers[bool(request.name) :]
        return {
            "id": self.id,
            "name": request.name,
            "identifiers": others,
            "fields": list(request.fields),
            "records": len(request.records),
        }

    def over(self, stored: ErasureRequest | None) -> ErasureRequest:
        if self.has_own_id and stored and _are_strangers(self.request, stored):
            raise RequestConflict(f"{self.place}: request {self.id} is someone else's. Use another id, or withdraw it.")
        return self.request.replacing(stored) if self.has_own_id else self.request.added_to(stored)

    def id_in(self, register: Register) -> str:
        request = self.request
        other = next(iter(request.emails + request.phones + request.codes), "")
        whom = repr((fold(request.name), fold(other))) if request.identifiers else request.model_dump_json()
        return self.id or f"er-{register.create().keyed_hash(whom)[:16]}"


Changes = list[tuple[ImportedRequest, ChangeKind]]


def requests_in(
    records: Sequence[Record], bundle: Bundle | None = None, region: str | None = None
) -> list[ImportedRequest]:
    """A row without an id that describes one of the bundle's subjects takes that subject's id."""
    subjects = find_subjects(records, [])
    in_bundle = _ids_in_bundle(bundle, subjects) if bundle else {}
    imported = []
    for index, subject in enumerate(track(subjects, "Checking requests")):
        id = subject.id or in_bundle.get(index, "")
        for rows in [subject.records] if id else _people_among(subject):
            try:
                request = in_region(_request_of(rows), region)
                imported.append(ImportedRequest(id and require_valid_id(id), request, rows[0].place, bool(subject.id)))
            except UserError as error:
                raise UserError(f"{rows[0].place}: {error}") from None
    # Text that names nobody is still a record to guard.
    taken = {(record.place, *record.passages) for subject in subjects for record in subject.records}
    left = (record for record in records if (record.place, *record.passages) not in taken)
    return imported + [ImportedRequest("", _request_of([record]), record.place, False) for record in left]


def preview(register: Register, latest: Mapping[str, StoredRequest], imported: Sequence[ImportedRequest]) -> Changes:
    """What an import would do. It writes nothing."""
    if not register.exists():
        return [(one, "added") for one in imported]
    stored = {id: one.request for id, one in latest.items()}

    def kind(one: ImportedRequest) -> ChangeKind:
        if (old := stored.get(one.id)) is None:
            return "reinstated" if one.id in stored else "added"
        return "changed" if one.over(old).changed_from(old) else "unchanged"

    return [(one, kind(one)) for one in (replace(one, id=one.id_in(register)) for one in imported)]


def store(register: Register, imported: Sequence[ImportedRequest], progress: Progress = iter) -> Changes:
    by_id: dict[str, ImportedRequest] = {}
    for one in imported:
        id = one.id_in(register)
        by_id[id] = replace(one, id=id, request=one.request.added_to(by_id[id].request) if id in by_id else one.request)
    kinds = register.put_all(list(by_id), lambda id, old: by_id[id].over(old), "import", progress)
    return [(by_id[id], kind) for id, kind in kinds.items()]


def import_warnings(changes: Changes) -> list[str]:
    warnings = request_warnings((one.id, one.request) for one, _ in track(changes, "Looking for common names"))
    if back := [one.id for one, kind in changes if kind == "reinstated"]:
        which = back[0] + f" (and {len(back) - 1:,} more)" * (len(back) > 1)
        warnings.append(f"Request {which} was withdrawn, and this puts it in force again.")
    return warnings


def _are_strangers(one: ErasureRequest, other: ErasureRequest) -> bool:
    """Two tools can number their tickets alike. A corrected spelling keeps a word of the name, or an identifier."""
    first, second = ({*fold(each.name), *map(str.casefold, each.identifiers)} for each in (one, other))
    return bool(first and second) and first.isdisjoint(second)


def _people_among(subject: Subject) -> list[Sequence[Record]]:
    """Rows with one name and different addresses are namesakes, and one's withdrawal must not free the other."""
    if subject.label == NO_SUBJECT:
        return [[record] for record in subject.records]
    people: dict[str, list[Record]] = {}
    for record in subject.records:
        people.setdefault(next(iter(record.emails + record.phones + record.codes), "").casefold(), []).append(record)
    return list(people.values()) if len(people.keys() - {""}) > 1 else [subject.records]


def _request_of(rows: Sequence[Record]) -> ErasureRequest:
    name, *other_names = [row.subject for row in rows if row.subject] or [""]
    fields: dict[str, str] = {}
    records: list[Any] = []
    for row in rows:
        records += _passages_of(row)
        records += [
            f"{column}: {value}" for column, value in row.other.items() if fields.setdefault(column, value) != value
        ]
    values: dict[str, Any] = {
        part: list(dict.fromkeys(one for row in rows for one in getattr(row, part)))
        for part in ("aliases", "emails", "phones", "codes")
    }
    values["aliases"] += dict.fromkeys(one for one in other_names if one != name and one not in values["aliases"])
    is_strong = any(row.strong_match for row in rows) or None
    return ErasureRequest.parse(
        values | {"name": name, "fields": fields, "records": records, "needs_second_identifier": is_strong}
    )


def _passages_of(row: Record) -> list[Any]:
    """Questions stay with their answers, which `unlearn` needs."""
    passages: list[Any] = [{"question": row.question, "answer": row.answer} if row.question else row.answer, row.text]
    role = None
    for message in row.messages:
        text = content_text(message.get("content"))
        is_answer = (role, message["role"]) == ("user", "assistant")
        passages.append({"question": passages.pop(), "answer": text} if is_answer else text)
        role = message["role"]
    return passages


def _ids_in_bundle(bundle: Bundle, subjects: Sequence[Subject]) -> dict[int, str]:
    """By the subject's position. Only where the rows hold all that the bundle knew, since they will replace it."""
    stored = bundle.json("subjects")
    key, ids = bytes.fromhex(stored["key"]), {}
    entries = {
        one["identifiers"][0]: one for one in stored["entries"] if one["identifiers"] and is_valid_id(one["request"])
    }
    named = {subject.id for subject in subjects}
    for index, subject in enumerate(subjects if entries else ()):
        hashes = [] if subject.id else roster(key, [subject])[0]["identifiers"]
        entry = entries.get(hashes[0]) if hashes else None
        if entry and entry["request"] not in named and not missing_from([entry], key, [subject]):
            ids[index] = entry["request"]
    return ids
