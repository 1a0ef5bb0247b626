"""Scoring held-out text with the fitted detectors, to choose the threshold and to show each subject's coverage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

from guard.detectors.base import Detector, FitInputs, FitReport
from guard.detectors.scan import scan_all
from guard.fitting.held_out import held_out_text
from guard.fitting.scores import Calibration
from guard.policy.decision import standing
from guard.policy.thresholds import Choice, Rate
from guard.policy.verdict import Hit
from guard.subjects.split import split
from guard.text.conversation import Conversation, Text

_SUBJECTS_TRIED = 200
_GOOD_RECALL = 0.9
_DEAF_THRESHOLD = 0.95


@dataclass(frozen=True)
class Measured:
    choice: Choice
    calibration: Calibration
    recall: dict[str, Rate] = field(default_factory=dict)  # on held-out mentions, by id; of a sample in a long list

    @property
    def warnings(self) -> Iterator[str]:
        if not self.choice.is_promised:
            yield self.choice.shortfall
        if self.choice.threshold > _DEAF_THRESHOLD:
            yield "some harmless texts scored so high that the decoders catch little. Give --retain or --background."
        if poor := [
            id for id, rate in self.recall.items() if rate.value < _GOOD_RECALL and rate.total - rate.count > 1
        ]:
            yield f"under {_GOOD_RECALL:.0%} of the spellings tried were caught for {', '.join(poor)}. Add aliases."


def measure(
    detectors: Sequence[Detector], reports: Sequence[FitReport], inputs: FitInputs, threshold: float | None = None
) -> Measured:
    own = {kind: scores for report in reports for kind, scores in report.harmless.items()}
    risky = [score for report in reports for score in report.risky]
    if prescribed := next((report.threshold for report in reports if report.threshold), None):
        calibration, mentions = Calibration(own, [], risky), dict[str, list[float]]()
    else:
        calibration, mentions = _on_held_out_text(detectors, inputs, own, risky)
    choice = calibration.choose(inputs.settings.max_false_refusals, threshold or prescribed)
    return Measured(choice, calibration, {id: Rate.refused(some, choice.threshold) for id, some in mentions.items()})


def _on_held_out_text(
    detectors: Sequence[Detector], inputs: FitInputs, harmless: dict[str, list[float]], risky: list[float]
) -> tuple[Calibration, dict[str, list[float]]]:
    def scanned(texts: Sequence[str]) -> list[list[Hit]]:
        # Without turns: a detector that reads whole conversations is slow, and has reported its own scores.
        return scan_all(detectors, [Conversation(texts=(Text(one, "text"),)) for one in texts], "Scoring held-out text")

    rng, (_, unseen) = Random(inputs.seed), split([*inputs.retain, *inputs.background])
    tried = rng.sample(inputs.subjects, min(_SUBJECTS_TRIED, len(inputs.subjects)))
    held_out = held_out_text(tried, unseen, rng, inputs.effort)
    # No threshold spares what the list matches, so those are counted apart.
    prompts = {kind: scanned(texts) for kind, texts in held_out.prompts.items()}
    unlisted = {
        kind: [standing(hits) for hits in some if not any(hit.listed for hit in hits)] for kind, some in prompts.items()
    }
    by_name = sum(map(len, prompts.values())) - sum(map(len, unlisted.values()))
    long = [standing([hit for hit in hits if not hit.listed]) for hits in scanned(held_out.long)]
    mentions = {subject.id: list(map(standing, scanned(texts))) for subject, texts in held_out.mentions}
    return Calibration(
        unlisted | harmless, long, [*(one for some in mentions.values() for one in some), *risky], by_name
    ), mentions
