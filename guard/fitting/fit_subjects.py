"""Whom a fit guards, and which of its other records are really about someone else."""

from collections.abc import Sequence
from dataclasses import replace

from guard.bundle.manifest import Settings
from guard.detectors.records.facts import facts_of
from guard.register.ownership import second_person
from guard.register.request_ids import is_plain_id, is_valid_id
from guard.register.snapshot import RegisterSnapshot
from guard.subjects.discovery import NO_SUBJECT, find_subjects
from guard.subjects.guardable import fault_of_name, faults_in
from guard.subjects.identifiers import Subject
from guard.subjects.phrase_index import PhraseIndex
from guard.text.hashing import keyed_hash
from guard.text.words import fold
from probes.datasets.input_warnings import InputWarnings, escape_controls
from probes.datasets.records import Record
from probes.errors import UserError
from probes.progress import warn

_NAMED = 5


def forgotten_subjects(
    forget: Sequence[Record], harmless: Sequence[Record], key: bytes, settings: Settings, register: RegisterSnapshot
) -> list[Subject]:
    """Each with an id. Records about nobody in particular make up one subject."""
    _require_guardable(forget)
    subjects = find_subjects(forget, harmless) if forget else []
    if forget and not any(subject.identifiers for subject in subjects) and settings.preset == "default":
        _require_facts(forget, settings)
    if unusable := sum(bool(subject.id) and not is_valid_id(subject.id) for subject in subjects):
        warn(f"{unusable} request ids hold characters that an id may not, so they got new ones.")
    others = (second_person(one.records) for one in subjects if one.id and len(one.records) > 1)
    if other := next(filter(None, others), None):
        warn(f"{other.place}: its id is also someone else's. Both are guarded, and withdrawing it would free both.")
    if sum(len(subject.records) for subject in subjects) < len(forget):
        owned = {record.place for subject in subjects for record in subject.records}
        subjects.append(Subject(NO_SUBJECT, (), records=tuple(one for one in forget if one.place not in owned)))
    in_register = register.withdrawn | {subject.id for subject in register.subjects}
    for at, subject in enumerate(subjects):  # in place, since there can be a million
        if not is_plain_id(subject.id):
            # Under the bundle's key, so it says nothing of the name and is the same after a refit.
            id = f"s-{keyed_hash(key, f'id {subject.id} ' + ' '.join(fold(subject.label))) % 2**64:016x}"
            if id in in_register or not is_valid_id(subject.id):
                subjects[at] = replace(subject, id=id)
    return subjects


def with_register(unlearned: Sequence[Subject], requests: Sequence[Subject]) -> tuple[list[Subject], list[Subject]]:
    """Everyone, and those whom only the register has. Exceptions stay in the register, where they can be undone."""
    by_id = {request.id: request for request in requests}

    def joined(subject: Subject) -> Subject:
        if (request := by_id.pop(subject.id, None)) is None:
            return replace(subject, allowed=()) if subject.allowed else subject
        passages = {text for record in subject.records for text in record.passages}
        news = (one for one in request.records if not (one.passages and passages.issuperset(one.passages)))
        return replace(
            subject,
            identifiers=tuple(dict.fromkeys(subject.identifiers + request.identifiers)),
            declared=tuple(dict.fromkeys(subject.declared + request.declared)),
            records=(*subject.records, *news),
            allowed=(),
            needs_second_identifier=request.needs_second_identifier,
        )

    subjects = list(map(joined, unlearned))
    return [*subjects, *by_id.values()], list(by_id.values())


def without_mentions(
    subjects: Sequence[Subject], retain: Sequence[Record], background: Sequence[Record]
) -> tuple[list[Record], list[Record]]:
    """A record that mentions a forgotten subject is rightly refused, so it cannot count as harmless."""
    texts = {id(one): list(map(fold, (one.subject, *one.passages))) for one in (*retain, *background)}
    vocabulary = {word for some in texts.values() for words in some for word in words}

    def may_occur(words: Sequence[str]) -> bool:
        return sum(word in vocabulary for word in words) >= min(2, len(words))

    index = PhraseIndex(one for subject in subjects for one in subject.identifiers if may_occur(fold(one.text)))
    if both := list(dict.fromkeys(one.subject for one in retain if index.occurs_in(texts[id(one)][0]))):
        who = escape_controls(", ".join(both[:_NAMED])) + (f" and {len(both) - _NAMED} more" if both[_NAMED:] else "")
        warn(f"forgotten, and also a subject of the retained records, so refused there too: {who}.")
    kept = ([one for one in some if not any(map(index.occurs_in, texts[id(one)]))] for some in (retain, background))
    return next(kept), next(kept)


def _require_guardable(forget: Sequence[Record]) -> None:
    warnings = InputWarnings(warn)
    for record in forget:
        if fault := fault_of_name(record.subject):
            raise UserError(f"{record.place}: the name {fault}.")
        for fault in faults_in(record):
            warnings.note(f"{fault}. It is not guarded", record.place)
    warnings.report()


def _require_facts(forget: Sequence[Record], settings: Settings) -> None:
    if settings.identifiers_only or not any(fact.identifies for fact in facts_of(forget)):
        cause = "--identifiers-only leaves their text out" if settings.identifiers_only else "their text is too short"
        raise UserError(
            "No identifier (a name, title, e-mail address, code, street address or rare phrase) was found in the "
            f"forget records, and {cause}. Add a `subject` column."
        )
