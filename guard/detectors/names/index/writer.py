"""Collecting the keys and entries that new subjects add to an index."""

from collections.abc import Iterable, Sequence

from guard.detectors.names.index import layout
from guard.detectors.names.index.layout import IndexEntry
from guard.detectors.names.index.snapshot import Additions, IdentifierIndex
from guard.detectors.names.rules import NameRules
from guard.detectors.names.text import spelling
from guard.text.vocabulary import is_name, zipf
from guard.text.words import is_unspaced


class IndexWriter:
    def __init__(self, index: IdentifierIndex, rules: NameRules, region: str | None) -> None:
        self.index, self.rules, self.region, self.hash = index, rules, region, index.hash
        self.additions = Additions()
        self.subject = layout.NOBODY
        self._first_entry = len(index.entries)
        self._spelt: set[tuple[str, int, int]] = set()
        self._prefixes: set[str] = set()
        self._posted: set[tuple[int, tuple[int, ...]]] = set()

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
        entry = IndexEntry(self.subject, kind, flags, cost, tuple(data)).packed()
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
            self.prefix(start)
        self.plain_pair(words)

    def plain_pair(self, words: Sequence[str]) -> None:
        """A scan passes over two ordinary words in a row, unless they are marked here."""
        if len(words) > 1 and min(zipf(words[0]), zipf(words[1])) >= self.rules.everyday_zipf:
            self.prefix(f"{words[0]} ")
            self.prefix(f"{words[0]} {words[1]}")

    def word(self, text: str, allows_typos: bool = True) -> int:
        """Makes a folded word findable, and returns the number by which entries know it."""
        part = self.hash.part(text)
        self.spelling(text, text, part, layout.EXACT)
        is_fit = allows_typos and 2 <= len(text) <= layout.LONGEST_WORD and text.isalpha() and not is_unspaced(text)
        if is_fit and self.spelling(text[1:], text, part, layout.DELETED):
            value = _value(text, part, layout.DELETED)
            for at in range(1, len(text)):
                self.additions.spellings.add(self.hash.of(text[:at] + text[at + 1 :]), value + at)
        return part

    def name_word(self, written: str, text: str) -> int:
        """The same, with its other spellings and its inflected forms."""
        part = self.word(text)
        if len(text) < 2 or (written, part, -1) in self._spelt:
            return part
        self._spelt.add((written, part, -1))
        others = spelling.respellings(written)
        for other in others:
            self.spelling(other, text, part, layout.RESPELT)
        if spelling.is_abjad(text):
            self._consonants(">", spelling.sound(text.removeprefix("ال")), text, part)
            return part
        for sounds in {spelling.sound(one) for one in (text, *others)}:
            self.spelling(f"~{spelling.sound_key(sounds)}", text, part, layout.SOUND)
            self._consonants("<", sounds, text, part)
            for stem in spelling.stems(sounds):
                self.spelling(f"-{stem}", text, part, layout.STEM)
        return part

    def spelling(self, key_text: str, text: str, part: int, way: int) -> bool:
        """Whether it is new."""
        if (key_text, part, way) in self._spelt:
            return False
        self._spelt.add((key_text, part, way))
        key, value = self.hash.of(key_text), _value(text, part, way)
        if value in self.index.spellings.get(key):
            return False
        self.additions.spellings.add(key, value)
        return True

    def _consonants(self, mark: str, sounds: str, text: str, part: int) -> None:
        if len(bare := spelling.consonants(sounds)) >= 2:
            self.spelling(mark + bare, text, part, layout.CONSONANTS)


def word_starts(words: Sequence[str]) -> int:
    """A bit for each letter, among the first 32, at which a word begins."""
    bits = position = 0
    for word in words:
        bits |= 1 << position
        position += len(word)
    return bits & 0xFFFFFFFF


def _value(text: str, part: int, way: int) -> int:
    known = layout.KNOWN_GIVEN * is_name((text,), "first") | layout.KNOWN_SURNAME * is_name((text,), "last")
    return part << layout.PART_SHIFT | known | way
