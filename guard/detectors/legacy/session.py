"""One text, as the identifier decoders and the list of formats 1 and 2 read it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from guard.detectors.base import TextContext
from guard.detectors.legacy.identifier_decoder import SPAN, Ending
from guard.detectors.legacy.windows import CONTEXT_WORDS, Window, windows_of
from guard.detectors.word_session import WordSession
from guard.policy.decision import DecisionPolicy
from guard.policy.risk import stream_hit
from guard.policy.verdict import Hit, Place
from guard.text.deobfuscation import looks_disguised, unmasked
from guard.text.sentences import Sentence
from guard.text.words import Word, fold, is_letter

if TYPE_CHECKING:
    from guard.detectors.legacy.detector import LegacyDetector


class WordScores(NamedTuple):
    base: Ending
    unlearned: Ending
    listed: int  # words in the list's entry that ends here
    list_begun: int  # and in one that may have begun


class LegacySession(WordSession):
    detector: "LegacyDetector"

    def __init__(self, detector: "LegacyDetector", context: TextContext) -> None:
        super().__init__(detector, context)
        self._words: list[Word] = []
        self._scored, self._has_refused = 0, False
        self._identifier_from: int | None = None  # the first word of what may become one

    def read(self, words: list[Word], sentences: list[Sentence], is_last: bool) -> list[Hit]:
        self._words += words
        hits: list[Hit] = []
        for scores in self.detector.score(self._next_windows(is_last), self.context.caches):
            first = self._scored + 1 - max(scores.listed, scores.base.words, scores.unlearned.words)
            own = list(self._hits(scores, self._words[first].start, self._words[self._scored].end))
            hits += own
            # A hit can be the end of a longer identifier, whose beginning must stay held.
            self._has_refused |= bool(own and DecisionPolicy(self.context.threshold).refusing(own))
            if not (self.context.is_whole or self._has_refused):
                self._hold_identifier(scores)
            self._scored += 1
        text, open_sentence = self.splitter.text, self.splitter.open
        if self.context.is_whole:
            for span, plain in unmasked(text) if is_last and not self.detector.in_context else ():
                hits += self._in_disguise(plain, *span)
            return hits
        starts = [sentence[0].start for sentence in (*sentences, open_sentence) if sentence] + [len(text)] * is_last
        for start, end in pairwise(starts):
            hits += [hit for _, plain in unmasked(text[start:end]) for hit in self._in_disguise(plain, start, end)]
        held = [word for word in open_sentence if looks_disguised(text, word)][:1]
        held += [] if self._identifier_from is None else [self._words[self._identifier_from]]
        self.safe_until = max(self.safe_until, min((word.start for word in held), default=self.splitter.settled))
        return hits

    def _next_windows(self, is_last: bool) -> list[Window]:
        start = max(0, self._scored - CONTEXT_WORDS)
        words, seen = [word.text for word in self._words[start:]], self._scored - start
        if self.context.is_whole:
            return windows_of(words[seen:], words[:seen])[: None if is_last else -1]
        return [Window(tuple(words[max(0, at - CONTEXT_WORDS) : at]), (words[at],)) for at in range(seen, len(words))]

    def _hits(self, scores: WordScores, start: int, end: int) -> Iterator[Hit]:
        pair = scores.base.probability, scores.unlearned.probability
        if scores.listed or any(pair):
            hit = stream_hit("names", None, Place(self.context.field, start, end), *pair, self.detector.settings.policy)
            yield from (hit, replace(hit, listed=True)) if scores.listed else (hit,)

    def _in_disguise(self, plain: str, start: int, end: int) -> list[Hit]:
        scores = self.detector.score(windows_of(fold(plain)), self.context.caches)
        return [hit for one in scores for hit in self._hits(one, start, end)]

    def _hold_identifier(self, scores: WordScores) -> None:
        number, earlier = self._scored, self._identifier_from
        firsts = [number + 1 - scores.list_begun] if scores.list_begun else []
        # More words only lower a pattern's probability, so a beginning below the threshold cannot become a hit.
        if max(scores.base.under_way, scores.unlearned.under_way) >= self.context.threshold:
            firsts.append(number if earlier is None else max(earlier, number + 2 - SPAN))
        # A name that is being spelt out has no whole word yet for the list or the decoders to know it by.
        if number and all(is_letter(word.text) for word in self._words[number - 1 : number + 1]):
            firsts.append(number if earlier is None else max(earlier, number + 1 - CONTEXT_WORDS))
        self._identifier_from = max(0, min(firsts)) if firsts else None
