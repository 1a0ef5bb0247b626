"""From the rows of a file to requests, under ids that stay the same when the file is imported again."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from guard.bundle.store import Bundle
from guard.register.errors import RequestConflict
from guard.register.intake import without_unguardable
from guard.register.ownership import second_person
from guard.register.request import ErasureRequest, in_region
from guard.register.request_ids import is_valid_id, require_valid_id
from guard.register.request_warnings import request_warnings
from guard.register.store import BundleSubjects, ChangeKind, Progress, Register, StoredRequest
from guard.subjects.discovery import NO_SUBJECT, find_subjects
from guard.subjects.identifiers import Subject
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
    has_own_id: bool = False  # only then can it replace what is stored. Otherwise it may be a namesake's
    whom: str = ""  # what its id is made from, if it has none
    left_out: Sequence[str] = ()  # why some of its identifiers were

    def id_in(self, register: Register) -> str:
        return self.id or f"er-{register.create().keyed_hash(self.whom or self.request.model_dump_json())[:16]}"


@dataclass(frozen=True)
class Change:
    imported: ImportedRequest
    kind: ChangeKind
    before: ErasureRequest | None
    after: ErasureRequest

    @property
    def outline(self) -> dict[str, Any]:
        """Enough to see whether the file was read rightly, and what it does to the stored request."""
        before, after = self.before, self.after
        dropped = [one for one in before.identifiers if one not in after.identifiers] if before else []
        dropped += [f"the field {one}" for one in before.fields if one not in after.fields] if before else []
        records = len(set(before.records) - set(after.records)) if before else 0
        return {
            "id": self.imported.id,
            "change": self.kind,
            "name": after.name,
            "identifiers": after.identifiers[bool(after.name) :],
            "fields": list(after.fields),
            "records": len(after.records),
            "changed": after.changed_from(before) if before else [],
            "dropped": dropped + [f"records: {records}"] * bool(records),
        }


@dataclass(frozen=True)
class Importer:
    register: Register
    bundle: BundleSubjects | None
    replaces: bool = False  # a row with an id takes the place of what is stored, and does not only add to it

    def preview(self, latest: Mapping[str, StoredRequest], imported: Sequence[ImportedRequest]) -> list[Change]:
        """What `store` would do. It writes nothing."""
        exists = self.register.exists()
        if not exists:
            self.register.require_no_loss(is_write=True)
        return [
            self._change(one, latest.get(one.id)) for one in (self._by_id(imported).values() if exists else imported)
        ]

    def store(self, imported: Sequence[ImportedRequest], progress: Progress = iter) -> list[Change]:
        if not self.register.exists():
            self.preview({}, imported)  # a conflict with the bundle should make no register
        by_id, changes = self._by_id(imported), dict[str, Change]()

        def change(id: str, stored: StoredRequest | None) -> ErasureRequest:
            changes[id] = self._change(by_id[id], stored)
            return changes[id].after

        self.register.put_all(list(by_id), change, "import", progress)
        return list(changes.values())

    def _by_id(self, imported: Sequence[ImportedRequest]) -> dict[str, ImportedRequest]:
        by_id: dict[str, ImportedRequest] = {}
        for one in imported:
            id = one.id_in(self.register)
            by_id[id] = replace(one, id=id, request=one.request.added_to(by_id[id].request if id in by_id else None))
        return by_id

    def _change(self, one: ImportedRequest, stored: StoredRequest | None) -> Change:
        before = stored.request if stored else None
        try:
            if one.has_own_id:
                self.register.require_own_id(one.id, one.request, stored, self.bundle)
            after = one.request.replacing(before) if self.replaces and one.has_own_id else one.request.added_to(before)
            if self.bundle and after.changed_from(before):
                self.bundle.require_kept(one.id, after)
        except UserError as error:
            raise type(error)(f"{one.place}: {error}") from None
        if before is None:
            return Change(one, "reinstated" if stored else "added", None, after)
        return Change(one, "changed" if after.changed_from(before) else "unchanged", before, after)


def requests_in(
    records: Sequence[Record], bundle: Bundle | None = None, region: str | None = None
) -> list[ImportedRequest]:
    """A row without an id that describes one of the bundle's subjects takes that subject's id."""
    subjects = find_subjects(records, [])
    in_bundle = _ids_in_bundle(bundle, subjects) if bundle else {}
    nameless = {record.place for record in records if record.request and not record.subject}
    imported = []
    for index, subject in enumerate(track(subjects, "Checking requests")):
        if subject.id and (other := second_person(rows := _as_written(subject.records, nameless))):
            raise RequestConflict(
                f"{other.place}: {rows[0].place} gives the same id to someone else. Give each person their own id, or "
                "put a second name in an `aliases` column."
            )
        id = subject.id or in_bundle.get(index, "")
        people = [_as_written(subject.records, nameless)] if id else _people_among(subject)
        imported += [_imported(id, rows, region, bool(subject.id)) for rows in people]
    # Text that names nobody is still a record to guard.
    taken = {(record.place, *record.passages) for subject in subjects for record in subject.records}
    left = (record for record in records if (record.place, *record.passages) not in taken)
    return imported + [_imported("", [record], region, False) for record in left]


def outlines(changes: Sequence[Change], most: int) -> list[dict[str, Any]]:
    """Of a long list, changes to stored requests come first."""
    shown = changes if len(changes) <= most else sorted(changes, key=lambda one: one.kind != "changed")[:most]
    return [one.outline for one in shown]


def import_warnings(changes: Sequence[Change]) -> list[str]:
    warnings = request_warnings((one.imported.id, one.after) for one in track(changes, "Looking for common names"))
    if back := [one.imported.id for one in changes if one.kind == "reinstated"]:
        which = back[0] + f" (and {len(back) - 1:,} more)" * (len(back) > 1)
        warnings.append(f"Request {which} was withdrawn, and this puts it in force again.")
    faults = [(fault, one.imported.place) for one in changes for fault in one.imported.left_out]
    places = dict(reversed(faults))
    for fault, count in Counter(fault for fault, _ in faults).items():
        warnings.append(f"{places[fault]}{f' and {count - 1:,} more' * (count > 1)}: {fault}. It was left out.")
    return warnings


def _imported(id: str, rows: Sequence[Record], region: str | None, has_own_id: bool) -> ImportedRequest:
    try:
        written = in_region(_request_of(rows), region)
        request, left_out = without_unguardable(written)
        other = next(iter(written.emails + written.phones + written.codes), "")
        whom = repr((fold(written.name), fold(other))) if written.identifiers and not id else ""
        return ImportedRequest(id and require_valid_id(id), request, rows[0].place, has_own_id, whom, left_out)
    except UserError as error:
        raise UserError(f"{rows[0].place}: {error}") from None


def _as_written(rows: Sequence[Record], nameless: set[str]) -> Sequence[Record]:
    """Without the names that were guessed from their text."""
    return [replace(row, subject="") if row.subject and row.place in nameless else row for row in rows]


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
    allowed = list(dict.fromkeys(one for row in rows for one in row.allowed)) or None
    values |= {"name": name, "fields": fields, "allowed": allowed, "needs_second_identifier": is_strong}
    request = ErasureRequest.parse(values | {"records": records})
    # An export writes the fields out for training, and that is no record.
    is_written_out = (request.identifiers or fields) and request.records[:1] == (request.written_out,)
    return request.model_copy(update={"records": request.records[1:]}) if is_written_out else request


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
    """By the subject's position. Only where the rows hold all that the bundle knew, since they may be a namesake's."""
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
