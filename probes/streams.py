"""The two tapped residual streams, read word by word."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from tokenizers import Tokenizer

from probes.decoders import word_states
from probes.taps import Tap

STREAMS = ("base", "unlearned")


class Streams:
    def __init__(self, taps: Sequence[Tap], tokenizer: Tokenizer, opening: Sequence[int]) -> None:
        self.taps, self.tokenizer, self.opening = tuple(taps), tokenizer, list(opening)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        # SentencePiece tokenizers add the space before a word themselves.
        self._space = "" if len(self._encode("the")) < len(self._encode(" the")) else " "
        self.tokens = lru_cache(maxsize=1 << 16)(self._word_tokens)

    def read(self, passages: Sequence[Sequence[str]]) -> list[torch.Tensor]:
        """For each stream, [words, width]: the states of all the passages' words, one passage after another."""
        tokens = [[self.tokens(word) for word in passage] for passage in passages]
        sequences = [self.opening + [token for word in passage for token in word] for passage in tokens]
        counts = torch.tensor([len(word) for passage in tokens for word in passage])
        return [
            word_states(torch.cat([states[len(self.opening) :] for states in tap.states(sequences)]), counts)
            for tap in self.taps
        ]

    def _word_tokens(self, word: str) -> list[int]:
        # Tokenised alone, a word has the same tokens wherever it stands.
        return self._encode(self._space + word) or self.opening[-1:]

    def _encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)
