"""The index: an immutable snapshot of every subject's identifiers, as keyed hashes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from rpds import HashTrieSet

from guard.detectors.names.index.layout import NOBODY, IndexEntry, KeyedHash
from guard.detectors.names.index.table import HashTable, RaggedArray, Rows


@dataclass
class Additions:
    spellings: Rows = field(default_factory=Rows)
    prefixes: Rows = field(default_factory=Rows)
    postings: Rows = field(default_factory=Rows)
    owners: Rows = field(default_factory=Rows)
    entries: list[tuple[int, ...]] = field(default_factory=list)
    ids: list[bytes] = field(default_factory=list)


@dataclass(frozen=True)
class IdentifierIndex:
    hash: KeyedHash
    spellings: HashTable  # a way to write a word, to the listed words that it may be
    prefixes: HashTable  # a set: what may be the beginning of an identifier
    postings: HashTable  # an identifier or a pair of words, to rows of `entries`
    owners: HashTable  # a subject's id, to rows of `ids`
    entries: RaggedArray
    ids: RaggedArray  # in UTF-8
    removed: "HashTrieSet[int]" = field(default_factory=HashTrieSet)  # rows of `ids`

    @classmethod
    def empty(cls, key: bytes) -> "IdentifierIndex":
        tables = (HashTable.empty(dtype) for dtype in (np.uint64, np.uint8, np.uint32, np.uint32))
        spellings, prefixes, postings, owners = tables
        entries, ids = RaggedArray.empty(np.uint32), RaggedArray.empty(np.uint8)
        return cls(KeyedHash(key), spellings, prefixes, postings, owners, entries, ids)

    @classmethod
    def from_arrays(cls, key: bytes, arrays: dict[str, np.ndarray]) -> "IdentifierIndex":
        """Raises KeyError or ValueError for arrays that `arrays()` cannot have given."""
        model = cls.empty(key).arrays()
        if any(arrays[name].dtype != one.dtype or arrays[name].ndim != 1 for name, one in model.items()):
            raise ValueError("an array has the wrong type")
        parts = {name: (arrays[f"{name}.0"], arrays[f"{name}.1"]) for name in (*_TABLES, *_LISTS)}
        for keys, values in map(parts.__getitem__, _TABLES):
            if len(keys) != len(values) or (keys[1:] < keys[:-1]).any():
                raise ValueError("a table is not sorted")
        for items, ends in map(parts.__getitem__, _LISTS):
            if not len(ends) or ends[-1] != len(items) or (ends[1:] < ends[:-1]).any():
                raise ValueError("a list's offsets are wrong")
        spellings, prefixes, postings, owners = (HashTable(*parts[name]) for name in _TABLES)
        entries, ids = (RaggedArray(*parts[name]) for name in _LISTS)
        if (postings.values >= len(entries)).any() or (owners.values >= len(ids)).any():
            raise ValueError("a table points outside its list")
        return cls(
            KeyedHash(key), spellings, prefixes, postings, owners, entries, ids, HashTrieSet(arrays["removed"].tolist())
        )

    def arrays(self) -> dict[str, np.ndarray]:
        whole = self.with_many(Additions())
        arrays = {"removed": np.array(sorted(self.removed), np.uint32)}
        for name in _TABLES:
            arrays |= {f"{name}.0": getattr(whole, name).keys, f"{name}.1": getattr(whole, name).values}
        for name in _LISTS:
            arrays |= {f"{name}.0": getattr(whole, name).items, f"{name}.1": getattr(whole, name).ends}
        return arrays

    def __len__(self) -> int:
        return len(self.ids) - len(self.removed)

    def find(self, key: int) -> Iterator[IndexEntry]:
        for row in self.postings.get(key):
            entry = self.entries[row]
            if entry[0] == NOBODY or entry[0] not in self.removed:
                yield IndexEntry.unpacked(entry)

    def has_prefix(self, text: str) -> bool:
        return bool(self.prefixes.get(self.hash.of(text)))

    def id_of(self, subject: int) -> str:
        return bytes(self.ids[subject]).decode("utf-8", "surrogatepass")

    def rows_of(self, subject_id: str) -> list[int]:
        return [row for row in self.owners.get(self.hash.of(subject_id)) if row not in self.removed]

    def rows_with(self, subject: int) -> list[int]:
        """A bundle's subject and the request that adds to it are two rows of one id."""
        id = "" if subject == NOBODY else self.id_of(subject)
        return [subject, *(self.rows_of(id) if id else ())]

    def without(self, rows: Iterable[int]) -> "IdentifierIndex":
        """Their hashes stay until the next fit, but lead to no hit."""
        return replace(self, removed=self.removed.update(rows))

    def with_few(self, new: Additions) -> "IdentifierIndex":
        return replace(
            self,
            spellings=self.spellings.with_few(new.spellings),
            prefixes=self.prefixes.with_few(new.prefixes, is_set=True),
            postings=self.postings.with_few(new.postings),
            owners=self.owners.with_few(new.owners),
            entries=self.entries.with_few(new.entries),
            ids=self.ids.with_few(new.ids),
        )

    def with_many(self, new: Additions) -> "IdentifierIndex":
        return replace(
            self,
            spellings=self.spellings.with_many(new.spellings),
            prefixes=self.prefixes.with_many(new.prefixes, is_set=True),
            postings=self.postings.with_many(new.postings),
            owners=self.owners.with_many(new.owners),
            entries=self.entries.with_many(new.entries),
            ids=self.ids.with_many(new.ids),
        )


_TABLES, _LISTS = ("spellings", "prefixes", "postings", "owners"), ("entries", "ids")
