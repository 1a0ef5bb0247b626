"""A register's requests as subjects, and putting them in force in a loaded bundle."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from guard.subjects.discovery import subject_of
from guard.subjects.identifiers import Subject
from guard.subjects.register.location import RegisterLocation, registers_in
from guard.subjects.register.request import ErasureRequest
from probes.datasets.records import Record
from probes.errors import UserError
from probes.progress import track, warn

if TYPE_CHECKING:
    from guard.bundle.loaded import LoadedBundle


@dataclass(frozen=True)
class RegisterSnapshot:
    subjects: tuple[Subject, ...] = ()
    withdrawn: frozenset[str] = frozenset()

    def applied_to(self, loaded: LoadedBundle) -> LoadedBundle:
        return loaded.with_subjects(self.subjects, self.withdrawn) if self.subjects or self.withdrawn else loaded


def read_register(
    bundle: str | Path, register: str | Path | None = None, key_file: Path | None = None
) -> RegisterSnapshot:
    """It creates nothing. The bundle's default register may be missing, but one that was named may not."""
    location = RegisterLocation.of(bundle, register, key_file)
    if location.is_default and not Path(location.address).exists():
        if doubt := doubt_about_default(location):
            warn(doubt)
        return RegisterSnapshot()

    from guard.subjects.register.store import Register

    with closing(Register(location)) as opened:
        if not (opened.exists() or location.is_default):
            raise UserError(f"There is no register at {location}. `unlearn-guard requests add` makes one.")
        latest = {id: stored.request for id, stored in opened.latest().items()}
    requests = track(latest.items(), "Reading the register")
    subjects = tuple(subject_for(id, request) for id, request in requests if request)
    return RegisterSnapshot(subjects, frozenset(id for id, request in latest.items() if request is None))


def doubt_about_default(location: RegisterLocation) -> str | None:
    """A new bundle under a new name has a new default register, and would lose everyone without a word."""
    path = Path(location.address)
    if not location.is_default or path.exists() or not (others := registers_in(path.parent)):
        return None
    return f"This bundle has no register, and {others[0]} is not in force. To use that one, give --register."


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
