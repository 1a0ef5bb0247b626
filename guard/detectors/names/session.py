"""One text, read as it stands and, once a line has a prefix, also without the prefixes."""

import copy
from bisect import bisect_left, bisect_right
from typing import Self

from guard.detectors.base import Detector, Session, TextContext
from guard.detectors.names.index.lexicon import Lexicon
from guard.detectors.names.scanner import FoundMention, Scanner
from guard.policy.verdict import Hit, Place
from guard.text.line_prefixes import PrefixSplitter


class NamesSession(Session):
    def __init__(self, detector: Detector, context: TextContext, lexicon: Lexicon) -> None:
        super().__init__(detector, context)
        self._index, self._scanner, self._splitter = lexicon.index, Scanner(lexicon), PrefixSplitter()
        self._unprefixed: Scanner | None = None
        # Where each prefix was in the text without them, and how many characters were left out up to there.
        self._cuts, self._left_out = [-1], [0]
        self._length = self._passed = 0
        self._reported: set[tuple[str, int, int]] = set()

    def feed(self, piece: str) -> list[Hit]:
        self._length += len(piece)
        if not self._index:
            self.safe_until = self._length
            return []
        hits, safe = self._read(piece, is_last=False), self._scanner.safe_until
        if self._unprefixed:
            safe = min(safe, self._original_start(self._unprefixed.safe_until))
        self.safe_until = max(self.safe_until, safe)
        return hits

    def close(self) -> list[Hit]:
        self.safe_until = self._length
        return self._read("", is_last=True)

    def is_quick(self, piece: str) -> bool:
        return True

    def fork(self) -> Self:
        other = copy.copy(self)
        other._scanner, other._splitter = self._scanner.copy(), copy.copy(self._splitter)
        other._unprefixed = self._unprefixed.copy() if self._unprefixed else None
        other._cuts, other._left_out, other._reported = list(self._cuts), list(self._left_out), set(self._reported)
        return other

    def _read(self, piece: str, is_last: bool) -> list[Hit]:
        mentions, written, unprefixed = list[FoundMention](), "", ""
        for text, is_prefix in self._splitter.feed(piece, is_last):
            if is_prefix and self._unprefixed is None:  # up to here the two readings are one
                mentions += self._scanner.feed(written)
                self._unprefixed, written, unprefixed = self._scanner.copy(), "", ""
            if is_prefix:
                self._cuts.append(self._passed - self._left_out[-1])
                self._left_out.append(self._left_out[-1] + len(text))
            self._passed += len(text)
            written, unprefixed = written + text, unprefixed + text * (not is_prefix)
        mentions += self._scanner.feed(written, is_last)
        for subject, start, end in self._unprefixed.feed(unprefixed, is_last) if self._unprefixed else ():
            end += self._left_out[bisect_left(self._cuts, end) - 1]
            mentions.append(FoundMention(subject, self._original_start(start), end))
        return self._new_hits(mentions) if mentions else []

    def _original_start(self, offset: int) -> int:
        return offset + self._left_out[bisect_right(self._cuts, offset) - 1]

    def _new_hits(self, mentions: list[FoundMention]) -> list[Hit]:
        """Both readings can find one mention, and so can a bundle's subject and its request."""
        found = dict.fromkeys((self._index.id_of(one), start, min(end, self._length)) for one, start, end in mentions)
        new = [one for one in found if one not in self._reported]
        self._reported.update(new)
        return [Hit("names", id or None, 1.0, Place(self.context.field, *span), listed=True) for id, *span in new]
