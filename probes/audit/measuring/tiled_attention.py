"""Attention that skips what a pack's mask hides. On a CPU, torch computes the whole square and masks it afterwards."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

_TILE_TOKENS = 64


class TiledMask(Tensor):
    """An additive mask, [1, 1, tokens, tokens]. To any other function it is a plain tensor, so every family works."""

    @classmethod
    def __torch_function__(cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if function is scaled_dot_product_attention and isinstance(kwargs.get("attn_mask"), cls):
            return kwargs.pop("attn_mask").attend(*args, **kwargs)
        plain = super().__torch_function__(function, types, args, kwargs)
        return plain.as_subclass(Tensor) if isinstance(plain, cls) else plain

    def attend(self, query: Tensor, key: Tensor, value: Tensor, **options: Any) -> Tensor:
        parts = [
            scaled_dot_product_attention(own, key.index_select(2, seen), value.index_select(2, seen), mask, **options)
            for own, (seen, mask) in zip(query.split(_TILE_TOKENS, 2), self._tiles, strict=True)
        ]
        return torch.cat(parts, 2)

    @cached_property
    def _tiles(self) -> list[tuple[Tensor, Tensor]]:
        """For each run of tokens: the tokens that any of them sees, and the mask over those."""
        runs = self.as_subclass(Tensor).split(_TILE_TOKENS, 2)
        return [(seen := (run[0, 0] == 0).any(0).nonzero()[:, 0], run[..., seen]) for run in runs]
