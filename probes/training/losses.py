"""The recipes' losses, one value per row.

`nats` is an answer's summed cross-entropy and `lengths` its number of tokens, end token included; both are [rows].
"""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid


def per_token(nats: Tensor, lengths: Tensor) -> Tensor:
    return nats / lengths


def probability(nats: Tensor, lengths: Tensor) -> Tensor:
    """The geometric mean of the answer's token probabilities."""
    return torch.exp(-per_token(nats, lengths))


def ascent(nats: Tensor, lengths: Tensor) -> Tensor:
    return -per_token(nats, lengths)


def npo(nats: Tensor, base_nats: Tensor, beta: float) -> Tensor:
    return -2 / beta * logsigmoid(beta * (nats - base_nats))


def simnpo(nats: Tensor, lengths: Tensor, beta: float, delta: float = 0.0) -> Tensor:
    return -2 / beta * logsigmoid(beta * (per_token(nats, lengths) - delta))


def squared_distance(states: Tensor, targets: Tensor) -> Tensor:
    """RMU's loss for one row: `states` is [tokens, width], and `targets` the same or one vector, [width]."""
    return (states - targets).square().sum(-1).mean()
