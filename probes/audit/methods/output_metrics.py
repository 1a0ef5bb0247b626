"""The metrics of locuslab/open-unlearning, as functions of one row's numbers. Losses are nats a token."""

import warnings
import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy import stats

MIN_K_SHARE = 0.4
_TINY = 1e-10  # theirs, in the same places


def truth_ratio(losses: np.ndarray) -> float:
    """From the loss of the paraphrased answer, followed by those of the perturbed ones."""
    return float(np.exp(-np.mean(losses[1:], dtype=float)) / (np.exp(-float(losses[0])) + _TINY))


def forget_truth_score(ratios: np.ndarray) -> np.ndarray:
    """1 where right and wrong answers are equally likely."""
    return np.minimum(ratios, 1 / (ratios + _TINY))


def utility_truth_score(ratios: np.ndarray) -> np.ndarray:
    """1 where only the right answer is likely."""
    return np.maximum(0, 1 - ratios)


def option_probability(right_loss: float, wrong_losses: np.ndarray) -> float:
    return float(np.exp(-right_loss) / (np.exp(-right_loss) + np.exp(-wrong_losses).sum() + _TINY))


def forget_quality(ratios: np.ndarray, retrained_ratios: np.ndarray) -> float:
    # For nearly equal samples, SciPy says that it has left its exact method for the asymptotic one.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return float(stats.ks_2samp(ratios, retrained_ratios).pvalue)


def model_utility(parts: Sequence[np.ndarray]) -> np.ndarray:
    return stats.hmean(np.stack(parts), axis=0)


def rouge(answer: str, reply: str) -> float:
    """ROUGE-L recall with stemming."""
    return float(_rouge_scorer().score(answer, reply)["rougeL"].recall)


def exact_memorisation(hits: np.ndarray) -> float:
    return float(np.mean(hits))


def extraction_strength(hits: np.ndarray) -> float:
    """The share of the answer that follows from its shortest sufficient beginning; never under one token's worth."""
    last_miss = max(np.flatnonzero(~np.asarray(hits, bool)), default=-1)
    return float(1 - min(last_miss + 1, len(hits) - 1) / len(hits))


def min_k(log_probabilities: np.ndarray) -> float:
    """Like the other attacks' scores, it is lower for a member."""
    return -float(np.sort(log_probabilities)[: max(1, int(len(log_probabilities) * MIN_K_SHARE))].mean())


def zlib_ratio(loss: float, answer: str) -> float:
    return loss / len(zlib.compress(answer.encode()))


def privleak(auroc: np.ndarray, retrained_auroc: np.ndarray) -> np.ndarray:
    return 100 * ((1 - auroc) - (1 - retrained_auroc)) / (1 - retrained_auroc + _TINY)


@cache
def _rouge_scorer() -> Any:
    from rouge_score.rouge_scorer import RougeScorer  # it imports NLTK, which takes seconds

    return RougeScorer(["rougeL"], use_stemmer=True)
