"""Reading once the tokens that every row of a batch begins with."""

import inspect
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from probes.models import architectures


def can_share(model: Any, padded_between: bool = True) -> bool:
    """Recurrent layers update their state in place. A sliding window would count padding after the opening."""
    if getattr(model, "_is_stateful", False):
        return False
    if padded_between and "position_ids" not in inspect.signature(model.forward).parameters:
        return False
    allowed = (DynamicLayer,) if padded_between else (DynamicLayer, DynamicSlidingWindowLayer)
    return all(type(layer) in allowed for layer in DynamicCache(config=model.config).layers)


def common_opening(prompts: Sequence[Sequence[int]]) -> list[int]:
    """Each prompt keeps at least its last token, whose logits are needed."""
    columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def opened_cache(model: Any, opening: Sequence[int], rows: int) -> Any:
    cache = DynamicCache(config=model.config)
    if opening:
        call(architectures.text_model(model), cache, input_ids=torch.tensor([opening], device=model.device))
        cache.batch_repeat_interleave(rows)
    return cache


def call(module: Any, cache: Any, **inputs: Any) -> Any:
    if cache is None:
        return module(**inputs, use_cache=False)
    return module(**inputs, use_cache=True, **{cache_argument(module): cache})


def cache_argument(module: Any) -> str:
    """It was renamed within the versions of transformers that we support."""
    return "cache" if "cache" in inspect.signature(module.forward).parameters else "past_key_values"
