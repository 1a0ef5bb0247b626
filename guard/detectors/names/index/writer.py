"""Collecting the keys and entries that new subjects add to an index."""

from collections.abc import Iterable, Sequence

from guard.detectors.names.index import layout
from guard.detectors.names.index.layout import IndexEntry
from guard.detectors.names.index.snapshot import Additions, IdentifierIndex
from guard.detectors.names.index.spelling_keys import known_as, spelling_keys
from guard.detectors.names.rules import NameRules
from guard.text.vocabulary import zipf
from guard.text.words import is_unspaced


class IndexWriter:
    def __init__(self, index: IdentifierIndex, rules: NameRules, region: str | None) -> None:
        self.index, self.rules, self.region, self.hash = index, rules, region, index.hash
        self.additions = Additions()
        self.subject = layout.NOBODY
        self._first_entry = len(index.entries)
        self._posted: set[tuple[int, tuple[int, ...]]] = set()
        # What is already written. Most of a long list repeats a few thousand words.
        self._name_words: dict[str, int] = {}
        self._spelt: set[tuple[str, int]] = set()
        self._prefixes: set[str] = set()

    def flush(self, is_few: bool = False) -> IdentifierIndex:
        self.index = self.index.with_few(self.additions) if is_few else self.index.with_many(self.additions)
        self.additions, self._first_entry = Additions(), len(self.index.entries)
        self._spelt, self._prefixes = set(), set()
        return self.index

    def begin_subject(self, subject_id: str) -> None:
        self.subject = len(self.index.ids) + len(self.additions.ids)
        self.additions.ids.append(subject_id.encode("utf-8", "surrogatepass"))
        self._posted.clear()

    def end_subject(self, subject_id: str) -> None:
        """One who has no entry is not covered, and takes no row."""
        if any(entry[1] & 0xF != layout.ALLOWED for _, entry in self._posted):
            self.additions.owners.add(self.hash.of(subject_id), self.subject)
        elif not self._posted:
            self.additions.ids.pop()
        self.subject = layout.NOBODY

    def post(self, key: int, kind: int, flags: int = 0, cost: float = 0.0, data: Iterable[int] = ()) -> None:
        entry = IndexEntry.packed(self.subject, kind, flags, cost, data)
        if (key, entry) not in self._posted:
            self._posted.add((key, entry))
            self.additions.postings.add(key, self._first_entry + len(self.additions.entries))
            self.additions.entries.append(entry)

    def prefix(self, text: str) -> None:
        if text not in self._prefixes:
            self._prefixes.add(text)
            self.additions.prefixes.add(self.hash.of(text))

    def verbatim(self, words: Sequence[str], kind: int, flags: int = 0, cost: float = 0.0) -> None:
        """Its letters in a row, and where its words begin."""
        letters = "".join(words)
        if not 0 < len(letters) < layout.LONGEST_VERBATIM:
            return
        self.post(self.hash.of(letters), kind, flags, cost, [word_starts(words)])
        for start in layout.checkpoints(letters):
            if start in self._prefixes:
                break
            self.prefix(start)
        self.plain_pair(words)

    def plain_pair(self, words: Sequence[str]) -> None:
        """A scan passes over the commonest words, and over two ordinary words in a row, unless they are marked here."""
        if len(words) > 1 and zipf(words[0]) >= self.rules.everyday_zipf:
            self.prefix(f"{words[0]} ")
            if zipf(words[1]) >= self.rules.everyday_zipf:
                self.prefix(f"{words[0]} {words[1]}")

    def word(self, text: str) -> int:
        """Makes a folded word findable, with or without a typo, and returns the number by which entries know it."""
        value = self._value(text)
        is_spelt = 2 <= len(text) <= layout.LONGEST_WORD and text.isalpha() and not is_unspaced(text)
        if self._spell(text, value | layout.EXACT) and is_spelt:
            for at in range(len(text)):
                self.additions.spellings.add(self.hash.of(text[:at] + text[at + 1 :]), value | layout.DELETED + at)
        return value >> layout.PART_SHIFT

    def name_word(self, written: str, text: str) -> int:
        """The same, with its other spellings, its inflected forms and its nicknames."""
        if written not in self._name_words:
            self._name_words[written], value = self.word(text), self._value(text)
            for key_text, way in spelling_keys(written, text) if len(text) > 1 else ():
                self._spell(key_text, value | way)
        return self._name_words[written]

    def alias(self, other: str, text: str, way: int) -> None:
        self._spell(other, self._value(text) | way)

    def _spell(self, key_text: str, value: int) -> bool:
        """Whether it is new."""
        if (key_text, value) in self._spelt:
            return False
        self._spelt.add((key_text, value))
        key = self.hash.of(key_text)
        if value in self.index.spellings.get(key):
            return False
        self.additions.spellings.add(key, value)
        return True

    def _value(self, text: str) -> int:
        return self.hash.part(text) << layout.PART_SHIFT | known_as(text)


def word_starts(words: Sequence[str]) -> int:
    """A bit for each letter, among the first 32, at which a word begins."""
    bits = position = 0
    for word in words:
        bits |= 1 << position
        position += len(word)
    return bits & 0xFFFFFFFF
