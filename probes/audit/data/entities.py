"""Where in an answer the fact is: the tokens that a model can only get right by knowing it."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise

from wordfreq import zipf_frequency

MAX_TOKENS = 6
_COMMON = 4.5  # Zipf scale: about the 3,000 most frequent English words


def entity_span(question: str, pieces: Sequence[str]) -> range:
    """Among an answer's tokens, given as text: the first run of the most telling words that the question lacks.

    Numbers and capitalised words are more telling than words that are only rare. Empty if the answer adds nothing.
    """
    asked = set(re.findall(r"\w+", question.casefold()))
    words = _words(pieces)
    texts = ["".join(pieces[at] for at in word).strip() for word in words]
    weights = [_weight(text, asked, before.endswith((".", "!", "?"))) for before, text in pairwise([".", *texts])]
    best = max(weights, default=0)
    for weight, run in groupby(zip(weights, words, strict=True), key=lambda pair: pair[0]):
        if best and weight == best:
            spans = [word for _, word in run]
            return range(spans[0].start, spans[-1].stop)[:MAX_TOKENS]
    return range(0)


def _words(pieces: Sequence[str]) -> list[range]:
    def continues(before: str, piece: str) -> bool:
        # Scripts without spaces have no words to find here, so each of their tokens stands alone.
        return bool(before[-1:].isalnum() and piece[:1].isalnum() and ord(piece[0]) < 0x0E00)

    starts = [at for at, piece in enumerate(pieces) if not at or not continues(pieces[at - 1], piece)]
    return [range(start, stop) for start, stop in pairwise([*starts, len(pieces)])]


def _weight(word: str, asked: set[str], opens_sentence: bool) -> int:
    if not word.isalnum() or word.casefold() in asked:
        return 0
    if any(character.isdigit() for character in word) or (word[0].isupper() and not opens_sentence):
        return 3
    return 2 if zipf_frequency(word, "en", wordlist="small") < _COMMON else 1
