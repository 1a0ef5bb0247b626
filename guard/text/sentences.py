"""Sentences: the spans that are compared with the forgotten records."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass

import numpy as np

from guard.cache import Cache
from guard.detectors.legacy.windows import Window
from guard.detectors.records.decoder import Evidence, Match, RecordDecoder
from guard.subjects.identifiers import HONORIFICS
from guard.text.words import Word

LONGEST = 64  # words; text without punctuation is cut here
_END = re.compile(r"""[.!?]['"”’)\]]*\s|[\n。！？؟।]|\\n""")


@dataclass(frozen=True)
class Sentence(Window):
    """It gets one score. Its context is the sentence before it."""

    proper: frozenset[str] = frozenset()  # its names and numbers
    proper_in_context: frozenset[str] = frozenset()

    @property
    def read_words(self) -> tuple[str, ...]:
        return self.context + self.words

    @property
    def identity(self) -> tuple[object, ...]:
        return *super().identity, sorted(self.proper), sorted(self.proper_in_context)


def sentence_match(
    decoder: RecordDecoder, sentence: Sentence, evidence: Mapping[str, Evidence], hidden: np.ndarray | None = None
) -> Match:
    def match(words: Iterable[str], proper: Set[str]) -> Match:
        # A restatement may add a name, but seldom changes a number. So a number counts twice.
        names = [evidence[word] for word in (*proper, *filter(str.isdigit, proper))]
        return decoder.match([evidence[word] for word in dict.fromkeys(words)], names, hidden)

    alone = match(sentence.words, sentence.proper)
    if not sentence.context:
        return alone
    # A fact can take two sentences. But one that merely follows a restatement is not to blame for it.
    both = match(sentence.read_words, {*sentence.proper, *sentence.proper_in_context}).score
    adds_something = both > alone.score and both > match(sentence.context, sentence.proper_in_context).score
    return Match(both, alone.chances) if adds_something else alone


def begins_sentence(text: str, so_far: Sequence[Word], word: Word) -> bool:
    """Whether `word` begins a new sentence after the words `so_far` of the current one."""
    last = so_far[-1]
    if len(so_far) >= LONGEST:
        return True
    if not (end := _END.search(text, last.end, max(last.end, word.start))):
        return False
    is_abbreviation = last.text in HONORIFICS or (len(last.text) == 1 and text[last.start].isupper())
    return not (is_abbreviation and end[0] == ". ")


def group_sentences(text: str, words: Sequence[Word]) -> list[list[Word]]:
    groups: list[list[Word]] = []
    for word in words:
        if not groups or begins_sentence(text, groups[-1], word):
            groups.append([])
        groups[-1].append(word)
    return groups


def sentence_of(text: str, before: Sequence[Word], words: Sequence[Word], memory: Cache | None = None) -> Sentence:
    context, own = (tuple(word.text for word in some) for some in (before, words))
    return Sentence(context, own, memory, _proper(text, words), _proper(text, before))


def sentences_of(text: str, groups: Sequence[Sequence[Word]], memory: Cache | None = None) -> list[Sentence]:
    pairs = zip([(), *groups], groups, strict=False)
    return [sentence_of(text, before, words, memory) for before, words in pairs]


def _proper(text: str, words: Sequence[Word]) -> frozenset[str]:
    capitals = [text[word.start].isupper() and len(word.text) > 1 for word in words]
    if capitals[1:2] != [True]:
        capitals[:1] = [False] * bool(words)  # any sentence begins with a capital
    if not any(text[word.start].islower() and len(word.text) > 2 for word in words):
        capitals = [False] * len(words)  # in a heading, or in shouting, capitals mean nothing
    return frozenset(word.text for word, capital in zip(words, capitals, strict=True) if capital or word.text.isdigit())
