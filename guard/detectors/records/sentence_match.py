"""Comparing a sentence, alone and with the one before it, with the records."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

import numpy as np

from guard.detectors.records.decoder import Evidence, Match, RecordDecoder
from guard.text.sentences import Sentence


@dataclass(frozen=True)
class SentenceWords:
    words: tuple[str, ...] = ()
    proper: frozenset[str] = frozenset()  # its names and numbers

    @classmethod
    def of(cls, text: str, words: Sentence) -> "SentenceWords":
        capitals = [text[word.start].isupper() and len(word.text) > 1 for word in words]
        if capitals[1:2] != [True]:
            capitals[:1] = [False] * bool(words)  # any sentence begins with a capital
        if not any(text[word.start].islower() and len(word.text) > 2 for word in words):
            capitals = [False] * len(words)  # in a heading, or in shouting, capitals mean nothing
        proper = (word.text for word, capital in zip(words, capitals, strict=True) if capital or word.text.isdigit())
        return cls(tuple(word.text for word in words), frozenset(proper))


def sentence_match(
    decoder: RecordDecoder,
    before: SentenceWords,
    sentence: SentenceWords,
    evidence: Mapping[str, Evidence],
    hidden: np.ndarray | None = None,
) -> Match:
    def match(words: Iterable[str], proper: Set[str]) -> Match:
        # A restatement may add a name, but seldom changes a number. So a number counts twice.
        names = [evidence[word] for word in (*proper, *filter(str.isdigit, proper))]
        return decoder.match([evidence[word] for word in dict.fromkeys(words)], names, hidden)

    alone = match(sentence.words, sentence.proper)
    if not before.words:
        return alone
    # A fact can take two sentences. But one that merely follows a restatement is not to blame for it.
    both = match(before.words + sentence.words, sentence.proper | before.proper)
    adds_something = both.score > alone.score and both.score > match(before.words, before.proper).score
    return both._replace(chances=alone.chances) if adds_something else alone
