"""What the served bundle knows of the register's people: whom it guards by itself, and whom its model unlearned."""

from collections.abc import Set
from dataclasses import dataclass, replace
from functools import cached_property

from guard.bundle.store import Bundle
from guard.register.activity import given_data_after
from guard.register.errors import RequestConflict
from guard.register.request import ErasureRequest
from guard.register.snapshot import subject_for
from guard.register.store import Register, StoredRequest
from guard.subjects.identifiers import Subject
from guard.subjects.roster import Entry, missing_from


@dataclass(frozen=True)
class ServedModel:
    """Weights do not say whom they unlearned, so the `--forget` list of their bundle stands for that."""

    bundle: Bundle

    @property
    def fingerprint(self) -> str:
        return "+".join(part[:12] for part in self.bundle.manifest.settings.unlearned.fingerprint)

    @property
    def location(self) -> str:
        return self.bundle.manifest.settings.unlearned.locations[0]

    @property
    def subject_ids(self) -> Set[str]:
        """The bundle's own, in its order."""
        return self._roster.own.keys()

    def placed(self, subject: Subject) -> Subject:
        """A request adds to the bundle's subject of the same id, whose identifiers and records it may not have."""
        return replace(subject, extends=True) if self._is_extended(subject.id) else subject

    def knows_as_owner(self, request_id: str, request: ErasureRequest) -> bool | None:
        hashes = self._roster.own.get(request_id) or self._roster.registered.get(request_id)
        if not (hashes and request.identifiers):
            return None
        return len(self._lacking(request_id, request, hashes)) < len(hashes)

    def require_kept(self, request_id: str, request: ErasureRequest) -> None:
        """The bundle's hashes are not told apart, so to leave the name out it must leave them all out."""
        if request.needs_second_identifier and self._only_in_bundle(request_id, request):
            raise RequestConflict(
                f"The bundle has identifiers of request {request_id} that the register lacks, and they would no "
                "longer be guarded. Import the bundle's list first."
            )

    def doubt_about(self, stored: StoredRequest) -> str | None:
        if stored.request is None and "list" in self.bundle.manifest.files and stored.id in self.subject_ids:
            return "This bundle does not know whose its records are, and goes on refusing them. Fit it again."
        if stored.request and self._only_in_bundle(stored.id, stored.request):
            return "The bundle has further identifiers of this person, and goes on refusing them until it is refitted."
        return None

    def unlearned_ids(self, register: Register) -> Set[str]:
        changed = given_data_after(register, self.bundle.manifest.created) if self.subject_ids else frozenset()
        return self.unlearned_besides(changed)

    def unlearned_besides(self, changed: Set[str]) -> Set[str]:
        settings = self.bundle.manifest.settings
        if settings.base.fingerprint == settings.unlearned.fingerprint:
            return frozenset()
        return self.subject_ids - changed if changed else self.subject_ids

    def _is_extended(self, request_id: str) -> bool:
        return request_id in self._roster.own and request_id not in self._roster.registered

    def _only_in_bundle(self, request_id: str, request: ErasureRequest) -> bool:
        is_extended = self._is_extended(request_id)
        return is_extended and bool(self._lacking(request_id, request, self._roster.own[request_id]))

    def _lacking(self, request_id: str, request: ErasureRequest, hashes: tuple[int, ...]) -> list[Entry]:
        with_name = request.model_copy(update={"needs_second_identifier": False})
        each = [Entry(request=request_id, identifiers=[one]) for one in hashes]
        return missing_from(each, self._roster.key, [subject_for(request_id, with_name)])

    @cached_property
    def _roster(self) -> "_Roster":
        """Read only when needed, since there can be a million subjects."""
        stored = self.bundle.json("subjects")
        own, hashed = (
            {one["request"]: tuple(one["identifiers"]) for one in stored.get(part, ()) if one["request"]}
            for part in ("entries", "registered_entries")
        )
        return _Roster(bytes.fromhex(stored["key"]), own, dict.fromkeys(stored.get("registered", ()), ()) | hashed)


@dataclass(frozen=True)
class _Roster:
    """The hashes of each subject's identifiers, by id."""

    key: bytes
    own: dict[str, tuple[int, ...]]  # from --forget
    registered: dict[str, tuple[int, ...]]  # fitted from the register alone, whose requests replace them
