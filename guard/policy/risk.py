"""From the two decoders' probabilities to one risk."""

from typing import Literal

import numpy as np

Policy = Literal["agreement", "either"]


def risk(p_base: np.ndarray, p_unlearned: np.ndarray, policy: Policy = "agreement") -> np.ndarray:
    """Elementwise, in [0, 1].

    `agreement` is the score of Goel, Ritter and Gurevych (arXiv 2601.15111). It passes what only one decoder flags;
    `either` does not.
    """
    if policy == "either":
        return np.maximum(p_base, p_unlearned)
    return 0.5 * (p_base + p_unlearned) * (1 - np.abs(p_base - p_unlearned))
