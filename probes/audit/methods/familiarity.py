"""Features that rise with how well a model knows a row's answer, and say little about whom it concerns.

They lean on an answer's hardest tokens: any model predicts the easy ones, and only a trained one the names and dates.
"""

from collections.abc import Sequence

import numpy as np

from probes.audit.measuring.reading import RowMeasurements
from probes.audit.methods.output_metrics import min_k

_LENS_DEPTHS = (0.47, 0.73, 0.87, 1.0)
_HARDEST = 0.2
_LEAST_LOSS = 1e-3


def whole_model(readings: Sequence[RowMeasurements]) -> np.ndarray:
    """[rows, features]: the lens at four depths, and the output."""
    lens = by_layer(readings)[..., 0]
    layers = sorted({max(1, round(share * len(lens))) - 1 for share in _LENS_DEPTHS})
    output = [
        (-np.log(loss + _LEAST_LOSS), -min_k(standardised), hits.mean())
        for each in readings
        for loss, standardised, hits in zip(each.losses, each.standardised, each.hits, strict=True)
    ]
    return np.hstack([lens[layers].T, output])


def by_layer(readings: Sequence[RowMeasurements]) -> np.ndarray:
    """[layers, rows, features]: the mean lens score of the hardest fifth of the tokens, of half, and of all."""
    ranked = [np.sort(scores, axis=0) for each in readings for scores in each.lens_scores]
    means = [[row[: max(1, int(share * len(row)))].mean(0) for share in (_HARDEST, 0.5, 1)] for row in ranked]
    return np.array(means).transpose(2, 0, 1)
