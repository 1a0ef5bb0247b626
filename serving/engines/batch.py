"""Sequences that share a forward pass, and can join and leave between any two tokens.

transformers' own continuous batching samples inside its loop, without a request's seed, penalties or alternatives.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.functional import pad
from transformers.cache_utils import DynamicCache

from probes.models.prefix_cache import cache_argument

# Families that are tested to give a padded row the logits that it has alone. In any other, sequences take turns.
_PADDING_IS_HARMLESS = frozenset(
    ["llama", "qwen2", "qwen3", "gemma2", "gemma3_text", "mistral", "phi", "phi3", "gpt2"],
)
_MOST_PADDING = 4096  # tokens over all rows: padding takes as much memory and time as text


def can_share(model: Any) -> bool:
    config = model.config.get_text_config()
    # LongRoPE picks its frequencies by the longest row, so one long request would change the others' replies.
    return config.model_type in _PADDING_IS_HARMLESS and "longrope" not in str(getattr(config, "rope_parameters", ""))


class Batch:
    """One key-value cache, whose rows are padded on the left to the longest."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._cache: Any = None
        self._lengths: list[int] = []
        self._cache_argument = cache_argument(model)

    def begin(self, prompt: Sequence[int], known: torch.Tensor | None = None) -> torch.Tensor:
        """Read the first row's prompt. Returns its next token's logits, [1, vocabulary].

        `known` has the keys and values of its first tokens: [blocks, 2, heads, tokens, head width].
        """
        self._lengths = [len(prompt)]
        if known is not None:
            self._cache, prompt = DynamicCache(config=self._model.config), prompt[known.shape[-2] :]
            for block, (keys, values) in enumerate(known):
                self._cache.update(keys[None], values[None], block)
        return self._forward(input_ids=torch.tensor([prompt]))

    def advance(self, tokens: Sequence[int]) -> torch.Tensor:
        """Add a token to each row. Returns the next tokens' logits, [rows, vocabulary]."""
        inputs, positions = {"input_ids": torch.tensor(tokens)[:, None]}, torch.tensor(self._lengths)[:, None]
        if min(self._lengths) < (width := max(self._lengths)):
            inputs |= {"position_ids": positions, "attention_mask": torch.arange(width + 1) >= width - positions}
        self._lengths = [length + 1 for length in self._lengths]
        return self._forward(**inputs)

    def has_room_for(self, other: "Batch") -> bool:
        lengths = self._lengths + other._lengths
        return max(lengths) * len(lengths) - sum(lengths) <= _MOST_PADDING

    def absorb(self, other: "Batch") -> None:
        """Put the rows of `other` below these."""
        for layer, added in zip(self._cache.layers, other._cache.layers, strict=True):
            layer.keys, layer.values = _stacked(layer.keys, added.keys), _stacked(layer.values, added.values)
        self._set_lengths(self._lengths + other._lengths)

    def keep(self, rows: Sequence[int]) -> None:
        """Drop the other rows, and the padding that only they called for."""
        self._set_lengths([self._lengths[row] for row in rows])
        width = max(self._lengths)
        for layer in self._cache.layers:
            layer.keys, layer.values = layer.keys[rows, :, -width:], layer.values[rows, :, -width:]

    def _set_lengths(self, lengths: list[int]) -> None:
        self._lengths = lengths
        for layer in self._cache.layers:
            if layer.is_sliding:  # it stores only its window, so it counts the tokens apart
                layer.cumulative_length = max(lengths)

    def _forward(self, **inputs: torch.Tensor) -> torch.Tensor:
        arguments = {name: value.to(self._model.device) for name, value in inputs.items()}
        output = self._model(**arguments, **{self._cache_argument: self._cache}, use_cache=True, logits_to_keep=1)
        self._cache = output[self._cache_argument]
        return output.logits[:, -1].float().cpu()


def _stacked(*caches: torch.Tensor) -> torch.Tensor:
    """Each is [rows, heads, tokens, head width]."""
    width = max(cache.shape[2] for cache in caches)
    return torch.cat([pad(cache, (0, 0, width - cache.shape[2], 0)) for cache in caches])
