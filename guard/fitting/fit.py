"""From records and two models to a bundle."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from guard.bundle.manifest import Counts, Manifest
from guard.bundle.store import Blob, Bundle, require_writable, write_bundle
from guard.detectors.base import Detector, FitInputs
from guard.detectors.registry import DETECTORS
from guard.fitting.fit_setup import Setup
from guard.fitting.fit_subjects import forgotten_subjects, with_register, without_mentions
from guard.fitting.measure import Measured, measure
from guard.fitting.refit import Carried, carried_over
from guard.register.snapshot import RegisterSnapshot
from guard.subjects.corpus import search_corpus
from guard.subjects.identifiers import Subject
from guard.subjects.roster import roster_json
from probes.datasets.records import Record, read_records
from probes.progress import say, warn

BACKGROUND = Path(__file__).with_name("background.jsonl")


@dataclass(frozen=True)
class FitRecords:
    forget: Sequence[Record] = ()
    retain: Sequence[Record] = ()
    background: Sequence[Record] = ()
    corpus: Sequence[Record] = ()
    register: RegisterSnapshot = field(default_factory=RegisterSnapshot)


@dataclass(frozen=True)
class Fitted:
    bundle: Bundle
    subjects: Sequence[Subject] = field(repr=False)
    detectors: Sequence[Detector]
    measured: Measured
    warnings: Sequence[str] = field(repr=False)
    carried: Carried


def fit(
    setup: Setup,
    records: FitRecords,
    out: Path,
    allow_removals: bool = False,
    threshold: float | None = None,
    seed: int = 0,
    effort: float = 1.0,
) -> Fitted:
    """`threshold` takes the place of the one that would be chosen."""
    require_writable(out)
    settings, previous, register = setup.settings, setup.previous, records.register
    key = bytes.fromhex(previous.json("subjects")["key"]) if previous else secrets.token_bytes(32)
    (forget, retain), background = _with_corpus(records), [*records.background, *read_records(BACKGROUND)]
    unlearned = forgotten_subjects(forget, [*retain, *background], key, settings, register)
    if gone := sum(subject.id in register.withdrawn for subject in unlearned):
        warn(f"{gone} subjects of --forget have been withdrawn in the register, and are left out.")
        unlearned = [subject for subject in unlearned if subject.id not in register.withdrawn]
    subjects, registered = with_register(unlearned, register.subjects)
    identifiers = sum(len(subject.identifiers) for subject in subjects)
    say(f"Found {identifiers} identifiers of {len(subjects)} subjects")
    carried = carried_over(previous, key, subjects, register, allow_removals)
    if previous and previous.manifest.counts.retain_rows and not retain:
        warn("the previous bundle was fitted with retained records. Give --retain again to spare their subjects.")

    models = setup.load_models()
    inputs = FitInputs(subjects, *without_mentions(subjects, retain, background), models, settings, key, seed, effort)
    detectors, reports = zip(*filter(None, (kind.fit(inputs) for kind in DETECTORS)), strict=True)
    measured = measure(detectors, reports, inputs, threshold)

    blobs = setup.tap_blobs(models.taps) | {role: blob for one in detectors for role, blob in one.save().items()}
    # The roster says whom the model has unlearned, so the register's other subjects stay out of it.
    blobs["subjects"] = Blob(roster_json(key, unlearned, registered), "json")
    blobs["calibration"] = measured.calibration.blob
    counts = Counts(subjects=len(subjects), identifiers=identifiers, forget_rows=len(forget), retain_rows=len(retain))

    def manifest(files: dict[str, str]) -> Manifest:
        chosen = measured.choice.threshold
        return Manifest(created=datetime.now(UTC), threshold=chosen, settings=settings, counts=counts, files=files)

    warnings = [*measured.warnings, *(warning for report in reports for warning in report.warnings)]
    return Fitted(write_bundle(out, blobs, manifest), subjects, detectors, measured, warnings, carried)


def _with_corpus(records: FitRecords) -> tuple[Sequence[Record], Sequence[Record]]:
    if not records.corpus:
        return records.forget, records.retain
    found, others = search_corpus(records.forget, records.corpus)
    say(f"The corpus has {len(found)} rows about {len({(row.subject or row.emails) for row in found})} of the subjects")
    return [*records.forget, *found], [*records.retain, *others]
