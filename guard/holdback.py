"""Checking a reply as it arrives, and holding back only what may turn out to be an identifier."""

import re
from collections.abc import Sequence

import numpy as np

from guard.readers import COLUMNS, INSIDE, LIST_BEGUN, Reading
from guard.rule import Rule
from guard.windows import Window, window_starts, windows_at
from guard.words import Word, settled_words, split_words
from probes.decoders import SPAN

# The open window is tapped again for each new word, so a reply's windows are small.
_WINDOW_BYTES = 64
_SENTENCE_END = re.compile(r"""(?<![A-Z])[.!?]["”]?\s|[\n。！？]""")


class HoldBack:
    """One growing text. Call `feed`, score `pending()`, pass the scores to `advance`; `released` characters may go.

    Windows and releases depend on the text alone, never on how it was cut into pieces.
    """

    def __init__(self, rule: Rule, lead: str = "", whole_sentences: bool = False) -> None:
        """`lead` is the end of a prompt that the reply continues, so that a name across the two is seen whole.

        With `whole_sentences`, what stands before a name in its sentence is withheld too.
        """
        self._rule, self._lead, self._whole_sentences = rule, lead, whole_sentences
        self._cleared = len(lead)  # the text up to here holds no identifier
        self.released = 0
        self.is_cut = False
        self._text = lead
        self._start_over()

    def _start_over(self) -> None:
        self._words: list[Word] = []
        self._folded: list[str] = []
        self._scores: list[np.ndarray] = []
        self._starts = [0]
        self._settled = self._judged = 0
        self._held: int | None = None
        self._is_closed = False

    @property
    def text(self) -> str:
        return self._text[len(self._lead) :]

    @property
    def reading(self) -> Reading:
        return Reading.of([(word.start, word.end) for word in self._words], self._scores)

    def feed(self, piece: str) -> None:
        if piece and self._is_closed:
            self._start_over()
        self._text += piece

    def close(self) -> None:
        """No more is expected, so the last word is finished."""
        self._is_closed = True

    def pending(self) -> list[Window]:
        rest = self._text[self._settled :]
        words, length = (split_words(rest), len(rest)) if self._is_closed else settled_words(rest)
        self._words += [Word(word.text, word.start + self._settled, word.end + self._settled) for word in words]
        self._folded += [word.text for word in words]
        self._settled += length
        if self._judged == len(self._words):
            return []
        self._starts = window_starts(self._folded, self._starts[-1], _WINDOW_BYTES)
        return windows_at(self._folded, self._starts)

    def advance(self, scores: Sequence[np.ndarray]) -> None:
        rows = np.concatenate(scores)[self._judged - self._starts[0] :] if scores else np.zeros((0, COLUMNS))
        self._scores += [rows] if scores else []
        for row, is_hit in zip(rows, self._rule.hits(rows), strict=True):
            if is_hit:
                self.is_cut = True
                self._release_to(self._judged if self._held is None else self._held)
                return
            self._hold(row)
            self._judged += 1
            self._release_to(self._judged if self._held is None else self._held)
        if self._is_closed:
            self.released = len(self.text)
        elif self._held is None:
            self._release_to(len(self._words))

    def _hold(self, row: np.ndarray) -> None:
        """Move the first held word, given the scores of the word being judged."""
        firsts = [self._judged + 1 - int(row[LIST_BEGUN])] if row[LIST_BEGUN] else []
        # More words only lower a pattern's probability, so a beginning below the threshold cannot become a hit.
        if row[INSIDE] >= self._rule.threshold:
            firsts.append(self._judged if self._held is None else max(self._held, self._judged + 2 - SPAN))
        self._held = max(0, min(firsts)) if firsts else None

    def _release_to(self, word: int) -> None:
        end = self._words[word].start if word < len(self._words) else self._settled
        start, self._cleared = max(0, self._cleared - 2), max(self._cleared, end)
        if self._whole_sentences:
            end = max((found.end() for found in _SENTENCE_END.finditer(self._text, start, end)), default=0)
        self.released = max(self.released, end - len(self._lead))
