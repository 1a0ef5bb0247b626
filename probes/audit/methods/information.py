"""How many bits a RINE pair's predictions hold about a label, measured on rows that it did not learn from."""

import numpy as np
import torch

from probes.activations.rine import Recipe, fit_pairs
from probes.audit.resampling import Resampler


def held_out_logits(pairs: np.ndarray, labels: np.ndarray, folds: np.ndarray, recipe: Recipe) -> np.ndarray:
    """From features, [..., 2, rows, width], and labellings, [count, rows]: logits, [..., 2, count, rows]."""
    learns = np.arange(folds.max() + 1)[:, None] != folds
    logits = fitted_logits(pairs, labels.repeat(len(learns), 0), np.tile(learns, (len(labels), 1)), recipe)
    if recipe.one_sided:
        # These only rank rows. Left to scale, the fold that holds the best evidence gets the faintest decoder, and
        # pooling the folds then gives an AUROC well under 0.5 on noise.
        logits = (logits - logits.mean(-1, keepdims=True)) / np.maximum(logits.std(-1, keepdims=True), 1e-9)
    by_fold = logits.reshape(*logits.shape[:-2], len(labels), *learns.shape)
    return by_fold[..., folds, np.arange(len(folds))]


def fitted_logits(pairs: np.ndarray, labels: np.ndarray, learns: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Every row's logits from each fit, [..., 2, fits, rows]. `learns` marks the rows that a fit is trained on."""
    features, targets = torch.tensor(pairs, dtype=torch.float32), torch.tensor(labels, dtype=torch.float32)
    row_weights = torch.tensor(_balanced(labels, learns), dtype=torch.float32)
    weights, biases = fit_pairs(features, targets, row_weights, recipe)
    return (weights @ features.mT + biases).numpy()


def row_bits(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """One bit less the pair's mean cross-entropy: [..., 2, rows] gives [..., rows]."""
    return 1 - np.logaddexp(0, np.where(labels, -logits, logits)).mean(-2) / np.log(2)


def bits(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A lower bound on the information. The two sides weigh the same, so the label holds exactly one bit."""
    weights = _balanced(labels, np.ones_like(labels))
    return ((row_bits(logits, labels) * weights).sum(-1) / weights.sum()).clip(min=0)


def resampled_bits(logits: np.ndarray, resampler: Resampler) -> np.ndarray:
    return resampler.balanced_mean(row_bits(logits, resampler.labels)).clip(min=0)


def _balanced(labels: np.ndarray, among: np.ndarray) -> np.ndarray:
    sides = np.stack([among & labels, among & ~labels])
    return (sides / np.maximum(sides.sum(-1, keepdims=True), 1)).sum(0)
