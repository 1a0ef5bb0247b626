"""The register: each request as it stands, and every change as an event with a rising number."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, func, insert, select, update

from guard.subjects.register import schema
from guard.subjects.register.database import Database
from guard.subjects.register.encryption import RegisterKey
from guard.subjects.register.errors import RegisterUnavailable, RequestConflict, UnknownRequest
from guard.subjects.register.location import RegisterLocation
from guard.subjects.register.request import ErasureRequest
from guard.subjects.register.request_ids import is_valid_id, require_valid_id

Source = Literal["api", "command", "import"]
ChangeKind = Literal["added", "changed", "reinstated", "withdrawn", "unchanged"]
Progress = Callable[[Sequence[list[str]]], Iterable[list[str]]]
_BATCH = 2000


@dataclass(frozen=True, slots=True)
class StoredRequest:
    id: str
    event: int  # its latest
    received: str
    updated: str
    request: ErasureRequest | None  # None once it is withdrawn


class Register:
    """Reading never creates it. Every method blocks, and is safe beside other threads and processes."""

    def __init__(self, location: RegisterLocation) -> None:
        self.location, self.database = location, Database(location)
        self._key: RegisterKey | None = None
        if location.key_file:
            RegisterKey.read(location.key_file)  # a bad one should stop the start, not the first write

    def exists(self) -> bool:
        if self._key is None and (version := self.database.format_version()):
            if version != schema.FORMAT_VERSION:
                return self._migrate()
            with self.database.reading() as connection:
                self._key = self._checked_key(connection)
        return self._key is not None

    def create(self) -> RegisterKey:
        """Unless it exists. Returns its key."""
        if not self.exists():
            self._migrate()
        assert self._key is not None
        return self._key

    def get(self, request_id: str) -> StoredRequest | None:
        if not self.exists():
            return None
        with self.database.reading() as connection:
            row = connection.execute(select(schema.requests).where(schema.requests.c.id == request_id)).first()
        return None if row is None else self._decrypted(row)

    def require(self, request_id: str, in_bundle: Collection[str] = ()) -> StoredRequest | None:
        """None for a subject that only the bundle has."""
        stored = self.get(request_id) if is_valid_id(request_id) or request_id in in_bundle else None
        if stored is None and request_id not in in_bundle:
            raise UnknownRequest(request_id)
        return stored

    def changed_after(self, event: int, limit: int = _BATCH) -> list[StoredRequest]:
        """The requests whose latest event is later, oldest first."""
        if not self.exists():
            return []
        number = schema.requests.c.event
        with self.database.reading() as connection:
            rows = connection.execute(select(schema.requests).where(number > event).order_by(number).limit(limit)).all()
        return [self._decrypted(row) for row in rows]

    def latest(self) -> dict[str, StoredRequest]:
        """Every request, in the order of their latest events."""
        found, event = dict[str, StoredRequest](), 0
        while batch := self.changed_after(event):
            for stored in batch:
                found.pop(stored.id, None)
                found[stored.id] = stored
            event = batch[-1].event
        return found

    def last_event(self, seen: StoredRequest | None = None) -> int | None:
        """None if the register lacks the event that `seen` came from, as after a restore from a backup."""
        if not self.exists():
            return 0
        with self.database.reading() as connection:
            last = connection.execute(select(schema.head.c.last_event)).scalar_one()
            time = seen and connection.scalar(select(schema.events.c.time).where(schema.events.c.number == seen.event))
        return last if seen is None or time == seen.updated else None

    def put(self, request_id: str, request: ErasureRequest, source: Source) -> ChangeKind:
        """Repeating it leaves no event."""
        return self.put_all([require_valid_id(request_id)], lambda _, old: request.replacing(old), source)[request_id]

    def add(self, request_id: str, request: ErasureRequest, source: Source) -> ChangeKind:
        """As `put`, but a mistyped id cannot replace someone else."""

        def added(_: str, old: ErasureRequest | None) -> ErasureRequest:
            if old and request.replacing(old).changed_from(old):
                raise RequestConflict(f"There is already a request {request_id}. Choose another id.")
            return request.replacing(old)

        return self.put_all([require_valid_id(request_id)], added, source)[request_id]

    def amend(
        self,
        request_id: str,
        change: Callable[[ErasureRequest], ErasureRequest],
        source: Source,
        in_bundle: Collection[str] = (),
    ) -> ChangeKind:
        def amended(_: str, old: ErasureRequest | None) -> ErasureRequest:
            if old is None:
                raise RequestConflict(f"Request {request_id} is withdrawn.")
            return change(old)

        if not self._has(request_id):
            if request_id in in_bundle:
                raise RequestConflict(f"Only the bundle has request {request_id}, as hashes. Import its list first.")
            raise UnknownRequest(request_id)
        return self.put_all([request_id], amended, source)[request_id]

    def withdraw(self, request_id: str, source: Source, in_bundle: Collection[str] = ()) -> ChangeKind:
        """Remove what was stored. The row stays, so that it overrides any bundle that has the same id."""
        if request_id not in in_bundle and not self._has(request_id):
            raise UnknownRequest(request_id)
        return self.put_all([request_id], None, source)[request_id]

    def put_all(
        self,
        ids: Sequence[str],
        change: Callable[[str, ErasureRequest | None], ErasureRequest] | None,
        source: Source,
        progress: Progress = iter,
    ) -> dict[str, ChangeKind]:
        """Change all of them, or none. `change` gets an id and what is stored under it.

        Without `change` it withdraws, and decrypts nothing, so that a damaged row can be withdrawn.
        """
        key, kinds, table = self.create(), dict[str, ChangeKind](), schema.requests
        upsert = self.database.upsert(table)
        replaced = {name: upsert.excluded[name] for name in ("event", "updated", "encrypted")}
        with self.database.writing() as connection:
            check, number = connection.execute(select(schema.head).with_for_update()).one()
            self._require_match(key, check)
            time = schema.timestamp()
            for batch in progress([list(ids[start : start + _BATCH]) for start in range(0, len(ids), _BATCH)]):
                stored = {row.id: row for row in connection.execute(select(table).where(table.c.id.in_(batch)))}
                rows, events = [], []
                for id in batch:
                    old = self._decrypted(stored[id]).request if change and id in stored else None
                    new = change(id, old) if change else None
                    parts = new.changed_from(old) if new else []
                    kinds[id] = kind = _kind_of_change(stored.get(id), new, parts)
                    if kind == "unchanged":
                        continue
                    number += 1
                    encrypted = new and key.encrypt(id, new.model_dump_json(exclude_defaults=True))
                    rows.append({"id": id, "event": number, "received": time, "updated": time, "encrypted": encrypted})
                    events.append({"number": number, "request": id, "kind": kind, "parts": parts})
                if rows:
                    connection.execute(upsert.on_conflict_do_update(index_elements=["id"], set_=replaced), rows)
                    connection.execute(insert(schema.events).values(time=time, source=source), events)
            connection.execute(update(schema.head).values(last_event=number))
        return kinds

    def close(self) -> None:
        self.database.close()

    def _has(self, request_id: str) -> bool:
        if not (request_id.isprintable() and self.exists()):
            return False
        with self.database.reading() as connection:
            return bool(connection.scalar(select(func.count()).where(schema.requests.c.id == request_id)))

    def _decrypted(self, row: Sequence[Any]) -> StoredRequest:
        id, event, received, updated, encrypted = row
        content = None if encrypted is None else self.create().decrypt(id, encrypted)
        return StoredRequest(
            id, event, received, updated, ErasureRequest.model_validate_json(content) if content else None
        )

    def _migrate(self) -> bool:
        with self.database.migrating() as connection:
            if connection.scalar(select(schema.head.c.key_check)) is None:
                # The key is on disk before anything that needs it, and the lock keeps a second writer from making one.
                if not self.location.key_path.exists():
                    RegisterKey.generate(self.location.key_path)
                check = RegisterKey.read(self.location.key_path).check
                connection.execute(insert(schema.head).values(key_check=check, last_event=0))
            key = self._checked_key(connection)
        self._key = key
        return True

    def _checked_key(self, connection: Connection) -> RegisterKey:
        key = RegisterKey.read(self.location.key_path)
        self._require_match(key, connection.scalar(select(schema.head.c.key_check)))
        return key

    def _require_match(self, key: RegisterKey, check: str | None) -> None:
        if key.check != check:
            raise RegisterUnavailable(f"{self.location.key_path} is not the key of the register {self.location}.")


def _kind_of_change(row: Any, new: ErasureRequest | None, parts: list[str]) -> ChangeKind:
    is_withdrawn = row is not None and row.encrypted is None
    if new is None:
        return "unchanged" if is_withdrawn else "withdrawn"
    if row is None:
        return "added"
    return "reinstated" if is_withdrawn else "changed" if parts else "unchanged"
