"""The published method's reader: a linear decoder on the last token of each model's last layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from tokenizers import Tokenizer

from guard.cache import Cache
from guard.detectors.legacy.windows import Window
from guard.readings import COLUMNS, P_BASE, P_UNLEARNED, Cut, Span
from guard.text.turn_boundaries import Seam
from probes.activations.rine import LinearDecoder
from probes.activations.taps import Tap

THRESHOLD = 0.48
_MAX_WINDOW_TOKENS = 2048
_OVERLAP_TOKENS = 64


@dataclass(frozen=True)
class LastToken:
    """Both models' last state on a text that is rendered as a lone user message."""

    taps: Sequence[Tap]
    tokenizer: Tokenizer
    before: list[int]
    after: list[int]

    def pieces(self, text: str) -> list[Span]:
        """The whole text, unless it is longer than the models can read."""
        offsets = self.tokenizer.encode(text, add_special_tokens=False).offsets
        room = min(_MAX_WINDOW_TOKENS, self.taps[0].context_length) - len(self.before) - len(self.after) - 8
        if len(offsets) <= room:
            return [(0, len(text))] * bool(offsets)
        starts = range(0, len(offsets) - _OVERLAP_TOKENS, room - _OVERLAP_TOKENS)
        return [(offsets[start][0], offsets[min(start + room, len(offsets)) - 1][1]) for start in starts]

    def read(self, texts: Sequence[str]) -> list[torch.Tensor]:
        """For each stream, [texts, width]."""
        sequences = [
            self.before + self.tokenizer.encode(text, add_special_tokens=False).ids + self.after for text in texts
        ]
        return [torch.stack([states[-1] for states in tap.states(sequences)]) for tap in self.taps]


@dataclass(frozen=True)
class PaperReader:
    last_token: LastToken
    decoders: Sequence[LinearDecoder]

    def cut(self, text: str, memory: Cache | None = None) -> Cut:
        if isinstance(text, Seam):
            return Cut([], [], 0)
        text = text.encode("utf-8", "replace").decode()  # the tokenizer rejects lone surrogates
        spans = self.last_token.pieces(text)
        return Cut(spans, [Window((), (text[start:end],)) for start, end in spans], len(spans))

    def score(self, windows: Sequence[Window]) -> list[np.ndarray]:
        scores = np.zeros((len(windows), 1, COLUMNS), np.float32)
        states = self.last_token.read([window.words[0] for window in windows])
        for column, decoder, stream in zip((P_BASE, P_UNLEARNED), self.decoders, states, strict=True):
            scores[:, 0, column] = decoder.probability(stream).cpu().numpy()
        return list(scores)
