"""Which rows a step takes, and at what rate. Both follow from the step's number, so a run can resume anywhere."""

import math
from functools import lru_cache

import numpy as np

_WARM_UP_SHARE = 0.05


def steps_per_epoch(row_count: int, batch_size: int) -> int:
    return math.ceil(row_count / batch_size)


def batch(row_count: int, batch_size: int, seed: int, step: int) -> list[int]:
    """Each epoch visits every row once, in batches of nearly equal size. Steps count from 0."""
    per_epoch = steps_per_epoch(row_count, batch_size)
    epoch, index = divmod(step, per_epoch)
    return _order(row_count, seed, epoch)[index::per_epoch]


def sample(row_count: int, limit: int, seed: int) -> list[int]:
    return sorted(np.random.default_rng(seed).permutation(row_count)[:limit].tolist())


def rate_factor(step: int, steps: int) -> float:
    """A short linear rise to 1, then a linear fall towards 0."""
    warm_up = math.ceil(_WARM_UP_SHARE * steps)
    return min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))


@lru_cache(maxsize=2)
def _order(row_count: int, seed: int, epoch: int) -> list[int]:
    return np.random.default_rng([seed, epoch]).permutation(row_count).tolist()
