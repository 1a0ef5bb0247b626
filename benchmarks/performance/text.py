"""Natural text of a given length. A repeated sentence would flatter anything that caches or merges."""

from collections.abc import Iterable
from random import Random
from typing import Any

from benchmarks.performance.results import Skipped


class Text:
    def __init__(self, passages: Iterable[str], tokenizer: Any) -> None:
        self._passages, self._tokenizer = list(dict.fromkeys(passages)), tokenizer
        self._random = Random(0)
        self._unused: list[str] = []

    def of(self, tokens: int) -> str:
        return "".join(self.pieces(tokens))

    def pieces(self, tokens: int) -> list[str]:
        """The text of each token. No passage comes twice in one text, nor again before the others are used up."""
        pieces = self._drawn(tokens)
        if len(pieces) < tokens:
            self._unused = self._random.sample(self._passages, len(self._passages))
            pieces = self._drawn(tokens)
        if len(pieces) < tokens:
            raise Skipped(f"it needs {tokens:,} tokens of text and has {len(pieces):,}; give more with --text")
        return pieces[:tokens]

    def _drawn(self, tokens: int) -> list[str]:
        pieces: list[str] = []
        while self._unused and len(pieces) < tokens:
            passage = "\n" * bool(pieces) + self._unused.pop()
            offsets = self._tokenizer(passage, add_special_tokens=False, return_offsets_mapping=True).offset_mapping
            ends = [end for _, end in offsets]
            pieces += [passage[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        return pieces
