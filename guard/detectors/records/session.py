"""One text, sentence by sentence, against the forgotten facts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from guard.detectors.base import TextContext
from guard.detectors.records.decoder import Evidence, Match
from guard.detectors.records.sentence_match import SentenceWords, sentence_match
from guard.detectors.word_session import WordSession
from guard.policy.risk import stream_hit
from guard.policy.verdict import Hit, Place
from guard.text.sentences import Sentence
from guard.text.words import Word

if TYPE_CHECKING:
    from guard.detectors.records.detector import RecordsDetector


class RecordsSession(WordSession):
    detector: "RecordsDetector"

    def __init__(self, detector: "RecordsDetector", context: TextContext) -> None:
        super().__init__(detector, context)
        self._before = SentenceWords()
        self._chances = 0.0  # of the sentences that have ended, to match by accident
        self._unjudged: list[tuple[Sentence, list[Match]]] = []
        self._held_from: int | None = None
        self._evidence: dict[str, tuple[Evidence, ...]] = {}  # for the open sentence and the one before it
        self._totals: np.ndarray | None = None  # of that evidence, [streams, forgotten records]
        self._counted: set[str] = set()

    def read(self, words: list[Word], sentences: list[Sentence], is_last: bool) -> list[Hit]:
        self._evidence |= self.detector.features.of((self.context.caches, (word.text for word in words)))
        hits = []
        for sentence in sentences:
            self._unjudged.append((sentence, matches := self._matches(sentence)))
            self._before, self._held_from, self._totals = SentenceWords.of(self.splitter.text, sentence), None, None
            self._chances += _chances(matches)
            # The bar rises with a text's length: a prompt's whole length, and a reply's so far.
            if not self.context.is_whole:
                hits.append(self._hit(*self._unjudged.pop(), self._chances))
        if sentences:
            needed = (*self._before.words, *(word.text for word in self.splitter.open))
            self._evidence = {word: self._evidence[word] for word in needed}
        if is_last:
            hits += [self._hit(*one, self._chances) for one in self._unjudged]
        elif not self.context.is_whole:
            self._hold(len(words))
        return hits

    def is_quick(self, piece: str) -> bool:
        return self.detector.features.knows(self.context.caches, self.words_ahead(piece))

    def _hold(self, new_words: int) -> None:
        """From the word at which the open sentence became a hit. The rest can still clear it."""
        words = self.splitter.open
        if self._held_from is None and new_words and self._may_be_hit(words):
            for count in range(max(0, len(words) - new_words) + 1, len(words) + 1):
                matches = self._matches(words[:count])
                if self._hit(words[:count], matches, self._chances + _chances(matches)).score >= self.context.threshold:
                    self._held_from = words[count - 1].start
                    break
        self.safe_until = self.splitter.settled if self._held_from is None else self._held_from

    def _may_be_hit(self, sentence: Sentence) -> bool:
        """Or any beginning of it. By running totals, so that most words cost an addition and not a match."""
        decoders = self.detector.facts.decoders
        if self._totals is None:
            self._totals, self._counted = np.zeros((len(decoders), decoders[0].index.forgotten)), set()
        for word in {*self._before.words, *(word.text for word in sentence)} - self._counted:
            self._counted.add(word)
            for totals, evidence in zip(self._totals, self._evidence[word], strict=True):
                if len(places := evidence.forgotten):
                    totals[evidence.records[places]] += evidence.amounts[places]
        highest = (one.highest_probability(totals) for one, totals in zip(decoders, self._totals, strict=True))
        return max(highest) >= self.context.threshold  # no risk is above the larger probability

    def _matches(self, sentence: Sentence) -> list[Match]:
        own = SentenceWords.of(self.splitter.text, sentence)
        words = self._before.words + own.words
        return [
            sentence_match(decoder, self._before, own, {word: self._evidence[word][stream] for word in words})
            for stream, decoder in enumerate(self.detector.facts.decoders)
        ]

    def _hit(self, sentence: Sentence, matches: list[Match], chances: float) -> Hit:
        decoders, place = self.detector.facts.decoders, Place(self.context.field, sentence[0].start, sentence[-1].end)
        cost = sum(decoder.long_text_cost(chances) for decoder in decoders) / len(decoders)
        p_base, p_unlearned = (one.probability(match.score, cost) for one, match in zip(decoders, matches, strict=True))
        owners = self.detector.facts.owners[max(matches, key=lambda match: match.score).record]
        request = owners[0] if owners and owners[0] else None
        return stream_hit("records", request, place, p_base, p_unlearned, self.detector.settings.policy)


def _chances(matches: Sequence[Match]) -> float:
    return sum(match.chances for match in matches) / len(matches)
