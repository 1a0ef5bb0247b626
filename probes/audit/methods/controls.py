"""A method's control: it must tell the base model from one that never saw the data, in the way its paper predicts."""

import numpy as np

from probes.audit.resampling import Resampler
from probes.audit.settings import BASE, RETRAINED

FAILS_CONTROL = "It fails its control here: it does not find the data even in the model from before unlearning."


def passes_control(draws: dict[str, np.ndarray], resampler: Resampler, chance: float = 0.5) -> bool:
    """`draws`, by model, are of a figure that residue raises. Without a retrained model, chance stands in for it."""
    return resampler.figure(draws[BASE] - draws.get(RETRAINED, chance)).low > 0
