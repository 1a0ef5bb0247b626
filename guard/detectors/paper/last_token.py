"""The published method's features: the last token's state in each model's last layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from tokenizers import Tokenizer

from probes.activations.taps import Tap

_MAX_WINDOW_TOKENS = 2048
_OVERLAP_TOKENS = 64


@dataclass(frozen=True)
class LastToken:
    """Both models' last state on a text that is rendered as a lone user message."""

    taps: Sequence[Tap]
    tokenizer: Tokenizer
    before: list[int]
    after: list[int]

    def pieces(self, text: str) -> list[tuple[int, int]]:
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
