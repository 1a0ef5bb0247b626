"""Readers turn text into the decoders' probabilities. They decide nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from guard.cache import Cache
from guard.detectors.legacy.identifier_decoder import Matches
from guard.detectors.legacy.name_list import NameList
from guard.detectors.legacy.windows import Window, windows_of
from guard.notes import Note, NoteTaker
from guard.readings import CHANCES, COLUMNS, LONG_TEXT_COST, Cut
from guard.text.deobfuscation import unmasked
from guard.text.sentences import Sentence, group_sentences, sentence_match, sentences_of
from guard.text.turn_boundaries import Seam
from guard.text.words import fold, split_words


class Reader(Protocol):
    def cut(self, text: str, memory: Cache[Note] | None = None) -> Cut:
        """Windows that share a `memory` have each of their words tapped once."""

    def score(self, windows: Sequence[Window]) -> list[np.ndarray]:
        """[rows, COLUMNS] for each window."""


@dataclass(frozen=True)
class WordReader:
    """The default: on each stream, identifiers decoded at every word and records at every sentence; and the list."""

    note_taker: NoteTaker
    name_list: NameList

    def cut(self, text: str, memory: Cache[Note] | None = None) -> Cut:
        words = split_words(text)
        spans, windows = [(word.start, word.end) for word in words], windows_of([word.text for word in words], memory)
        if self.note_taker.records and not isinstance(text, Seam):
            groups = group_sentences(text, words)
            spans += [(group[0].start, group[-1].end) for group in groups]
            windows += sentences_of(text, groups, memory)
        for span, plain in unmasked(text):
            spans += [span] * len(folded := fold(plain))
            windows += windows_of(folded, memory)
        return Cut(spans, windows, len(words))

    def score(self, windows: Sequence[Window]) -> list[np.ndarray]:
        notes = self.note_taker.notes(windows)
        return [
            self._record_scores(window, notes)
            if isinstance(window, Sentence)
            else self._word_scores(window, list(zip(*(notes[word].matches for word in window.read_words), strict=True)))
            for window in windows
        ]

    def _word_scores(self, window: Window, matches: Sequence[Sequence[Matches]]) -> np.ndarray:
        base, unlearned = (
            decoder.probabilities(stream)[-len(window.words) :]
            for decoder, stream in zip(self.note_taker.decoders, matches, strict=True)
        )
        inside = np.maximum(base[:, 1], unlearned[:, 1])
        rows = np.zeros((len(window.words), COLUMNS), np.float32)
        rows[:, :CHANCES] = np.column_stack([base[:, 0], unlearned[:, 0], inside, self.name_list.scan(window)])
        return rows

    def _record_scores(self, sentence: Sentence, notes: dict[str, Note]) -> np.ndarray:
        row = np.zeros((1, COLUMNS), np.float32)
        if records := self.note_taker.records:
            for stream, decoder in enumerate(records.decoders):
                evidence = {word: notes[word].evidence[stream] for word in sentence.read_words}
                match = sentence_match(decoder, sentence, evidence)
                row[0, stream] = decoder.probability(match.score)
                row[0, CHANCES] += match.chances / len(records.decoders)
                row[0, LONG_TEXT_COST] += decoder.long_text_cost / len(records.decoders)
        return row


class ContextReader(WordReader):
    """For bundles of format 1, whose decoders were trained on words that were read in their context."""

    def cut(self, text: str, memory: Cache[Note] | None = None) -> Cut:
        words = [] if isinstance(text, Seam) else split_words(text)
        return Cut([(word.start, word.end) for word in words], windows_of([word.text for word in words]), len(words))

    def score(self, windows: Sequence[Window]) -> list[np.ndarray]:
        scores = iter(self._in_context([window for window in windows if not isinstance(window, Sentence)]))
        return [self._record_scores(one, {}) if isinstance(one, Sentence) else next(scores) for one in windows]

    def _in_context(self, windows: Sequence[Window]) -> list[np.ndarray]:
        if not windows:
            return []
        passages, taker = [window.read_words for window in windows], self.note_taker
        states = (stream.split(list(map(len, passages))) for stream in taker.streams.read_in_context(passages))
        matches = (list(map(decoder.matches, stream)) for decoder, stream in zip(taker.decoders, states, strict=True))
        return [self._word_scores(window, pair) for window, *pair in zip(windows, *matches, strict=True)]
