"""Multiplying a few rows by a matrix that never changes. A verdict spends most of its time here.

On a CPU the usual product rearranges the matrix at every call, which for a few rows costs more than the arithmetic.
"""

from contextlib import suppress

import torch
from torch import nn
from torch.nn import functional

_USUAL_ROWS = 16
_SMALLEST_STEP, _KEPT_BITS = 4, 4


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
        if not self._weight.is_mkldnn:
            return functional.linear(rows, self._weight, self._bias)
        flat = rows.flatten(0, -2)
        count = len(flat)
        if spare := _spare_rows(count):
            flat = functional.pad(flat, (0, 0, 0, spare))
        product = torch.ops.mkldnn._linear_pointwise(flat, self._weight, self._bias, "none", [], "")
        return product[:count].unflatten(0, rows.shape[:-1])


def _spare_rows(count: int) -> int:
    """oneDNN compiles and keeps a kernel for each number of rows, so numbers are rounded up to one of a few dozen."""
    return -count % max(_SMALLEST_STEP, 1 << max(0, count.bit_length() - _KEPT_BITS))
