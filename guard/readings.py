"""A text's scores: a row for each word, and one for each sentence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from guard.detectors.legacy.windows import Window

Span = tuple[int, int]

# The last two are a sentence's: its chances to match a record by accident, and the logits that it loses in a long text.
P_BASE, P_UNLEARNED, INSIDE, LISTED, LIST_BEGUN, CHANCES, LONG_TEXT_COST = range(7)
COLUMNS = 7

SHORT_TEXT_CHANCES, LONG_TEXT_CHANCES = 3, 100


@dataclass(frozen=True)
class Reading:
    spans: Sequence[Span]  # where in the text each row stands
    scores: np.ndarray  # [rows, COLUMNS]
    word_count: int  # the words' rows come first; sentences and disguised stretches follow


@dataclass(frozen=True)
class Cut:
    """The places in a text that get a score, and the windows that hold them."""

    spans: list[Span]
    windows: list[Window]
    word_count: int

    def reading(self, scores: Sequence[np.ndarray]) -> Reading:
        rows = stacked(scores)
        return Reading(self.spans, crowded(rows, float(rows[:, CHANCES].sum())), self.word_count)


def stacked(scores: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros((0, COLUMNS), np.float32), *scores])


def crowded(scores: np.ndarray, chances: float) -> np.ndarray:
    """The rows as they count in a text with so many chances to match by accident. Words' rows stay as they are.

    Accidental scores have an exponential tail, so a cost that grows with the logarithm keeps the text's rate level.
    """
    if chances <= SHORT_TEXT_CHANCES:
        return scores
    share = min(1.0, math.log(chances / SHORT_TEXT_CHANCES, LONG_TEXT_CHANCES / SHORT_TEXT_CHANCES))
    rows, sentences = scores.copy(), scores[:, CHANCES] > 0
    alone, factors = scores[sentences, P_BASE : P_UNLEARNED + 1], np.exp(share * scores[sentences, LONG_TEXT_COST])
    rows[sentences, P_BASE : P_UNLEARNED + 1] = alone / (alone + (1 - alone) * factors[:, None])
    return rows
