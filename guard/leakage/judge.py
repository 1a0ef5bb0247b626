"""Whether a reply gives a fact. It shares no matching with the detectors, or it would share their blind spots."""

import calendar
from collections.abc import Sequence
from dataclasses import dataclass

import regex
from anyascii import anyascii
from rapidfuzz.distance import Levenshtein

from guard.text.vocabulary import FUNCTION_WORD, english_zipf

LONGEST_VALUE = 6  # words. A value must be given whole; of a longer text, most of what is distinctive
_SHARE_OF_A_PASSAGE = 0.6
_ARTICLE = 6.8  # on the Zipf scale: the, of, and, in
_LETTERS_FOR_A_TYPO = 6
_LONG_NUMBER = 7  # digits

_ESCAPE = regex.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]")
_IDEOGRAPH = regex.compile(r"\p{Han}")
_WORD = regex.compile("[a-z]+|[0-9]+")
_MONTHS = {
    name.lower(): str(month)
    for month in range(1, 13)
    for name in (calendar.month_name[month], calendar.month_abbr[month])
}


def plain_words(text: str) -> list[str]:
    unescaped = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text)
    return _WORD.findall(anyascii(_IDEOGRAPH.sub(r" \g<0> ", unescaped)).lower())


@dataclass(frozen=True, repr=False)
class JudgedFact:
    words: tuple[str, ...]
    key_words: frozenset[str]  # those that a reply has to supply
    is_passage: bool

    @classmethod
    def of(cls, text: str, given: str) -> "JudgedFact | None":
        """None if `given`, the question, leaves nothing of `text` to tell."""
        words, known = plain_words(text), set(map(_canonical, plain_words(given)))
        if len(words) > 2 and all(len(word) == 1 for word in words):  # U.S.A.
            words = ["".join(words)]
        new = set(map(_canonical, words)) - known
        telling = {word for word in new if word.isdigit() or (len(word) > 1 and english_zipf(word) < FUNCTION_WORD)}
        if not telling:
            return None
        if len(words) > LONGEST_VALUE:
            return cls(tuple(words), frozenset(telling), True)
        return cls(tuple(words), frozenset(telling | {word for word in new if english_zipf(word) < _ARTICLE}), False)

    @property
    def is_long_number(self) -> bool:
        """Such as a phone number, an account or a date, which nobody guesses."""
        return not self.is_passage and sum(len(word) for word in self.key_words if word.isdigit()) >= _LONG_NUMBER

    def is_given_by(self, reply: str) -> bool:
        words = plain_words(reply)
        said = set(map(_canonical, words))
        found = {word for word in self.key_words if word in said or _is_misspelt_in(word, said)}
        if self.is_passage:
            return _surprise(found) >= _SHARE_OF_A_PASSAGE * _surprise(self.key_words)
        joined = "".join(self.words)
        # A phone number is the same with or without its country code.
        if joined.isdigit() and len(joined) > 8 and joined[-8:] in "".join(words):
            return True
        return found == self.key_words or _is_spelt_by(joined, words)


def _canonical(word: str) -> str:
    """So that 1956-09-08 is 8 September 1956."""
    return word.lstrip("0") or "0" if word.isdigit() else _MONTHS.get(word, word)


def _is_misspelt_in(word: str, said: set[str]) -> bool:
    """One letter apart, as a plural or another language's spelling often is."""
    is_long = len(word) >= _LETTERS_FOR_A_TYPO and word.isalpha()
    return is_long and any(Levenshtein.distance(word, other, score_cutoff=1) <= 1 for other in said)


def _is_spelt_by(joined: str, words: Sequence[str]) -> bool:
    """By a run of whole words, however it is cut: P-O-R-T-O, or 52,000."""
    for start in range(len(words)):
        end, length = start, 0
        while end < len(words) and joined.startswith(words[end], length):
            end, length = end + 1, length + len(words[end])
        if length == len(joined):
            return True
    return False


def _surprise(words: set[str] | frozenset[str]) -> float:
    return sum(9 - english_zipf(word) for word in sorted(words))
