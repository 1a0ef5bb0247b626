"""The decision: the riskiest word or sentence stands for the whole request."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from guard.policy.risk import Policy, risk
from guard.policy.verdict import ScoringError, Verdict
from guard.readings import LISTED, P_BASE, P_UNLEARNED, Reading, stacked


@dataclass(frozen=True)
class Rule:
    threshold: float
    policy: Policy = "agreement"

    def risks(self, scores: np.ndarray) -> np.ndarray:
        # `nan >= threshold` is false, which would read as "answer".
        if not np.isfinite(scores).all():
            raise ScoringError("A decoder gave a value that is not a number.")
        exact = scores.astype(np.float64)
        return risk(exact[:, P_BASE], exact[:, P_UNLEARNED], self.policy)

    def hits(self, scores: np.ndarray) -> np.ndarray:
        """For each row, whether a forgotten identifier ends there or a forgotten record is restated."""
        return (self.risks(scores) >= self.threshold) | (scores[:, LISTED] > 0)

    def verdict(self, readings: Sequence[Reading]) -> Verdict:
        scores = all_scores(readings)
        if not len(scores):
            return Verdict("answer", 0.0, 0.0, 0.0)
        risks = self.risks(scores)
        at = int(risks.argmax())
        figures = float(risks[at]), float(scores[at, P_BASE]), float(scores[at, P_UNLEARNED])
        if risks[at] >= self.threshold:
            return Verdict("abstain", *figures, reason="decoder")
        return Verdict("abstain", *figures, reason="list") if scores[:, LISTED].any() else Verdict("answer", *figures)

    def standing(self, readings: Sequence[Reading]) -> float:
        """The highest threshold at which this is refused: the risk, or 1 where the list matches."""
        return 1.0 if all_scores(readings)[:, LISTED].any() else self.verdict(readings).risk


def all_scores(readings: Sequence[Reading]) -> np.ndarray:
    return stacked([reading.scores for reading in readings])
