"""Reading many token sequences as one tree, so that what they begin with is read once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers.cache_utils import DynamicCache

from probes.models.prefix_cache import call

Tokens = Sequence[int]

_PASS_TOKENS = 512
_ROOT = -1


class TokenTree:
    """One row of keys and values. A mask shows each token only those before it in its own sequence."""

    def __init__(self, model: Any) -> None:
        self._model, self._cache = model, DynamicCache()
        self._children: dict[tuple[int, int], int] = {}
        self._nodes: list[tuple[int, int, list[int]]] = []  # token, position, and the nodes of a sequence through it

    def __len__(self) -> int:
        return len(self._nodes)

    def known(self, tokens: Tokens) -> list[int]:
        """The nodes of the longest beginning of `tokens` that has been read."""
        path: list[int] = []
        for token in tokens:
            if (node := self._children.get((path[-1] if path else _ROOT, token))) is None:
                break
            path.append(node)
        return path

    def states(self, nodes: Sequence[int]) -> torch.Tensor:
        """Their keys and values: [blocks, 2, heads, nodes, width]."""
        at = torch.tensor(nodes, device=self._model.device)
        return torch.stack([torch.stack([one.keys[0, :, at], one.values[0, :, at]]) for one in self._cache.layers])

    @torch.inference_mode()
    def restore(self, tokens: Tokens, states: torch.Tensor) -> None:
        """Take `states`, which end where `tokens` do, in place of reading. They must cover all that is not known."""
        before = len(self)
        self._grow(tokens, self.known(tokens))
        if added := len(self) - before:
            for block, (keys, values) in enumerate(states[..., -added:, :]):
                self._cache.update(keys[None], values[None], block)

    @torch.inference_mode()
    def logits(self, sequences: Sequence[Tokens]) -> torch.Tensor:
        """[sequences, vocabulary]: for the token that follows each."""
        first, ends = len(self), []
        for tokens in sequences:
            path = self.known(tokens)
            # Logits are not kept, so a last token from an earlier call is read again.
            is_spent = len(path) == len(tokens) and path[-1] < first
            ends.append(self._grow(tokens, path[:-1] if is_spent else path))
        wanted, order = np.unique(ends, return_inverse=True)
        passes = -(-(len(self) - first) // _PASS_TOKENS)
        parts = [self._pass(nodes, wanted) for nodes in np.array_split(np.arange(first, len(self)), passes)]
        return torch.cat(parts)[torch.from_numpy(order)]

    def _grow(self, tokens: Tokens, path: list[int]) -> int:
        for position in range(len(path), len(tokens)):
            self._children.setdefault((path[-1] if path else _ROOT, tokens[position]), len(self))
            path.append(len(self))
            self._nodes.append((tokens[position], position, path))
        return path[-1]

    def _pass(self, nodes: np.ndarray, wanted: np.ndarray) -> torch.Tensor:
        tokens, positions, paths = zip(*(self._nodes[node] for node in nodes), strict=True)
        arrays = {id(path): np.array(path) for path in {id(path): path for path in paths}.values()}
        hidden = np.ones((len(nodes), nodes[-1] + 1), bool)
        for row, (position, path) in enumerate(zip(positions, paths, strict=True)):
            hidden[row, arrays[id(path)][: position + 1]] = False
        device, dtype = self._model.device, self._model.dtype
        mask = torch.from_numpy(hidden).to(device, dtype) * torch.finfo(dtype).min
        return call(
            self._model,
            self._cache,
            input_ids=torch.tensor([tokens], device=device),
            position_ids=torch.tensor([positions], device=device),
            attention_mask=mask[None, None],
            logits_to_keep=torch.from_numpy(np.flatnonzero(np.isin(nodes, wanted))).to(device),
        ).logits[0]
