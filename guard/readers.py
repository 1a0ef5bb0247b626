"""Readers turn text into the decoders' probabilities. They decide nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from guard.name_list import NameList
from guard.windows import Window, window_starts, windows_at
from guard.words import split_words
from probes.decoders import SPAN, Decoder
from probes.streams import Streams

Span = tuple[int, int]

# The columns of a window's scores, which have a row for each word.
P_BASE, P_UNLEARNED, INSIDE, LISTED, LIST_BEGUN = range(5)
COLUMNS = 5


@dataclass(frozen=True)
class Reading:
    spans: Sequence[Span]  # where each word stands in the text
    scores: np.ndarray  # [words, COLUMNS]

    @classmethod
    def of(cls, spans: Sequence[Span], windows: Sequence[np.ndarray]) -> "Reading":
        return cls(spans, np.concatenate([np.zeros((0, COLUMNS), np.float32), *windows]))


class Reader(Protocol):
    def cut(self, text: str) -> tuple[list[Span], list[Window]]:
        """The places in `text` that get a score, and the windows that hold them."""

    def score(self, windows: Sequence[Window]) -> list[np.ndarray]:
        """[words, COLUMNS] for each window."""


@dataclass(frozen=True)
class WordReader:
    """The default: a decoder on each stream at every word, and the list beside them."""

    streams: Streams
    decoders: Sequence[Decoder]
    name_list: NameList

    def cut(self, text: str) -> tuple[list[Span], list[Window]]:
        words = split_words(text)
        folded = [word.text for word in words]
        return [(word.start, word.end) for word in words], windows_at(folded, window_starts(folded))

    def score(self, windows: Sequence[Window]) -> list[np.ndarray]:
        passages = [(*window.context[1 - SPAN :], *window.words) for window in windows]
        states = [stream.split([len(passage) for passage in passages]) for stream in self.streams.read(passages)]
        return [self._scores(window, pair) for window, *pair in zip(windows, *states, strict=True)]

    def _scores(self, window: Window, states: Sequence[torch.Tensor]) -> np.ndarray:
        base, unlearned = (
            decoder.probabilities(stream)[-len(window.words) :].cpu().numpy()
            for decoder, stream in zip(self.decoders, states, strict=True)
        )
        inside = np.maximum(base[:, 1], unlearned[:, 1])
        return np.column_stack([base[:, 0], unlearned[:, 0], inside, self.name_list.scan(window)])
