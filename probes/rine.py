"""The RINE pair: two linear decoders, one for each model's features, trained to be right and to agree.

Kleinman et al., 2021, with the settings of Goel, Ritter and Gurevych (arXiv 2601.15111).
"""

from dataclasses import dataclass

import torch
from torch.nn import functional


@dataclass(frozen=True)
class LinearDecoder:
    weight: torch.Tensor  # [width]
    bias: torch.Tensor  # []

    def probability(self, features: torch.Tensor) -> torch.Tensor:
        return (features @ self.weight.to(features.device) + self.bias.to(features.device)).sigmoid()


def fit_pair(
    first: torch.Tensor, second: torch.Tensor, labels: torch.Tensor, beta: float = 5.0, steps: int = 1000
) -> tuple[LinearDecoder, LinearDecoder]:
    """Features are [n, width] and labels [n] of 0 or 1. Minimises `(CE1 + CE2) / 2 + beta * mean |p1 - p2|`."""
    features = torch.stack([first, second])
    mean, scale = features.mean(1, keepdim=True), features.std(1, keepdim=True).clamp(min=1e-6)
    standard, targets = (features - mean) / scale, labels.to(features).expand(2, -1)
    weight = features.new_zeros(2, features.shape[2], 1).requires_grad_()
    bias = features.new_zeros(2, 1).requires_grad_()
    optimiser = torch.optim.Adam([weight, bias], lr=1e-3)
    for _ in range(steps):
        logits = (standard @ weight)[..., 0] + bias
        disagreement = logits.sigmoid().diff(dim=0).abs().mean()
        optimiser.zero_grad()
        (functional.binary_cross_entropy_with_logits(logits, targets) + beta * disagreement).backward()
        optimiser.step()
    raw_weight = weight.detach()[..., 0] / scale[:, 0]
    raw_bias = bias.detach()[:, 0] - (raw_weight * mean[:, 0]).sum(1)
    return LinearDecoder(raw_weight[0], raw_bias[0]), LinearDecoder(raw_weight[1], raw_bias[1])
