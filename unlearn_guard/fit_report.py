"""What `fit` says when it is done."""

from collections import Counter

from guard.fitting.fit import Fitted
from guard.policy.thresholds import Rate
from probes.progress import warn
from unlearn_guard.commands.tables import print_table, printable

_LISTED_SUBJECTS = 50


def print_fit_report(fitted: Fitted, is_refit: bool) -> None:
    measured, calibration = fitted.measured, fitted.measured.calibration
    if measured.recall:
        _print_subjects(fitted)
    print(measured.choice)
    for kind, standings in (calibration.harmless | {"long": calibration.long}).items():
        if standings:
            refused = Rate.refused(standings, measured.choice.threshold)
            print(f"  {kind.replace('_', ' ')} texts: {refused.count} of {refused.total}")
    if calibration.by_name:
        print(f"  Another {calibration.by_name} are refused by name, at any threshold.")
    if is_refit:
        removed = f"; {fitted.carried.removed} were removed" if fitted.carried.removed else ", which is all of them"
        print(f"{fitted.carried.kept} earlier subjects are still covered{removed}.")
    for warning in fitted.warnings:
        warn(printable(warning))
    if not fitted.subjects:
        print("It guards nobody yet. Add people with `unlearn-guard requests add` or `requests import`.")
    print(f"Wrote {fitted.bundle.folder} ({fitted.bundle.identity[:12]}). Keep it confidential: it can confirm a name.")


def _print_subjects(fitted: Fitted) -> None:
    rows = []
    for subject in fitted.subjects[:_LISTED_SUBJECTS]:
        kinds, recall = Counter(one.kind for one in subject.identifiers), fitted.measured.recall.get(subject.id)
        rows.append(
            [
                subject.label,
                subject.id,
                ", ".join(f"{count} {kind}" for kind, count in kinds.items()) or "none",
                ", ".join(one.name for one in fitted.detectors if one.covers(subject.id)) or "none",
                f"{recall.value:.0%} of {recall.total}" if recall and recall.total else "",
            ]
        )
    print_table(["Subject", "Request", "Identifiers", "Detectors", "Spellings of the name caught"], rows)
    if more := len(fitted.subjects) - len(rows):
        print(f"And {more:,} more subjects. `unlearn-guard requests list` shows them all.")
