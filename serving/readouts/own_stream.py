"""One of recall's streams in this process, which gives up a conversation that nobody waits for any more."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from guard.cache import Caches
from guard.detectors.recall.readers import FollowUp, LocalStream, NextTokens, Reader
from guard.policy.verdict import ScoringError
from serving.readouts.scope import CANCELLATION


class OwnStream(LocalStream):
    def __init__(self, model: Any, caches: Caches | None) -> None:
        """`caches` keeps keys and values from one request to the next, and for the embedded engine."""
        super().__init__(model)
        self._caches = caches

    def reader(self, caches: Caches) -> Reader:
        return _CancellableReader(super().reader(self._caches or caches))

    def prefix_of(self, tokens: Sequence[int]) -> torch.Tensor | None:
        return self.known_states(tuple(tokens), self._caches) if self._caches else None


@dataclass(frozen=True)
class _CancellableReader:
    reader: Reader

    def next_tokens(self, follow_ups: Sequence[FollowUp]) -> list[NextTokens]:
        if (cancellation := CANCELLATION.get()) and cancellation.is_cancelled:
            raise ScoringError("The request has ended.")
        return self.reader.next_tokens(follow_ups)
