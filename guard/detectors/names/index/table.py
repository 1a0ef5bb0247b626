"""A multimap from 64-bit hashes to numbers: sorted arrays for the many, and a persistent map for recent changes."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import numpy as np
from rpds import HashTrieMap

_KEYS_PER_BUCKET = 8


class Rows:
    """What is about to be added to a table."""

    def __init__(self) -> None:
        self.keys, self.values = array("Q"), array("Q")

    def add(self, key: int, value: int = 0) -> None:
        self.keys.append(key)
        self.values.append(value)


class HashTable:
    """Immutable. `keys` is sorted, and the values of one key stay in the order in which they were added."""

    def __init__(self, keys: np.ndarray, values: np.ndarray) -> None:
        self.keys, self.values = keys, values
        self._recent: HashTrieMap[int, tuple[int, ...]] = HashTrieMap()
        self._has_recent = False
        # Hashes are uniform, so their first bits say where to look, and a lookup costs the same at any size.
        bits = max(1, (len(keys) // _KEYS_PER_BUCKET).bit_length())
        self._shift = 64 - bits
        firsts = np.searchsorted(keys, np.arange(1 << bits, dtype=np.uint64) << np.uint64(self._shift))
        self._buckets = np.append(firsts, len(keys)).astype(np.uint32).data
        self._keys, self._values = keys.data, values.data

    @classmethod
    def empty(cls, dtype: type[np.unsignedinteger]) -> "HashTable":
        return cls(np.zeros(0, np.uint64), np.zeros(0, dtype))

    def get(self, key: int) -> Sequence[int]:
        bucket = key >> self._shift
        keys, end = self._keys, self._buckets[bucket + 1]
        start = bisect_left(keys, key, self._buckets[bucket], end)
        found = self._values[start : bisect_right(keys, key, start, end)] if start < end and keys[start] == key else ()
        if self._has_recent and (recent := self._recent.get(key)):
            return (*found, *recent) if found else recent
        return found

    def with_few(self, rows: Rows, is_set: bool = False) -> "HashTable":
        """In a time that does not depend on the table's size. A set takes no key twice."""
        other = object.__new__(HashTable)
        vars(other).update(vars(self))
        for key, value in zip(rows.keys, rows.values, strict=True):
            if not (is_set and other.get(key)):
                other._recent = other._recent.insert(key, (*other._recent.get(key, ()), value))
                other._has_recent = True
        return other

    def with_many(self, rows: Rows, is_set: bool = False) -> "HashTable":
        """With everything in the arrays."""
        recent = np.array([(key, one) for key, some in self._recent.items() for one in some], np.uint64).reshape(-1, 2)
        keys = np.concatenate([recent[:, 0], np.frombuffer(rows.keys, np.uint64)])
        values = np.concatenate([recent[:, 1], np.frombuffer(rows.values, np.uint64)]).astype(self.values.dtype)
        if not len(keys):
            return self
        order = np.unique(keys, return_index=True)[1] if is_set else np.argsort(keys, kind="stable")
        keys, values = keys[order], values[order]
        places = np.searchsorted(self.keys, keys, side="right")
        if is_set and len(self.keys):
            is_new = self.keys[places - 1] != keys
            keys, values, places = keys[is_new], values[is_new], places[is_new]
        return HashTable(np.insert(self.keys, places, keys), np.insert(self.values, places, values))


class RaggedArray:
    """An immutable list of short rows of numbers, stored in the same two ways."""

    def __init__(self, items: np.ndarray, ends: np.ndarray) -> None:
        self.items, self.ends = items, ends  # `ends` starts with 0
        self._items, self._ends = items.data, ends.data
        self._recent: HashTrieMap[int, Sequence[int]] = HashTrieMap()

    @classmethod
    def empty(cls, dtype: type[np.unsignedinteger]) -> "RaggedArray":
        return cls(np.zeros(0, dtype), np.zeros(1, np.uint32))

    def __len__(self) -> int:
        return len(self._ends) - 1 + len(self._recent)

    def __getitem__(self, row: int) -> Sequence[int]:
        ends = self._ends
        return self._items[ends[row] : ends[row + 1]] if row + 1 < len(ends) else self._recent[row]

    def with_few(self, rows: Sequence[Sequence[int]]) -> "RaggedArray":
        other = RaggedArray(self.items, self.ends)
        other._recent = self._recent
        for number, row in enumerate(rows, len(self)):
            other._recent = other._recent.insert(number, row)
        return other

    def with_many(self, rows: Sequence[Sequence[int]]) -> "RaggedArray":
        rows = [*(self._recent[row] for row in range(len(self._ends) - 1, len(self))), *rows]
        if not rows:
            return self
        items = np.fromiter((item for row in rows for item in row), self.items.dtype)
        ends = (np.cumsum([len(row) for row in rows]) + len(self.items)).astype(np.uint32)
        return RaggedArray(np.concatenate([self.items, items]), np.concatenate([self.ends, ends]))
