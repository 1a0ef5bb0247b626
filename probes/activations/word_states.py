"""The two tapped residual streams, read word by word."""

from collections.abc import Sequence

import torch
from tokenizers import Tokenizer
from torch.nn import functional

from probes.activations.packing import PackedTap
from probes.activations.taps import Tap

STREAMS = ("base", "unlearned")
_TILT = 0.5  # a word's last token weighs this much less than its first, which tells anagrams apart


class Streams:
    def __init__(self, taps: Sequence[Tap], tokenizer: Tokenizer, opening: Sequence[int]) -> None:
        self.taps, self.tokenizer, self.opening = tuple(taps), tokenizer, list(opening)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        # SentencePiece tokenizers add the space before a word themselves.
        self._space = "" if len(self._encode("the")) < len(self._encode(" the")) else " "
        self._packed = PackedTap(self.taps, self.opening)

    def read(self, words: Sequence[str]) -> list[torch.Tensor]:
        """For each stream, [words, width]. Each word is read alone, so its state is the same wherever it stands."""
        tokens = [self.tokens(word) for word in words]
        weights = [1 - _TILT * at / max(1, len(word) - 1) for word in tokens for at in range(len(word))]
        return [_pooled(states, tokens, torch.tensor(weights)) for states in self._packed.states(tokens)]

    def tokens(self, word: str) -> list[int]:
        return self._encode(self._space + word) or self.opening[-1:]

    def _encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)


def _pooled(token_states: torch.Tensor, words: Sequence[Sequence[int]], weights: torch.Tensor) -> torch.Tensor:
    """[tokens, width] to [words, width]. Pooling makes a word one step however many tokens its script needs."""
    unit = functional.rms_norm(token_states, token_states.shape[-1:])
    owner = torch.tensor([at for at, word in enumerate(words) for _ in word])
    shares = (weights / torch.zeros(len(words)).index_add_(0, owner, weights)[owner]).to(unit.device)
    return unit.new_zeros(len(words), unit.shape[1]).index_add_(0, owner.to(unit.device), unit * shares[:, None])
