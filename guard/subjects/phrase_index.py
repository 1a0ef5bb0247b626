"""Finding many runs of words in a text at once."""

from collections.abc import Iterable, Iterator, Sequence

from guard.subjects.identifiers import Identifier, words_of

Words = tuple[str, ...]


class PhraseIndex:
    def __init__(self, identifiers: Iterable[Identifier]) -> None:
        self._owners: dict[Words, list[Identifier]] = {}
        self._lengths: dict[str, set[int]] = {}
        for identifier in identifiers:
            for words in map(words_of, identifier.forms):
                self._owners.setdefault(words, []).append(identifier)
                self._lengths.setdefault(words[0], set()).add(len(words))

    def find(self, words: Sequence[str]) -> Iterator[tuple[Identifier, int, int]]:
        """Each identifier that occurs, with the indices of its first word and of the word after it."""
        for start, word in enumerate(words):
            for length in self._lengths.get(word, ()):
                if start + length <= len(words):
                    for identifier in self._owners.get(tuple(words[start : start + length]), ()):
                        yield identifier, start, start + length

    def occurs_in(self, words: Sequence[str]) -> bool:
        return next(self.find(words), None) is not None
