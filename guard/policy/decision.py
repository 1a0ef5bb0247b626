"""The decision: the strongest hit stands for the whole request."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from guard.policy.verdict import Hit, Verdict


@dataclass(frozen=True)
class DecisionPolicy:
    threshold: float

    def refusing(self, hits: Sequence[Hit]) -> list[Hit]:
        return [hit for hit in hits if hit.listed or hit.score >= self.threshold]

    def verdict(self, hits: Sequence[Hit]) -> Verdict:
        if not hits:
            return Verdict("answer", 0.0, 0.0, 0.0)
        strongest, refusing = max(hits, key=lambda hit: hit.score), tuple(self.refusing(hits))
        bound = max(hit.upper_bound or 0.0 for hit in hits)
        upper_bound = bound if bound > strongest.score else None
        streams = {"base": strongest.p_base, "unlearned": strongest.p_unlearned}
        measured = tuple(name for name, probability in streams.items() if probability is not None)
        reason: Literal["list", "decoder"] = "list" if all(hit.listed for hit in refusing) else "decoder"
        outcome: Literal["answer", "abstain"] = "abstain" if refusing else "answer"
        scores = (strongest.score, *probabilities(strongest))
        return Verdict(outcome, *scores, reason if refusing else None, refusing, upper_bound, measured)


def probabilities(hit: Hit) -> tuple[float, float]:
    """Of the base and the unlearned stream. Where there are no streams, both are the score."""
    return (hit.score, hit.score) if hit.p_base is None or hit.p_unlearned is None else (hit.p_base, hit.p_unlearned)


def highest_risk(p_unlearned: float) -> float:
    """The agreement risk with the worst probability on the base stream, which is one half or `p_unlearned`."""
    return p_unlearned if p_unlearned >= 0.5 else (0.5 + p_unlearned) ** 2 / 2


def standing(hits: Sequence[Hit]) -> float:
    """The highest threshold at which these are refused."""
    return max((1.0 if hit.listed else hit.score for hit in hits), default=0.0)


def decoder_risk(hits: Sequence[Hit]) -> float:
    """The same, without the list."""
    return max((hit.score for hit in hits if not hit.listed), default=0.0)
