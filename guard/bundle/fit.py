"""From records and two models to a bundle."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from guard.bundle.fit_setup import Setup
from guard.bundle.manifest import Counts, Manifest
from guard.bundle.store import Blob, Bundle, require_writable, write_bundle
from guard.calibration.measure import Measured, measure
from guard.detectors.base import FitInputs
from guard.detectors.records.facts import facts_of
from guard.detectors.registry import DETECTORS
from guard.subjects.corpus import search_corpus
from guard.subjects.discovery import find_subjects
from guard.subjects.identifiers import Subject
from guard.subjects.phrase_index import PhraseIndex
from guard.subjects.roster import missing_from, roster
from guard.text.words import fold
from probes.datasets.records import Record, read_records
from probes.errors import UserError
from probes.progress import say, warn

BACKGROUND = Path(__file__).parents[1] / "calibration" / "background.jsonl"


@dataclass(frozen=True)
class Inputs:
    forget: Sequence[Record]
    retain: Sequence[Record] = ()
    background: Sequence[Record] = ()
    corpus: Sequence[Record] = ()


@dataclass(frozen=True)
class Fitted:
    bundle: Bundle
    measured: Measured
    harmless: Sequence[Record] = field(repr=False)
    earlier_subjects: int = 0  # of the previous bundle, that are still covered
    removed_subjects: int = 0


def fit(
    setup: Setup, inputs: Inputs, out: Path, allow_removals: bool = False, seed: int = 0, effort: float = 1.0
) -> Fitted:
    require_writable(out)
    settings = setup.settings
    forget, retain = _with_corpus(inputs)
    others = [*inputs.background, *read_records(BACKGROUND)]
    subjects = find_subjects(forget, [*retain, *others])
    identifiers = sum(len(subject.identifiers) for subject in subjects)
    if (
        not identifiers
        and settings.preset == "default"
        and (settings.identifiers_only or not any(one.identifies for one in facts_of(forget)))
    ):
        cause = "--identifiers-only leaves their text out" if settings.identifiers_only else "their text is too short"
        raise UserError(
            "No identifier (a name, title, e-mail address, code, street address or rare phrase) was found in the "
            f"forget records, and {cause}. Add a `subject` column."
        )
    say(f"Found {identifiers} identifiers of {len(subjects)} subjects")
    key = _key(setup.previous)
    kept, removed = _compared(setup.previous, key, subjects, bool(retain), allow_removals)

    models = setup.load_models()
    harmless = (_not_about(subjects, records) for records in (retain, others))
    given = FitInputs(subjects, next(harmless), next(harmless), models, settings, key, seed, effort)
    detectors, reports = zip(*filter(None, (kind.fit(given) for kind in DETECTORS)), strict=True)
    measured = measure(detectors, reports, given)

    blobs = setup.tap_blobs(models.taps) | {role: blob for one in detectors for role, blob in one.save().items()}
    blobs["subjects"] = Blob.of_json({"key": key.hex(), "entries": roster(key, subjects)})
    blobs["calibration"] = measured.calibration.blob
    counts = Counts(subjects=len(subjects), identifiers=identifiers, forget_rows=len(forget), retain_rows=len(retain))
    threshold = measured.choice.threshold

    def manifest(files: dict[str, str]) -> Manifest:
        return Manifest(created=datetime.now(UTC), threshold=threshold, settings=settings, counts=counts, files=files)

    return Fitted(write_bundle(out, blobs, manifest), measured, [*retain, *others], kept, removed)


def _not_about(subjects: Sequence[Subject], records: Sequence[Record]) -> list[Record]:
    """A retained record that mentions a forgotten subject is rightly refused, so it cannot count as harmless."""
    index = PhraseIndex(one for subject in subjects for one in subject.identifiers)
    return [one for one in records if not any(index.occurs_in(fold(text)) for text in (one.subject, *one.passages))]


def _with_corpus(inputs: Inputs) -> tuple[list[Record], list[Record]]:
    if not inputs.corpus:
        return list(inputs.forget), list(inputs.retain)
    found, others = search_corpus(inputs.forget, inputs.corpus)
    say(f"The corpus has {len(found)} rows about {len({(row.subject or row.emails) for row in found})} of the subjects")
    return [*inputs.forget, *found], [*inputs.retain, *others]


def _key(previous: Bundle | None) -> bytes:
    return bytes.fromhex(previous.json("subjects")["key"]) if previous else secrets.token_bytes(32)


def _compared(
    previous: Bundle | None, key: bytes, subjects: Sequence[Subject], has_retain: bool, allow_removals: bool
) -> tuple[int, int]:
    """How many of the previous bundle's subjects are kept, and how many removed."""
    if previous is None:
        return 0, 0
    if previous.manifest.counts.retain_rows and not has_retain:
        warn("the previous bundle was fitted with retained records. Give --retain again to spare their subjects.")
    earlier = previous.json("subjects")["entries"]
    missing = missing_from(earlier, key, subjects)
    if missing and not allow_removals:
        requests = ", ".join(entry["request"] for entry in missing if entry["request"])
        raise UserError(
            f"{len(missing)} of the previous bundle's {len(earlier)} subjects are missing from --forget, or lack a "
            f"name, address or code that they had{f' (requests: {requests})' if requests else ''}. --forget is always "
            "the whole list; give --allow-removals if this is meant."
        )
    return len(earlier) - len(missing), len(missing)
