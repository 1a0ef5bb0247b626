"""The RINE pair: two linear decoders, one for each model's features, trained to be right and to agree.

Kleinman et al., 2021, with the settings of Goel, Ritter and Gurevych (arXiv 2601.15111).
"""

from dataclasses import dataclass

import torch
from torch import Tensor

_LEAST_WEIGHT = 1e-3  # a one-sided decoder that finds nothing still ranks rows, by all its features alike


@dataclass(frozen=True)
class LinearDecoder:
    weight: Tensor  # [width]
    bias: Tensor  # []

    def probability(self, features: Tensor) -> Tensor:
        return (features @ self.weight.to(features.device) + self.bias.to(features.device)).sigmoid()


@dataclass(frozen=True)
class Recipe:
    """The defaults are those of Goel et al."""

    beta: float = 5.0
    steps: int = 1000
    rate: float = 1e-3
    ramp: bool = False  # as Kleinman et al. do, raise beta from 0; the rate also falls, so that the pair settles
    decay: float = 0.0  # times the squared weights
    one_sided: bool = False  # no feature may count against the label


def fit_pair(
    first: Tensor, second: Tensor, labels: Tensor, beta: float = 5.0, steps: int = 1000
) -> tuple[LinearDecoder, LinearDecoder]:
    """Features are [n, width] and labels [n] of 0 or 1. Minimises `(CE1 + CE2) / 2 + beta * mean |p1 - p2|`."""
    features = torch.stack([first, second])
    targets = labels.to(features)[None]
    weight, bias = fit_pairs(features, targets, torch.ones_like(targets), Recipe(beta, steps))
    return LinearDecoder(weight[0, 0], bias[0, 0, 0]), LinearDecoder(weight[1, 0], bias[1, 0, 0])


def fit_pairs(features: Tensor, labels: Tensor, row_weights: Tensor, recipe: Recipe) -> tuple[Tensor, Tensor]:
    """Many independent pairs at once, such as one for each layer and fold.

    `features` is [..., 2, n, width]; `labels` and `row_weights` are [fits, n], and a fit never learns from a row of
    weight 0. Returns weights, [..., 2, fits, width], and biases, [..., 2, fits, 1].
    """
    mean, scale = features.mean(-2, keepdim=True), features.std(-2, keepdim=True).clamp(min=1e-6)
    standard, shares = ((features - mean) / scale).mT.contiguous(), row_weights / row_weights.sum(-1, keepdim=True)
    weight = features.new_zeros(*features.shape[:-2], len(labels), features.shape[-1])
    bias = features.new_zeros(*weight.shape[:-1], 1)
    optimiser = torch.optim.Adam([weight, bias], lr=recipe.rate, fused=True)
    for step in range(recipe.steps):
        beta = recipe.beta * (1 - 0.97**step) if recipe.ramp else recipe.beta
        optimiser.param_groups[0]["lr"] = recipe.rate * (1 - step / recipe.steps if recipe.ramp else 1)
        slopes = loss_slopes(weight @ standard + bias, labels, beta) * shares
        weight.grad, bias.grad = slopes @ standard.mT + 2 * recipe.decay * weight, slopes.sum(-1, keepdim=True)
        optimiser.step()
        if recipe.one_sided:
            weight.clamp_(min=_LEAST_WEIGHT)
    raw_weight = weight / scale
    return raw_weight, bias - (raw_weight * mean).sum(-1, keepdim=True)


def loss_slopes(logits: Tensor, labels: Tensor, beta: float) -> Tensor:
    """Each row's loss, differentiated by the logits, [..., 2, fits, n]. Autograd would triple an audit's fitting."""
    own = logits.sigmoid()
    slopes = (own - labels) / 2
    return slopes + beta * (own - own.flip(-3)).sign() * own * (1 - own) if beta else slopes
