"""Whom a fit guards, and which of its other records are really about someone else."""

from collections.abc import Sequence
from dataclasses import replace

from guard.bundle.manifest import Settings
from guard.detectors.records.facts import facts_of
from guard.subjects.discovery import NO_SUBJECT, find_subjects
from guard.subjects.identifiers import Subject
from guard.subjects.phrase_index import PhraseIndex
from guard.subjects.register.request_ids import is_valid_id
from guard.text.hashing import keyed_hash
from guard.text.words import fold
from probes.datasets.input_warnings import escape_controls
from probes.datasets.records import Record
from probes.errors import UserError
from probes.progress import warn

_NAMED = 5


def forgotten_subjects(
    forget: Sequence[Record], harmless: Sequence[Record], key: bytes, settings: Settings
) -> list[Subject]:
    """Each with an id. Records about nobody in particular make up one subject."""
    subjects = find_subjects(forget, harmless) if forget else []
    if forget and not any(subject.identifiers for subject in subjects) and settings.preset == "default":
        _require_facts(forget, settings)
    if unusable := sum(bool(subject.id) and not is_valid_id(subject.id) for subject in subjects):
        warn(f"{unusable} request ids hold more than letters, digits, dots, colons, - and _, so they got new ones.")
    if sum(len(subject.records) for subject in subjects) < len(forget):
        owned = {record.place for subject in subjects for record in subject.records}
        subjects.append(Subject(NO_SUBJECT, (), records=tuple(one for one in forget if one.place not in owned)))
    for at, subject in enumerate(subjects):  # in place, since there can be a million
        if not is_valid_id(subject.id):
            # Under the bundle's key, so it says nothing of the name and is the same after a refit.
            number = keyed_hash(key, f"id {subject.id} {' '.join(fold(subject.label))}") % 2**64
            subjects[at] = replace(subject, id=f"s-{number:016x}")
    return subjects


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


def _require_facts(forget: Sequence[Record], settings: Settings) -> None:
    if settings.identifiers_only or not any(fact.identifies for fact in facts_of(forget)):
        cause = "--identifiers-only leaves their text out" if settings.identifiers_only else "their text is too short"
        raise UserError(
            "No identifier (a name, title, e-mail address, code, street address or rare phrase) was found in the "
            f"forget records, and {cause}. Add a `subject` column."
        )
