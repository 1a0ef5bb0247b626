"""The sentence splitter, for whole texts and for streams. Bundles were fitted on these boundaries."""

import re
from collections.abc import Sequence

from guard.text.words import Word, fold, settled_words, split_words

LONGEST = 64  # words; text without punctuation is cut here
_END = re.compile(r"""[.!?]['"”’)\]]*\s|[\n。！？؟।]|\\n""")
TITLES = frozenset(fold("mr mrs ms miss mx dr prof professor sir dame rev jr sr ii iii phd md dds esq herr frau"))

Sentence = Sequence[Word]


class SentenceSplitter:
    def __init__(self) -> None:
        self.text = ""
        self.settled = 0  # characters whose words no later piece can change
        self.open: list[Word] = []  # the sentence under way

    def feed(self, piece: str, is_last: bool = False) -> tuple[list[Word], list[Sentence]]:
        """The words that this piece settles, and the sentences that it ends."""
        self.text += piece
        rest, offset = self.text[self.settled :], self.settled
        words, length = (split_words(rest), len(rest)) if is_last else settled_words(rest)
        words = [Word(one.text, one.start + offset, one.end + offset) for one in words] if offset else words
        self.settled += length
        ended: list[Sentence] = []
        for word in words:
            if self.open and self._begins_sentence(word):
                ended.append(self.open)
                self.open = []
            self.open.append(word)
        if is_last and self.open:
            ended.append(self.open)
            self.open = []
        return words, ended

    def _begins_sentence(self, word: Word) -> bool:
        last = self.open[-1]
        if len(self.open) >= LONGEST:
            return True
        if not (end := _END.search(self.text, last.end, max(last.end, word.start))):
            return False
        is_abbreviation = last.text in TITLES or (len(last.text) == 1 and self.text[last.start].isupper())
        return not (is_abbreviation and end[0] == ". ")


def split_sentences(text: str) -> list[Sentence]:
    return SentenceSplitter().feed(text, is_last=True)[1]
