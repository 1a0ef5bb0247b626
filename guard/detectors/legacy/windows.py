"""Long text in pieces of bounded size. Nothing is ever cut off."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from guard.detectors.legacy.identifier_decoder import SPAN

WINDOW_BYTES = 480
CONTEXT_WORDS = 32  # enough for a name or a code with every letter spaced out


@dataclass(frozen=True)
class Window:
    context: tuple[str, ...]  # the words before it, so that an identifier across the boundary is seen whole
    words: tuple[str, ...]

    @property
    def read_words(self) -> tuple[str, ...]:
        """Those that the decoders need. The list looks further back."""
        return self.context[1 - SPAN :] + self.words


def windows_of(words: Sequence[str], before: Sequence[str] = ()) -> list[Window]:
    starts: list[int] = []
    size = WINDOW_BYTES
    for index, word in enumerate(words, len(before)):
        if size >= WINDOW_BYTES:
            starts.append(index)
            size = 0
        size += len(word.encode()) + 1
    words = (*before, *words)
    bounds = pairwise([*starts, len(words)])
    return [Window(words[max(0, start - CONTEXT_WORDS) : start], words[start:end]) for start, end in bounds]
