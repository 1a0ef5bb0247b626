"""Long text in pieces of bounded size. Nothing is ever cut off."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from guard.cache import Cache
from guard.detectors.legacy.identifier_decoder import SPAN

WINDOW_BYTES = 480
CONTEXT_WORDS = 32  # enough for a name or a code with every letter spaced out


@dataclass(frozen=True)
class Window:
    context: tuple[str, ...]  # the words before it, so that an identifier across the boundary is seen whole
    words: tuple[str, ...]
    memory: Cache | None = field(default=None, compare=False, repr=False)  # of words that were read before

    @property
    def read_words(self) -> tuple[str, ...]:
        """Those that the decoders need. The list looks further back."""
        return self.context[1 - SPAN :] + self.words

    @property
    def identity(self) -> tuple[object, ...]:
        """All that its scores depend on."""
        return self.context, self.words


def windows_of(words: Sequence[str], memory: Cache | None = None) -> list[Window]:
    starts: list[int] = []
    size = WINDOW_BYTES
    for index, word in enumerate(words):
        if size >= WINDOW_BYTES:
            starts.append(index)
            size = 0
        size += len(word.encode()) + 1
    return [
        Window(tuple(words[max(0, start - CONTEXT_WORDS) : start]), tuple(words[start:end]), memory)
        for start, end in zip(starts, [*starts[1:], len(words)], strict=False)
    ]
