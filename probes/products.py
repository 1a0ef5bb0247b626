"""Multiplying a few rows by a matrix that never changes. A verdict spends most of its time here.

On a CPU the usual product rearranges the matrix at every call, which for a few rows costs more than the arithmetic.
"""

from contextlib import suppress

import torch
from torch import nn
from torch.nn import functional

_USUAL_ROWS = 16


class FixedLinear(nn.Module):
    """`rows @ weight.T + bias`, with the weight arranged once where oneDNN can do it."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None = None) -> None:
        super().__init__()
        self._bias, self._weight = bias, weight
        if weight.device.type == "cpu" and weight.dtype == torch.float32:
            # These operators are the ones that torch.compile emits, and not every build has them.
            with suppress(AttributeError, RuntimeError):
                arranged = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _USUAL_ROWS)
                torch.ops.mkldnn._linear_pointwise(weight[:1].detach(), arranged, bias, "none", [], "")
                self._weight = arranged

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        if self._weight.is_mkldnn:
            return torch.ops.mkldnn._linear_pointwise(rows, self._weight, self._bias, "none", [], "")
        return functional.linear(rows, self._weight, self._bias)
