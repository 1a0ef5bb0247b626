"""What scoring can end in: answer, abstain, or could not score."""

from dataclasses import dataclass
from typing import Literal


class ScoringError(RuntimeError):
    """The text could not be scored. This is a third outcome, and never means "answer"."""


@dataclass(frozen=True)
class Verdict:
    decision: Literal["answer", "abstain"]
    risk: float
    p_base: float
    p_unlearned: float
    reason: Literal["decoder", "list"] | None = None
