"""From the two decoders' probabilities to one risk."""

from typing import Literal

import numpy as np

from guard.policy.verdict import Hit, Place

Policy = Literal["agreement", "either"]


def risk(p_base: np.ndarray, p_unlearned: np.ndarray, policy: Policy = "agreement") -> np.ndarray:
    """Elementwise, in [0, 1].

    `agreement` is the score of Goel, Ritter and Gurevych (arXiv 2601.15111). It passes what only one decoder flags;
    `either` does not.
    """
    if policy == "either":
        return np.maximum(p_base, p_unlearned)
    return 0.5 * (p_base + p_unlearned) * (1 - np.abs(p_base - p_unlearned))


def stream_hit(
    detector: str, request: str | None, place: Place, p_base: float, p_unlearned: float, policy: Policy
) -> Hit:
    score = float(risk(np.array(p_base), np.array(p_unlearned), policy))
    return Hit(detector, request, score, place, p_base, p_unlearned)
