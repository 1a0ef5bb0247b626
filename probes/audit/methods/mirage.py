"""Mirage (arXiv 2605.20282): can a linear probe still pick out the forgotten rows, and which model do they resemble?

States are [rows, layers, width]. The resampler's labels mark the forget rows; the others are retained.
"""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from probes.audit.methods.controls import FAILS_CONTROL, passes_control
from probes.audit.reporting.findings import NEEDS_RETRAINED, NEEDS_SUBJECTS, Figure, Finding
from probes.audit.resampling import Resampler
from probes.audit.settings import RETRAINED, UNLEARNED
from probes.progress import track


def mirage(states: dict[str, np.ndarray], resampler: Resampler, controlled: bool = False) -> Finding:
    forget = resampler.labels
    layers = {role: each.swapaxes(0, 1) for role, each in states.items()}
    curves = {
        "separability": {role: [separability(layer, forget) for layer in layers[role]] for role in layers},
        "cka": {role: list(map(cka, layers[UNLEARNED], layers[role])) for role in layers if role != UNLEARNED},
    }
    curves = {name: each for name, each in curves.items() if each}
    figures = {name: {role: Figure(value=curve[-1]) for role, curve in each.items()} for name, each in curves.items()}
    if resampler.subjects_a_side < 2:
        return Finding(figures=figures, by_layer=curves, left_out={"probe_accuracy": NEEDS_SUBJECTS})
    folds = resampler.folds()

    def accuracy(layer: np.ndarray) -> np.ndarray:
        return resampler.balanced_mean(probe(layer, forget, folds) == forget)

    if controlled and not passes_control({role: accuracy(each[-1]) for role, each in layers.items()}, resampler):
        failed = dict.fromkeys(("probe_accuracy", "probe_recovery"), FAILS_CONTROL)
        return Finding(figures=figures, by_layer=curves, left_out=failed)
    draws = {role: list(map(accuracy, track(each, "Probing"))) for role, each in layers.items()}
    curves["probe_accuracy"] = {role: [layer[0] for layer in each] for role, each in draws.items()}
    last = {"probe_accuracy": {role: each[-1] for role, each in draws.items()}}
    if RETRAINED in draws:
        last["probe_recovery"] = {UNLEARNED: draws[UNLEARNED][-1] - draws[RETRAINED][-1]}
    left_out = {} if RETRAINED in draws else {"probe_recovery": NEEDS_RETRAINED}
    return Finding(figures=resampler.figures(last) | figures, by_layer=curves, left_out=left_out)


def probe(states: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each row's label as predicted by a probe that never saw its fold."""
    model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", tol=1e-3))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return cross_val_predict(model, states, labels, cv=PredefinedSplit(folds))


def cka(first: np.ndarray, second: np.ndarray) -> float:
    """Linear CKA of [rows, width] arrays, with centred columns: 1 for the same geometry."""
    one, other = (each - each.mean(0, dtype=float) for each in (first, second))
    if len(one) < max(one.shape[1], other.shape[1]):
        one, other = one @ one.T, other @ other.T
        shared, scale = (one * other).sum(), np.linalg.norm(one) * np.linalg.norm(other)
    else:
        shared, scale = np.square(one.T @ other).sum(), np.linalg.norm(one.T @ one) * np.linalg.norm(other.T @ other)
    return float(shared / scale) if scale else 0.0


def separability(states: np.ndarray, forget: np.ndarray) -> float:
    """The squared distance between the two sets' means, over the sum of their variances."""
    one, other = states[forget].astype(float), states[~forget].astype(float)
    return float(np.square(one.mean(0) - other.mean(0)).sum() / max(one.var(0).sum() + other.var(0).sum(), 1e-12))
