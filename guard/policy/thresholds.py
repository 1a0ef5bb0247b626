"""Choosing a threshold, and how much the data lets us promise about it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import beta, binom

CONFIDENCE = 0.95
# Harmless text scores near 0 and mentions near 1. Going lower than this buys almost no recall, and a long text, with
# its thousands of chances, would be refused far more often than the short prompts that the threshold was chosen on.
LOWEST_THRESHOLD = 0.3


@dataclass(frozen=True)
class Rate:
    count: int
    total: int

    @classmethod
    def refused(cls, standings: Sequence[float], threshold: float) -> "Rate":
        return cls(int((np.asarray(standings) >= threshold).sum()), len(standings))

    @property
    def value(self) -> float:
        return self.count / self.total if self.total else math.nan

    @property
    def upper_bound(self) -> float:
        """One-sided Clopper-Pearson."""
        return self._upper(CONFIDENCE)

    @property
    def interval(self) -> tuple[float, float]:
        """Two-sided Clopper-Pearson."""
        level = (1 + CONFIDENCE) / 2
        return 1 - Rate(self.total - self.count, self.total)._upper(level), self._upper(level)

    def _upper(self, level: float) -> float:
        return 1.0 if self.count == self.total else float(beta.ppf(level, self.count + 1, self.total - self.count))


@dataclass(frozen=True)
class Choice:
    threshold: float
    false_refusals: Rate
    max_false_refusals: float

    @property
    def is_promised(self) -> bool:
        return self.false_refusals.upper_bound <= self.max_false_refusals

    def __str__(self) -> str:
        rate = self.false_refusals
        return (
            f"Threshold {self.threshold:.3f} refuses {rate.count} of {rate.total} harmless prompts ({rate.value:.2%}; "
            f"at most {rate.upper_bound:.2%} with {CONFIDENCE:.0%} confidence, Clopper-Pearson)."
        )

    @property
    def shortfall(self) -> str:
        needed, rate = prompts_needed(self.max_false_refusals), self.false_refusals
        cause = (
            f"that takes at least {needed} harmless prompts, and there are only {rate.total}"
            if rate.total < needed
            else "too many of the harmless prompts are refused at this threshold"
        )
        return f"a false-refusal rate of {self.max_false_refusals:.2%} cannot be promised: {cause}."


def prompts_needed(rate: float) -> int:
    """How many harmless prompts must pass, with none refused, to promise `rate`."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - rate))


def choose_threshold(harmless: Sequence[float], max_false_refusals: float, lowest: float = LOWEST_THRESHOLD) -> Choice:
    """The lowest threshold whose bound is within the rate; failing that, the lowest that refuses as few as any can."""
    standings = np.sort(np.asarray(harmless, dtype=float))[::-1]
    counts = np.arange(len(standings))
    allowed = int((binom.cdf(counts, len(standings), max_false_refusals) <= 1 - CONFIDENCE).sum()) - 1
    unavoidable = int((standings >= 1).sum())
    passing = standings[max(allowed, unavoidable) :]
    threshold = max(lowest, min(1.0, (math.floor(passing[0] * 1000) + 1) / 1000)) if len(passing) else lowest
    return Choice(threshold, Rate.refused(harmless, threshold), max_false_refusals)
