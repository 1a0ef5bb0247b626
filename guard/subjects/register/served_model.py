"""What the served bundle knows of the register's people: whom it guards by itself, and whom its model unlearned."""

from collections.abc import Set
from dataclasses import dataclass, replace
from functools import cached_property

from guard.bundle.store import Bundle
from guard.subjects.identifiers import Subject
from guard.subjects.register.activity import given_data_after
from guard.subjects.register.errors import RequestConflict
from guard.subjects.register.request import ErasureRequest
from guard.subjects.register.snapshot import subject_for
from guard.subjects.register.store import Register, StoredRequest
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

    def is_fixed_in_bundle(self, request_id: str) -> bool:
        """Bundles before format 3 do not know whom a hit is about, so they cannot drop or spare one subject."""
        return self.bundle.manifest.format_version < 3 and request_id in self.subject_ids

    def doubt_about(self, stored: StoredRequest) -> str | None:
        is_relaxed = stored.request is None or stored.request.allowed or stored.request.needs_second_identifier
        if is_relaxed and self.is_fixed_in_bundle(stored.id):
            return "This bundle is from an earlier release, and goes on refusing its own subject. Fit it again."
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
