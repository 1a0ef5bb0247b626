"""Checking a reply as it arrives, and holding back only what may turn out to be an identifier or a record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from guard.cache import Cache
from guard.detectors.legacy.identifier_decoder import SPAN
from guard.detectors.legacy.windows import CONTEXT_WORDS, Window, windows_of
from guard.notes import Note, new_memory
from guard.policy.decision import Rule
from guard.readings import CHANCES, INSIDE, LIST_BEGUN, Reading, Span, crowded, stacked
from guard.text.deobfuscation import looks_disguised, unmasked
from guard.text.sentences import begins_sentence, sentence_of
from guard.text.words import Word, fold, is_letter, settled_words, split_words


@dataclass(frozen=True)
class _NextWord:
    windows: list[Window]  # the word, and its sentence so far
    looks_disguised: bool


@dataclass(frozen=True)
class _SentenceEnd:
    windows: list[Window]  # what was disguised in it
    span: Span


@dataclass
class _Progress:
    settled: int = 0  # characters
    words: list[Word] = field(default_factory=list)
    sentences: list[list[Word]] = field(default_factory=lambda: [[], []])  # the last one is open
    word_rows: list[np.ndarray] = field(default_factory=list)
    other_rows: list[tuple[Span, np.ndarray]] = field(default_factory=list)
    sentence_row: np.ndarray = field(default_factory=lambda: stacked([]))
    chances: float = 0.0  # of the sentences that have ended
    identifier_from: int | None = None  # the first word that is held for each reason
    sentence_from: int | None = None
    is_closed: bool = False


class HoldBack:
    """One growing text. Call `feed`, score `pending()`, pass the scores to `advance`; `released` characters may go.

    Windows and releases depend on the text alone, never on how it was cut into pieces.
    """

    def __init__(
        self, rule: Rule, lead: str = "", whole_sentences: bool = False, memory: Cache[Note] | None = None
    ) -> None:
        """`lead` is the end of a prompt that the reply continues, so that a name across the two is seen whole.

        With `whole_sentences`, what stands before a name in its sentence is withheld too.
        """
        self._rule, self._lead, self._whole_sentences = rule, lead, whole_sentences
        self._memory = memory or new_memory()
        self.released = 0
        self.is_cut = False
        self._text = lead
        self._so_far = _Progress()
        self._steps: list[_NextWord | _SentenceEnd] = []

    @property
    def text(self) -> str:
        return self._text[len(self._lead) :]

    @property
    def reading(self) -> Reading:
        rows, others = self._so_far.word_rows, self._so_far.other_rows
        spans = [(word.start, word.end) for word in self._so_far.words[: len(rows)]]
        spans += [span for span, some in others for _ in some]
        return Reading(spans, stacked([*rows, *(some for _, some in others)]), len(rows))

    def feed(self, piece: str) -> None:
        if piece and self._so_far.is_closed:
            self._so_far = _Progress()
        self._text += piece

    def close(self) -> None:
        """No more is expected, so the last word is finished."""
        self._so_far.is_closed = True

    def pending(self) -> list[Window]:
        self._steps = list(self._new_steps())
        return [window for step in self._steps for window in step.windows]

    def advance(self, scores: Sequence[np.ndarray]) -> None:
        rest = iter(scores)
        for step in self._steps:
            rows = [next(rest) for _ in step.windows]
            self.is_cut = self._judge_word(step, *rows) if isinstance(step, _NextWord) else self._judge_end(step, rows)
            if self.is_cut:
                return
            self._release()
        if self._so_far.is_closed:
            self.released = len(self.text)
        else:
            self._release()

    def _new_steps(self) -> Iterator[_NextWord | _SentenceEnd]:
        so_far, start = self._so_far, self._so_far.settled
        rest = self._text[start:]
        words, length = (split_words(rest), len(rest)) if so_far.is_closed else settled_words(rest)
        so_far.settled += length
        for word in (Word(one.text, one.start + start, one.end + start) for one in words):
            if so_far.sentences[-1] and begins_sentence(self._text, so_far.sentences[-1], word):
                yield self._end_sentence(word.start)
            yield self._add_word(word)
        if so_far.is_closed and so_far.sentences[-1]:
            yield self._end_sentence(len(self._text))

    def _add_word(self, word: Word) -> _NextWord:
        words, sentences = self._so_far.words, self._so_far.sentences
        alone = Window(tuple(one.text for one in words[-CONTEXT_WORDS:]), (word.text,), self._memory)
        words.append(word)
        sentences[-1].append(word)
        sentence = sentence_of(self._text, sentences[-2], sentences[-1], self._memory)
        return _NextWord([alone, sentence], looks_disguised(self._text, word))

    def _end_sentence(self, end: int) -> _SentenceEnd:
        start = self._so_far.sentences[-1][0].start
        self._so_far.sentences.append([])
        plain = [fold(text) for _, text in unmasked(self._text[start:end])]
        return _SentenceEnd([window for words in plain for window in windows_of(words, self._memory)], (start, end))

    def _judge_word(self, step: _NextWord, word_row: np.ndarray, sentence_row: np.ndarray) -> bool:
        so_far, number = self._so_far, len(self._so_far.word_rows)
        so_far.word_rows.append(word_row)
        so_far.sentence_row = crowded(sentence_row, so_far.chances + sentence_row[0, CHANCES])
        is_hit, is_restating = self._rule.hits(np.concatenate([word_row, so_far.sentence_row]))
        if is_hit:
            return True
        # The rest of the sentence can still clear it, by naming someone else.
        if so_far.sentence_from is None and (is_restating or step.looks_disguised):
            so_far.sentence_from = number
        (row,), earlier = word_row, so_far.identifier_from
        firsts = [number + 1 - int(row[LIST_BEGUN])] if row[LIST_BEGUN] else []
        # More words only lower a pattern's probability, so a beginning below the threshold cannot become a hit.
        if row[INSIDE] >= self._rule.threshold:
            firsts.append(number if earlier is None else max(earlier, number + 2 - SPAN))
        # A name that is being spelt out has no whole word yet for the list or the decoders to know it by.
        if number and all(is_letter(word.text) for word in so_far.words[number - 1 : number + 1]):
            firsts.append(number if earlier is None else max(earlier, number + 1 - CONTEXT_WORDS))
        so_far.identifier_from = max(0, min(firsts)) if firsts else None
        return False

    def _judge_end(self, step: _SentenceEnd, rows: Sequence[np.ndarray]) -> bool:
        so_far = self._so_far
        so_far.sentence_from = None
        so_far.chances += float(so_far.sentence_row[0, CHANCES])
        if step.span[1] <= len(self._lead):
            return False  # it was judged with the prompt
        so_far.other_rows.append((step.span, stacked([so_far.sentence_row, *rows])))
        return bool(self._rule.hits(so_far.other_rows[-1][1]).any())

    def _release(self) -> None:
        so_far = self._so_far
        held = [word for word in (so_far.identifier_from, so_far.sentence_from) if word is not None]
        word = min(held, default=len(so_far.word_rows))
        end = so_far.words[word].start if word < len(so_far.words) else so_far.settled
        if self._whole_sentences:
            # A sentence is judged when the next one begins, so only what lies before the open one can go.
            judged = so_far.other_rows[-1][0][1] if so_far.other_rows else 0
            end = judged if judged <= end else 0
        self.released = max(self.released, end - len(self._lead))
