"""Reading once the tokens that every row of a batch begins with."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from probes import architectures


def can_share(model: Any) -> bool:
    """Only plain attention: recurrent layers update their state in place, and a sliding window would count padding."""
    if getattr(model, "_is_stateful", False) or "position_ids" not in inspect.signature(model.forward).parameters:
        return False
    return all(type(layer) is DynamicLayer for layer in DynamicCache(config=model.config).layers)


@torch.no_grad()
def opened_cache(model: Any, opening: Sequence[int], rows: int) -> Any:
    cache = DynamicCache(config=model.config)
    if opening:
        call(architectures.text_model(model), cache, input_ids=torch.tensor([opening], device=model.device))
        cache.batch_repeat_interleave(rows)
    return cache


def call(module: Any, cache: Any, **inputs: Any) -> Any:
    if cache is None:
        return module(**inputs, use_cache=False)
    # The argument was renamed within the versions of transformers that we support.
    name = "cache" if "cache" in inspect.signature(module.forward).parameters else "past_key_values"
    return module(**inputs, use_cache=True, **{name: cache})
