"""Checking a reply as it arrives, and releasing only what no detector still has doubts about."""

from bisect import bisect_right

from guard.detectors.scan import Scan, ScanStep
from guard.policy.decision import DecisionPolicy
from guard.policy.verdict import Hit
from guard.text.sentences import SentenceSplitter


class HoldBack:
    """One growing text. Call `feed`, run `pending()`, call `advance`; then `released` characters may go."""

    def __init__(self, unread: Scan, policy: DecisionPolicy, lead: str = "", whole_sentences: bool = False) -> None:
        """`lead` is the end of a prompt that the reply continues, so that a name across the two is seen whole.

        With `whole_sentences`, what stands before a name in its sentence is withheld too.
        """
        self._unread, self._policy, self._lead = unread, policy, lead
        self._splitter, self._sentence_starts = SentenceSplitter() if whole_sentences else None, [0]
        self.text, self.released, self.is_cut = "", 0, False
        self._begin()

    def _begin(self) -> None:
        self._scan, self._unscanned = self._unread.fork(), self._lead + self.text
        self._judged, self._is_closed, self._must_close = 0, False, False
        self.hits: list[Hit] = []

    def feed(self, piece: str) -> None:
        if piece and self._is_closed:  # its last word was not finished after all
            self._begin()
        self.text += piece
        self._unscanned += piece

    def close(self) -> None:
        self._must_close, self._is_closed = self._must_close or not self._is_closed, True

    def pending(self) -> list[ScanStep]:
        steps = self._scan.steps(self._unscanned, self._must_close)
        self._unscanned, self._must_close = "", False
        return steps

    def advance(self) -> None:
        # What lies wholly in the lead was judged with the prompt.
        new = [hit for hit in self._scan.hits[self._judged :] if hit.place.end > len(self._lead)]
        self.hits, self._judged = self.hits + new, len(self._scan.hits)
        refusing = self._policy.refusing(new)
        self.is_cut |= bool(refusing)
        if self._is_closed and not self.is_cut:
            self.released = len(self.text)
        elif refusing or not self.is_cut:
            end = min([self._scan.safe_until, *(hit.place.start for hit in refusing)])
            self.released = max(self.released, self._at_sentence_start(end) - len(self._lead))

    def _at_sentence_start(self, end: int) -> int:
        if (splitter := self._splitter) is None:
            return end
        _, ended = splitter.feed((self._lead + self.text)[len(splitter.text) :])
        self._sentence_starts += [one[0].start for one in [*ended, splitter.open][1:]]
        return self._sentence_starts[bisect_right(self._sentence_starts, end) - 1]
