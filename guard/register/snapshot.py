"""A register's requests as subjects, and putting them in force in a loaded bundle."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from guard.register.errors import RegisterMissing
from guard.register.location import RegisterLocation
from guard.register.request import ErasureRequest
from guard.subjects.discovery import subject_of
from guard.subjects.identifiers import Subject
from probes.datasets.records import Record
from probes.progress import track, warn

if TYPE_CHECKING:
    from guard.loaded import LoadedBundle


@dataclass(frozen=True)
class RegisterSnapshot:
    subjects: tuple[Subject, ...] = ()
    withdrawn: frozenset[str] = frozenset()

    def applied_to(self, loaded: LoadedBundle) -> LoadedBundle:
        if not (self.subjects or self.withdrawn):
            return loaded
        from guard.register.served_model import ServedModel

        return loaded.with_subjects(list(map(ServedModel(loaded.bundle).placed, self.subjects)), self.withdrawn)


def read_register(
    bundle: str | Path, register: str | Path | None = None, key_file: Path | None = None, enforces: bool = True
) -> RegisterSnapshot:
    """It creates nothing, and raises where a register seems to be lost.

    For a caller that `enforces` nothing, another bundle's register in the same folder is only a warning.
    """
    location = RegisterLocation.of(bundle, register, key_file)
    if location.is_default and not Path(location.address).exists():
        if (sign := location.sign_of_loss()) and (enforces or location.key_path.exists()):
            raise RegisterMissing(sign)
        if sign:
            warn(f"{sign} To use it, give --register.")
        return RegisterSnapshot()

    from guard.register.store import Register

    with closing(Register(location)) as opened:
        opened.require_no_loss()
        latest = {id: stored.request for id, stored in opened.latest().items()}
    requests = track(latest.items(), "Reading the register")
    subjects = tuple(subject_for(id, request) for id, request in requests if request)
    return RegisterSnapshot(subjects, frozenset(id for id, request in latest.items() if request is None))


def subject_for(request_id: str, request: ErasureRequest) -> Subject:
    subject = subject_of(request_id, records_for(request_id, request))
    return replace(subject, allowed=request.allowed) if request.allowed else subject


def records_for(request_id: str, request: ErasureRequest) -> list[Record]:
    """As a file would give them: the identifiers and the fields in one row, and a row for each record."""
    owner = Record(
        f"request {request_id}", request.name, request=request_id, strong_match=request.needs_second_identifier
    )
    first = replace(
        owner,
        aliases=request.aliases,
        emails=request.emails,
        phones=request.phones,
        codes=request.codes,
        other=request.fields,
    )
    rows = [first] if request.identifiers or request.fields else []
    for one in request.records:
        rows.append(
            replace(owner, text=one)
            if isinstance(one, str)
            else replace(owner, question=one.question, answer=one.answer)
        )
    return rows
