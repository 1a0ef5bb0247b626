"""Texts that a client shows one after the other, read together where they meet."""

from collections.abc import Callable, Hashable

from guard.detectors.holdback import HoldBack
from guard.text.fragments import EDGE_CHARACTERS, joint


class JoinedText:
    """A name reaches only so far past a joint, so away from joints nothing is read, and nothing is held."""

    def __init__(self, begin: Callable[[str], HoldBack], is_spaced: bool, lead: str = "") -> None:
        """`begin` makes a reader from its lead."""
        self._begin, self._is_spaced, self._lead = begin, is_spaced, lead[-EDGE_CHARACTERS:]
        self._tail = ""
        self._source: Hashable = None
        self.length = self._last_joint = 0
        self.reader: HoldBack | None = None  # while a joint is near
        self._readers: list[tuple[int, HoldBack]] = []  # with where each began

    @property
    def released(self) -> int:
        while self._readers and (first := self._readers[0][1]) is not self.reader and first.released == len(first.text):
            self._readers.pop(0)
        return self._readers[0][0] + self._readers[0][1].released if self._readers else self.length

    def feed(self, source: Hashable, piece: str) -> int:
        """Returns where the piece begins."""
        space = ""
        if (self._tail or self._lead) and source != self._source:
            space = joint(self._tail, piece) if self._is_spaced else ""
            # A spaced reading without a space would repeat the other.
            if space or not self._is_spaced:
                self._last_joint = self.length
                if self.reader is None:
                    self.reader, self._lead = self._begin(self._lead), ""
                    self.reader.feed(self._tail)
                    self._readers.append((self.length - len(self._tail), self.reader))
        if self.reader:
            self.reader.feed(space + piece)
        self._source, self._tail = source, (self._tail + space + piece)[-EDGE_CHARACTERS:]
        self.length += len(space + piece)
        if self.reader and self.length - self._last_joint > EDGE_CHARACTERS and any(map(str.isspace, piece)):
            self.reader.close()
            self.reader = None
        return self.length - len(piece)
