"""The register: each request as it stands, and every change as an event with a rising number."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from sqlalchemy import Connection, func, insert, select, update

from guard.register import schema
from guard.register.database import Database
from guard.register.encryption import RegisterKey
from guard.register.errors import RegisterMissing, RegisterUnavailable, RequestConflict, UnknownRequest
from guard.register.location import RegisterLocation
from guard.register.opening import OpenRegister, make_register, open_register
from guard.register.ownership import are_strangers, owner_hashes
from guard.register.request import ErasureRequest
from guard.register.request_ids import is_valid_id, require_valid_id

Source = Literal["api", "command", "import", "recovery"]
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
    owner: str | None = None  # then, its `owner_hashes`


class BundleSubjects(Protocol):
    """The people whom the served bundle guards by itself."""

    @property
    def subject_ids(self) -> Collection[str]: ...

    def knows_as_owner(self, request_id: str, request: ErasureRequest) -> bool | None:
        """None if it does not know whose that id is."""

    def require_kept(self, request_id: str, request: ErasureRequest) -> None: ...


class Register:
    """Reading never creates it. Every method blocks, and is safe beside other threads and processes.

    Once it has found a register, it never takes another in its place.
    """

    def __init__(self, location: RegisterLocation) -> None:
        self.location, self.database = location, Database(location)
        self._open: OpenRegister | None = None
        if location.key_file:
            RegisterKey.read(location.key_file)  # a bad one should stop the start, not the first write

    @property
    def identity(self) -> str | None:
        return self._open.identity if self._open else self.location.identity

    def exists(self) -> bool:
        if self._open is None and (found := open_register(self.database)):
            self._require_identity(found.identity)
            self._open = found
        return self._open is not None

    def require_no_loss(self, is_write: bool = False) -> None:
        """It must exist, unless nothing shows that it ever did."""
        if not self.exists() and (sign := self.location.sign_of_loss(is_write)) and not self.exists():
            raise RegisterMissing(sign)

    def create(self, is_afresh: bool = False) -> RegisterKey:
        """Unless it exists. Returns its key. Only `is_afresh` makes one in the place of a lost one."""
        if not self.exists():
            self._open = make_register(self.database, is_afresh)
        assert self._open is not None
        return self._open.key

    def has_its_key_file(self) -> bool:
        """Without it, this process is the last that can read the register."""
        try:
            return self._open is None or RegisterKey.read(self.location.key_path).check == self._open.key.check
        except RegisterUnavailable:
            return False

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
        try:
            with self.database.reading() as connection:
                last, events = self._last_event(connection), schema.events
                time = seen and connection.scalar(select(events.c.time).where(events.c.number == seen.event))
        except RegisterUnavailable:
            if self.database.format_version() in (None, schema.FORMAT_VERSION):
                raise
            open_register(self.database)  # a backup from before an upgrade
            return self.last_event(seen)
        return last if seen is None or time == seen.updated else None

    def put(
        self,
        request_id: str,
        request: ErasureRequest,
        source: Source,
        bundle: BundleSubjects | None = None,
        existing: Literal["replace", "extend", "conflict"] = "replace",
    ) -> ChangeKind:
        """`existing` is what becomes of the same person's request under that id. Repeating it leaves no event."""

        def change(_: str, stored: StoredRequest | None) -> ErasureRequest:
            self.require_own_id(request_id, request, stored, bundle)
            old = stored.request if stored else None
            new = request.added_to(old) if existing == "extend" else request.replacing(old)
            if existing == "conflict" and old and new.changed_from(old):
                raise RequestConflict(f"There is already a request {request_id}. Choose another id.")
            return new

        if not self.exists():  # a conflict with the bundle should make no register
            self.require_own_id(require_valid_id(request_id), request, None, bundle)
        return self.put_all([require_valid_id(request_id)], change, source, bundle=bundle)[request_id]

    def require_own_id(
        self, request_id: str, request: ErasureRequest, stored: StoredRequest | None, bundle: BundleSubjects | None
    ) -> None:
        """Raises `RequestConflict` if the id is, or was, another person's."""
        if stored and stored.request:
            if are_strangers(request, stored.request):
                raise RequestConflict(
                    f"Request {request_id} is someone else's. Use another id. If it is the same person, also give an "
                    "identifier that the request has now, such as the earlier name as an alias."
                )
        elif stored and stored.owner:
            if set(stored.owner.split()).isdisjoint(owner_hashes(self.create(), request_id, request)):
                raise RequestConflict(f"Request {request_id} was someone else's, and is withdrawn. Use another id.")
        elif (is_own := bundle.knows_as_owner(request_id, request) if bundle else None) is False:
            raise RequestConflict(f"The bundle guards someone else under the id {request_id}. Use another id.")
        elif stored and not is_own:
            raise RequestConflict(f"Request {request_id} is withdrawn, and may be someone else's. Use another id.")

    def amend(
        self,
        request_id: str,
        change: Callable[[ErasureRequest], ErasureRequest],
        source: Source,
        bundle: BundleSubjects | None = None,
    ) -> ChangeKind:
        def amended(_: str, stored: StoredRequest | None) -> ErasureRequest:
            if stored is None or stored.request is None:
                raise RequestConflict(f"Request {request_id} is withdrawn.")
            return change(stored.request)

        if not self._has(request_id):
            if bundle and request_id in bundle.subject_ids:
                raise RequestConflict(f"Only the bundle has request {request_id}, as hashes. Import its list first.")
            raise UnknownRequest(request_id)
        return self.put_all([request_id], amended, source, bundle=bundle)[request_id]

    def withdraw(self, request_id: str, source: Source, in_bundle: Collection[str] = ()) -> ChangeKind:
        """Remove what was stored. The row stays, so that it overrides any bundle that has the same id."""
        if request_id not in in_bundle and not self._has(request_id):
            raise UnknownRequest(request_id)
        return self.put_all([request_id], None, source)[request_id]

    def put_all(
        self,
        ids: Sequence[str],
        change: Callable[[str, StoredRequest | None], ErasureRequest] | None,
        source: Source,
        progress: Progress = iter,
        bundle: BundleSubjects | None = None,
        known: Mapping[str, StoredRequest] | None = None,
    ) -> dict[str, ChangeKind]:
        """Change all of them, or none. `change` gets an id and what is stored under it; without it, they are withdrawn.

        `known` has what the register held of them before it was restored from a backup.
        """
        key, kinds, table = self.create(), dict[str, ChangeKind](), schema.requests
        upsert = self.database.upsert(table)
        replaced = {name: upsert.excluded[name] for name in ("event", "updated", "encrypted", "owner")}
        with self.database.writing() as connection:
            number, time = self._last_event(connection, locks=True), schema.timestamp()
            for batch in progress([list(ids[start : start + _BATCH]) for start in range(0, len(ids), _BATCH)]):
                stored = {row.id: row for row in connection.execute(select(table).where(table.c.id.in_(batch)))}
                rows, events = [], []
                for id in batch:
                    old = self._decrypted(stored[id]) if change and id in stored else None
                    new = change(id, old) if change else None
                    parts = new.changed_from(old.request if old else None) if new else []
                    kinds[id] = kind = _kind_of_change(stored.get(id), new, parts)
                    if kind == "unchanged":
                        continue
                    if new and bundle:
                        bundle.require_kept(id, new)
                    number, before = number + 1, known.get(id) if known else None
                    row = {"id": id, "event": number, "received": before.received if before else time, "updated": time}
                    row["encrypted"] = new and key.encrypt(id, new.model_dump_json(exclude_defaults=True))
                    row["owner"] = None if new else before.owner if before else self._owner(stored.get(id))
                    rows.append(row)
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

    def _decrypted(self, row: Any) -> StoredRequest:
        id, event, received, updated, encrypted, owner = row
        content = None if encrypted is None else self.create().decrypt(id, encrypted)
        request = ErasureRequest.model_validate_json(content) if content else None
        return StoredRequest(id, event, received, updated, request, owner)

    def _owner(self, row: Any) -> str | None:
        with suppress(RegisterUnavailable):  # a damaged row can be withdrawn too
            if row is not None and (request := self._decrypted(row).request):
                return " ".join(owner_hashes(self.create(), row.id, request))
        return None

    def _last_event(self, connection: Connection, locks: bool = False) -> int:
        query = select(schema.head.c.identity, schema.head.c.last_event)
        if (head := connection.execute(query.with_for_update() if locks else query).first()) is None:
            raise RegisterUnavailable(f"The register {self.location} was emptied. Restore it.")
        self._require_identity(head.identity)
        return int(head.last_event)

    def _require_identity(self, identity: str) -> None:
        if self.identity not in (None, identity):
            raise RegisterUnavailable(
                f"{self.location} is another register than the one that this server has read. Put that one back, "
                "or restart the server to go on without its requests."
            )


def _kind_of_change(row: Any, new: ErasureRequest | None, parts: list[str]) -> ChangeKind:
    is_withdrawn = row is not None and row.encrypted is None
    if new is None:
        return "unchanged" if is_withdrawn else "withdrawn"
    if row is None:
        return "added"
    return "reinstated" if is_withdrawn else "changed" if parts else "unchanged"
