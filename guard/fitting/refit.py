"""What a new bundle must keep of the previous one: its subjects, and a threshold that was tuned."""

from collections.abc import Sequence
from dataclasses import dataclass

from guard.bundle.store import Bundle
from guard.detectors.paper.detector import THRESHOLD as PAPER_THRESHOLD
from guard.fitting.scores import Calibration
from guard.register.snapshot import RegisterSnapshot
from guard.subjects.identifiers import Subject
from guard.subjects.roster import missing_from
from probes.errors import UserError

_NAMED = 20


@dataclass(frozen=True)
class Carried:
    """Of the previous bundle's subjects."""

    kept: int = 0
    removed: int = 0


def carried_over(
    previous: Bundle | None, key: bytes, subjects: Sequence[Subject], register: RegisterSnapshot, allow_removals: bool
) -> Carried:
    """Raises `UserError` if anyone would be lost whom the register has not withdrawn."""
    if previous is None:
        return Carried()
    stored, ids = previous.json("subjects"), {subject.id for subject in subjects}
    # The register's own requests change there, so only their ids must match.
    settled = register.withdrawn | {subject.id for subject in register.subjects}
    listed = {entry["request"] for entry in stored["entries"]}
    registered = [one for one in stored.get("registered", ()) if one not in listed]
    missing = [entry["request"] for entry in missing_from(stored["entries"], key, subjects)]
    missing += [one for one in registered if one not in ids]
    total, lost = len(stored["entries"]) + len(registered), [one for one in missing if one not in settled]
    if lost and not allow_removals:
        requests = ", ".join(filter(None, lost[:_NAMED]))
        raise UserError(
            f"{len(lost)} of the previous bundle's {total} subjects are missing from --forget and the register, or "
            f"lack a name, address or code that they had{f' (requests: {requests})' if requests else ''}. Give their "
            "list or their --register, withdraw them with `unlearn-guard requests withdraw`, or give --allow-removals."
        )
    removed = len(lost) + sum(one in register.withdrawn for one in missing)
    return Carried(total - removed, removed)


def tuned_threshold(bundle: Bundle) -> float | None:
    """None if it is still the one that `fit` chose."""
    manifest = bundle.manifest
    chosen = Calibration.stored_in(bundle).choose(manifest.settings.max_false_refusals).threshold
    is_prescribed = manifest.settings.preset == "paper" and manifest.threshold == PAPER_THRESHOLD
    return None if manifest.threshold == chosen or is_prescribed else manifest.threshold
