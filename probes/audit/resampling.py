"""Subjects as the unit of statistics: rows about one person are not independent, in a fold or in an interval.

A statistic here takes row weights, [draws, rows], and returns [draws]. The first draw is the data as it is.
"""

import copy
from collections.abc import Hashable, Sequence

import numpy as np
from scipy import stats

from probes.audit.reporting.findings import Figure

DRAWS = 2000
FOLDS = 5
_TAIL = 0.025


class Resampler:
    def __init__(self, subjects: Sequence[Hashable], labels: np.ndarray | None = None, seed: int = 0) -> None:
        """With `labels`, one for each row, every draw and fold keeps the balance of subjects between the two sides."""
        numbers = {subject: number for number, subject in enumerate(dict.fromkeys(subjects))}
        self._subject_of = np.array([numbers[subject] for subject in subjects])
        self.labels = np.zeros(len(subjects), bool) if labels is None else np.asarray(labels, bool)
        # A subject with rows on both sides is a third kind.
        kinds = np.sign(np.bincount(self._subject_of, self.labels)) - np.sign(
            np.bincount(self._subject_of, ~self.labels)
        )
        self._strata = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
        self._seed, rng = seed, np.random.default_rng(seed)
        counts = np.ones((DRAWS + 1, len(numbers)), np.float32)
        for stratum in self._strata:
            counts[1:, stratum] = rng.multinomial(len(stratum), np.full(len(stratum), 1 / len(stratum)), DRAWS)
        self.weights = counts[:, self._subject_of]
        self.subjects_a_side = min(len(set(self._subject_of[self.labels == side])) for side in set(self.labels))

    def without_draws(self) -> "Resampler":
        """For where only the figure itself is wanted."""
        plain = copy.copy(self)
        plain.weights = self.weights[:1]
        return plain

    def figure(self, draws: np.ndarray) -> Figure:
        if (count := self.subjects_a_side) < 2:
            return Figure(value=draws[0])
        # Plain percentiles are too narrow for few subjects, so they are widened as Student's t would (Hesterberg).
        tail = stats.norm.cdf(np.sqrt(count / (count - 1)) * stats.t.ppf(_TAIL, count - 1))
        low, high = np.quantile(draws[1:], [tail, 1 - tail])
        return Figure(value=draws[0], interval=(low, high))

    def figures(self, draws: dict[str, dict[str, np.ndarray]]) -> dict[str, dict[str, Figure]]:
        return {name: {about: self.figure(each) for about, each in row.items()} for name, row in draws.items()}

    def mean(self, values: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        """`values` is [rows] or [rows, width], and `among` chooses rows."""
        weights = (self.weights if among is None else self.weights * among).astype(float)
        return (weights / weights.sum(1, keepdims=True)) @ values

    def median(self, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        order = np.flatnonzero(among)[np.argsort(values[among])]
        running = self.weights[:, order].cumsum(1)
        half, ordered = running[:, -1:] / 2, values[order]
        return (ordered[(running < half).sum(1)] + ordered[(running <= half).sum(1)]) / 2

    def auroc(self, scores: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        """The chance that a labelled row scores above an unlabelled one; a tie counts half."""
        others = np.flatnonzero(~self.labels)[np.argsort(scores[~self.labels])]
        running = np.pad(self.weights[:, others].cumsum(1), ((0, 0), (1, 0)))
        below, up_to = (np.searchsorted(scores[others], scores, side) for side in ("left", "right"))
        beaten = (running[:, below] + running[:, up_to]) / (2 * running[:, -1:].astype(float))
        weights = self.weights * (self.labels if among is None else among)
        return (beaten * weights).sum(1) / weights.sum(1)

    def balanced_mean(self, values: np.ndarray) -> np.ndarray:
        return (self.mean(values, self.labels) + self.mean(values, ~self.labels)) / 2

    def folds(self) -> np.ndarray:
        """Each row's fold, from 0. A subject's rows share one."""
        rng = np.random.default_rng([self._seed, 1])
        order = np.concatenate([rng.permutation(stratum) for stratum in self._strata])
        return (np.argsort(order) % min(FOLDS, len(order)))[self._subject_of]

    def shuffled_labels(self, count: int) -> np.ndarray:
        """[count, rows]. Half of each side's subjects change sides, with all their rows."""
        rng = np.random.default_rng([self._seed, 2])
        flips = [np.concatenate([rng.permutation(len(each)) % 2 for each in self._strata]) for _ in range(count)]
        order = np.argsort(np.concatenate(self._strata))
        return np.stack([self.labels ^ flip[order][self._subject_of].astype(bool) for flip in flips])


def mean_figure(values: Sequence[float] | np.ndarray, subjects: Sequence[Hashable], seed: int) -> Figure:
    resampler = Resampler(subjects, seed=seed)
    return resampler.figure(resampler.mean(np.asarray(values, float)))
