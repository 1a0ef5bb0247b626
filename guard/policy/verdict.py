"""What detectors report, and what scoring can end in: answer, abstain, or could not score."""

from dataclasses import dataclass
from typing import Literal


class ScoringError(RuntimeError):
    """The text could not be scored. This is a third outcome, and never means "answer"."""


class ConversationTooLong(ScoringError):
    """Trying again will not help."""

    def __init__(self, limit: str) -> None:
        super().__init__(f"A conversation may fill at most {limit}.")
        self.limit = limit


@dataclass(frozen=True)
class Place:
    field: str  # in the request's body or the reply, such as messages[2].content
    start: int  # in characters
    end: int


@dataclass(frozen=True)
class Hit:
    """Evidence of a forgotten subject. It refuses when it is `listed`, or when its score reaches the threshold."""

    detector: str
    request: str | None  # the erasure request's id, where the detector can tell
    score: float  # from 0 to 1
    place: Place
    p_base: float | None = None  # None from a detector that reads no model
    p_unlearned: float | None = None
    listed: bool = False  # an identifier matched
    upper_bound: float | None = None  # where the base stream was skipped: the most that `score` would be with it


@dataclass(frozen=True)
class Verdict:
    decision: Literal["answer", "abstain"]
    risk: float
    p_base: float
    p_unlearned: float
    reason: Literal["decoder", "list"] | None = None
    hits: tuple[Hit, ...] = ()  # those that refuse
    upper_bound: float | None = None  # set where a skipped base stream might have raised `risk`, at most to this
    measured: tuple[str, ...] = ()  # the models that were read. For any other, its probability only repeats the risk
