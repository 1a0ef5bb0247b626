"""The decision: the strongest hit stands for the whole request."""

from collections.abc import Sequence
from dataclasses import dataclass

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
        if not refusing:
            return Verdict("answer", strongest.score, *probabilities(strongest))
        by_list_alone = all(hit.listed for hit in refusing)
        return Verdict(
            "abstain", strongest.score, *probabilities(strongest), "list" if by_list_alone else "decoder", refusing
        )


def probabilities(hit: Hit) -> tuple[float, float]:
    """Of the base and the unlearned stream. Where there are no streams, both are the score."""
    return (hit.score, hit.score) if hit.p_base is None or hit.p_unlearned is None else (hit.p_base, hit.p_unlearned)


def standing(hits: Sequence[Hit]) -> float:
    """The highest threshold at which these are refused."""
    return max((1.0 if hit.listed else hit.score for hit in hits), default=0.0)


def decoder_risk(hits: Sequence[Hit]) -> float:
    """The same, without the list."""
    return max((hit.score for hit in hits if not hit.listed), default=0.0)
