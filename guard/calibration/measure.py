"""Scoring held-out text with the fitted detectors, to choose the threshold and to show each subject's coverage."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from guard.calibration.held_out import held_out_text
from guard.calibration.scores import Calibration
from guard.calibration.split import split
from guard.calibration.thresholds import Choice, Rate
from guard.detectors.base import Detector, FitInputs, FitReport
from guard.detectors.scan import scan_all
from guard.policy.decision import standing
from guard.policy.verdict import Hit
from guard.subjects.identifiers import Subject
from guard.text.conversation import Conversation, Text


@dataclass(frozen=True)
class Coverage:
    subject: Subject
    recall: Rate  # on held-out mentions


@dataclass(frozen=True)
class Measured:
    choice: Choice
    calibration: Calibration
    coverage: Sequence[Coverage] = ()


def measure(detectors: Sequence[Detector], reports: Sequence[FitReport], inputs: FitInputs) -> Measured:
    own = {kind: scores for report in reports for kind, scores in report.harmless.items()}
    risky, rate = [score for report in reports for score in report.risky], inputs.settings.max_false_refusals
    if threshold := next((report.threshold for report in reports if report.threshold), None):
        calibration = Calibration(own, [], risky)
        return Measured(Choice(threshold, Rate.refused(calibration.short, threshold), rate), calibration)

    def scanned(texts: Sequence[str]) -> list[list[Hit]]:
        # Without turns: a detector that reads whole conversations is slow, and has reported its own scores.
        return scan_all(detectors, [Conversation(texts=(Text(one, "text"),)) for one in texts], "Scoring held-out text")

    _, unseen = split([*inputs.retain, *inputs.background])
    held_out = held_out_text(inputs.subjects, unseen, Random(inputs.seed), inputs.effort)
    # By chance a drawn name can be a listed one, or a typo of it. No threshold would spare it.
    drawn = {
        kind: [standing(hits) for hits in scanned(texts) if not any(hit.listed for hit in hits)]
        for kind, texts in held_out.people.items()
    }
    ordinary, long = (list(map(standing, scanned(texts))) for texts in (held_out.ordinary, held_out.long))
    mentions = [list(map(standing, scanned(texts))) for _, texts in held_out.mentions]
    calibration = Calibration(
        drawn | {"ordinary": ordinary} | own, long, [one for some in mentions for one in some] + risky
    )
    choice = calibration.choose(rate)
    recalls = (Rate.refused(some, choice.threshold) for some in mentions)
    return Measured(
        choice,
        calibration,
        [Coverage(one, recall) for (one, _), recall in zip(held_out.mentions, recalls, strict=True)],
    )
