"""Long text in pieces of bounded size. Nothing is ever cut off."""

from collections.abc import Sequence
from dataclasses import dataclass

WINDOW_BYTES = 480
CONTEXT_WORDS = 32  # enough for a name or a code with every letter spaced out


@dataclass(frozen=True)
class Window:
    context: tuple[str, ...]  # the words before it, so that an identifier across the boundary is seen whole
    words: tuple[str, ...]


def window_starts(words: Sequence[str], first: int = 0, window_bytes: int = WINDOW_BYTES) -> list[int]:
    """Where windows begin. A boundary depends only on the words before it, so a stream is cut like a whole text."""
    starts: list[int] = []
    size = window_bytes
    for index in range(first, len(words)):
        if size >= window_bytes:
            starts.append(index)
            size = 0
        size += len(words[index].encode()) + 1
    return starts


def windows_at(words: Sequence[str], starts: Sequence[int]) -> list[Window]:
    return [
        Window(tuple(words[max(0, start - CONTEXT_WORDS) : start]), tuple(words[start:end]))
        for start, end in zip(starts, [*starts[1:], len(words)], strict=False)
    ]
