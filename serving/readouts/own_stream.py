"""One of recall's streams in this process, which gives up a conversation that nobody waits for any more."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakSet

import torch

from guard.cache import Caches
from guard.detectors.recall.readers import LocalStream, Reader
from guard.policy.verdict import ScoringError
from serving.readouts.scope import CANCELLATION

_CANCELLABLE: WeakSet[Any] = WeakSet()  # models outlive a bundle


class OwnStream(LocalStream):
    def __init__(self, model: Any, caches: Caches | None) -> None:
        """`caches` keeps keys and values from one request to the next, and for the embedded engine."""
        super().__init__(model)
        self._caches = caches
        if model not in _CANCELLABLE:  # before each block, since one pass over a long context can take a minute
            _CANCELLABLE.add(model)
            for blocks in (one for one in model.modules() if isinstance(one, torch.nn.ModuleList)):
                for block in blocks:
                    block.register_forward_pre_hook(_stop_if_cancelled)

    def reader(self, caches: Caches) -> Reader:
        return super().reader(self._caches or caches)

    def prefix_of(self, tokens: Sequence[int]) -> torch.Tensor | None:
        return self.known_states(tuple(tokens), self._caches) if self._caches else None


def _stop_if_cancelled(*_: object) -> None:
    if (cancellation := CANCELLATION.get()) and cancellation.is_cancelled:
        raise ScoringError("The request has ended.")
