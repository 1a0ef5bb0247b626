"""What the decoders make of one word. A word is read alone, so its note holds wherever the word stands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from guard.cache import Cache
from guard.detectors.legacy.identifier_decoder import Decoder, Matches
from guard.detectors.legacy.name_list import keyed_hash
from guard.detectors.legacy.windows import Window
from guard.detectors.records.decoder import Evidence, RecordDecoder
from guard.text.words import fold
from probes.activations.word_states import Streams

MEMORY_BYTES = 64 << 20
_EVERYDAY_WORDS, _EVERYDAY_BATCH, _EVERYDAY_BYTES = 3000, 250, 48 << 20
_STEM_LETTERS = 6  # what follows is mostly an ending
_WORDS_PER_BATCH = 1024


class Note(NamedTuple):
    """Each part has one entry for each stream."""

    matches: Sequence[Matches]
    evidence: Sequence[Evidence]

    @property
    def size(self) -> int:
        return 1000 + 100 * sum(map(len, self.matches)) + 8 * sum(len(one.records) for one in self.evidence)


def new_memory() -> Cache[Note]:
    return Cache(MEMORY_BYTES)


@dataclass(frozen=True)
class Records:
    decoders: Sequence[RecordDecoder]
    literals: dict[int, int]  # from a literal's keyed hash to its row in the index
    key: bytes

    def literal_rows(self, words: Sequence[str]) -> dict[int, int | None]:
        literals = ((at, literal) for at, word in enumerate(words) if (literal := as_literal(word)))
        return {at: self.literals.get(keyed_hash(self.key, literal)) for at, literal in literals}


def as_literal(word: str) -> str | None:
    """For a word that is not to be matched by its state, what must be equal.

    A similar number is another number. And among mostly Latin words, any two of another script have similar states.
    """
    if word.isdigit():
        return word.lstrip("0") or "0"
    return None if word[0].isascii() else word[:_STEM_LETTERS]


@dataclass(frozen=True)
class NoteTaker:
    streams: Streams
    decoders: Sequence[Decoder]
    records: Records | None = None
    everyday: Mapping[str, Note] = field(default_factory=dict)

    def with_everyday_words(self) -> "NoteTaker":
        """Most of any English text is a few thousand words. Their notes are taken once, before any request."""
        from wordfreq import top_n_list

        words = list(dict.fromkeys(fold(" ".join(top_n_list("en", _EVERYDAY_WORDS, "small")))))
        notes: dict[str, Note] = {}
        for at in range(0, len(words), _EVERYDAY_BATCH):
            if sum(note.size for note in notes.values()) < _EVERYDAY_BYTES:
                notes |= self.take(words[at : at + _EVERYDAY_BATCH])
        return replace(self, everyday=notes)

    def notes(self, windows: Sequence[Window]) -> dict[str, Note]:
        """For every word of the windows. Only those that are neither everyday words nor remembered are tapped."""
        notes: dict[str, Note] = {}
        missing: dict[str, list[tuple[Cache[Note], bytes]]] = {}
        for memory, word in dict.fromkeys((window.memory, word) for window in windows for word in window.read_words):
            if word in self.everyday:
                notes[word] = self.everyday[word]
            elif memory is None:
                missing.setdefault(word, [])
            elif note := memory.get(key := memory.key(word)):
                notes[word] = note
            else:
                missing.setdefault(word, []).append((memory, key))
        notes |= self.take([word for word in missing if word not in notes])
        for word, places in missing.items():
            for memory, key in places:
                memory.put(key, notes[word], notes[word].size)
        return notes

    def take(self, words: Sequence[str]) -> dict[str, Note]:
        notes: list[Note] = []
        for at in range(0, len(words), _WORDS_PER_BATCH):
            notes += self._take_batch(words[at : at + _WORDS_PER_BATCH])
        return dict(zip(words, notes, strict=True))

    def _take_batch(self, words: Sequence[str]) -> list[Note]:
        states = self.streams.read(words)
        matches = zip(*(one.matches(stream) for one, stream in zip(self.decoders, states, strict=True)), strict=True)
        if self.records is None:
            return [Note(pair, ()) for pair in matches]
        literals, decoders = self.records.literal_rows(words), self.records.decoders
        evidence = (one.evidence(stream, literals) for one, stream in zip(decoders, states, strict=True))
        return [Note(pair, rest) for pair, *rest in zip(matches, *evidence, strict=True)]
