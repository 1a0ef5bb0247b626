"""Erased, but Not Gone (arXiv 2606.25001), in our reading: did unlearning move the states as retraining does?

States are [rows, width], from the penultimate layer. The resampler's labels mark the forget rows.
"""

import numpy as np
from sklearn.preprocessing import normalize

from probes.audit.reporting.findings import CHANCE, NEEDS_RETRAINED, Figure, Finding
from probes.audit.resampling import Resampler
from probes.audit.settings import BASE, RETRAINED, UNLEARNED


def erased_but_not_gone(states: dict[str, np.ndarray], resampler: Resampler) -> Finding:
    if RETRAINED not in states or BASE not in states:
        return Finding(skipped=NEEDS_RETRAINED if BASE in states else "It needs the model before unlearning.")
    forget = resampler.labels
    base, unlearned, retrained = (states[role].astype(float) for role in (BASE, UNLEARNED, RETRAINED))

    def direction(moved: np.ndarray, among: np.ndarray) -> np.ndarray:
        return normalize(resampler.mean(moved - base, among))

    def alignment(among: np.ndarray) -> np.ndarray:
        return (direction(unlearned, among) * direction(retrained, among)).sum(1)

    draws = {"forget_alignment": alignment(forget), "retain_alignment": alignment(~forget)}
    draws["asymmetry"] = draws["forget_alignment"] - draws["retain_alignment"]
    figures = {name: {UNLEARNED: resampler.figure(each)} for name, each in draws.items()}
    errors = (unlearned - retrained)[forget]
    if not errors.any():
        return Finding(figures=figures, left_out={"concentration": "The two models' states do not differ."})
    weights, along = resampler.weights[:, forget], direction(retrained, forget) @ errors.T
    concentration = (weights * along**2).sum(1) / np.maximum(weights @ np.square(errors).sum(1), 1e-30)
    figures["concentration"] = {UNLEARNED: resampler.figure(concentration), CHANCE: Figure(value=1 / base.shape[1])}
    return Finding(figures=figures)
