"""Checking a reply as it arrives, and releasing only what no detector still has doubts about."""

from guard.detectors.scan import Scan, ScanStep
from guard.policy.decision import DecisionPolicy
from guard.policy.sentence_hold import releasable, sentence_start
from guard.policy.verdict import Hit

_READ_AGAIN = 2000  # characters, when a text goes on after it seemed to have ended


class HoldBack:
    """One growing text. Call `feed`, run `pending()`, call `advance`; then `released` characters may go."""

    def __init__(self, unread: Scan, policy: DecisionPolicy, lead: str = "", whole_sentences: bool = True) -> None:
        """`lead` is the end of a prompt that the reply continues, so that a name across the two is seen whole.

        With `whole_sentences`, what stands before a name in its sentence is withheld too.
        """
        self._unread, self._policy, self._whole_sentences = unread, policy, whole_sentences
        self.text, self.released, self.is_cut = "", 0, False
        self.hits: list[Hit] = []
        self._begin(lead, -len(lead))

    def _begin(self, unscanned: str, offset: int) -> None:
        """`offset` is where the scan begins in `text`."""
        self._scan, self._unscanned, self._offset = self._unread.fork(), unscanned, offset
        self._judged, self._is_closed, self._must_close = 0, False, False

    def feed(self, piece: str) -> None:
        if piece and self._must_close:  # its last word was not finished after all
            self._is_closed = self._must_close = False
        elif piece and self._is_closed:
            start = max(0, self.released - _READ_AGAIN)
            self._begin(self.text[start:], start)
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
        new = [hit for hit in self._scan.hits[self._judged :] if hit.place.end + self._offset > 0]
        self.hits += new
        self._judged, was_cut, refusing = len(self._scan.hits), self.is_cut, self._policy.refusing(new)
        self.is_cut |= bool(refusing)
        if was_cut:
            return
        if self._is_closed and not refusing:
            self.released = len(self.text)
            return
        end = self._offset + min([self._scan.safe_until, *(hit.place.start for hit in refusing)])
        if self._whole_sentences:
            end = (sentence_start if refusing else releasable)(self.text, self.released, end)
        self.released = max(self.released, end)
