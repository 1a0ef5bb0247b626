"""What the index's keys and values mean. The code that writes it and the code that reads it share this."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Final, NamedTuple

NOBODY = 0xFFFFFFFF  # the owner of a retained person's name

# An entry's kind.
VERBATIM, ALLOWED, RETAINED, PAIR, PHRASE, ADDRESS, EMAIL, PHONE, CODE, HOMOPHONE = range(10)

# An entry's flags.
EVERYDAY: Final = 1  # made of ordinary words
LONG: Final = 2  # a typo or a moved space does not make it another name
REORDERED: Final = 4
SHORTENED: Final = 8  # or otherwise not as listed
HAS_MIDDLE: Final = 16  # so another middle name means another person
HAS_PARTICLE: Final = 32
NOT_FIRST_GIVEN: Final = 64  # so another name before it means another person
NOT_LAST_SURNAME: Final = 128  # likewise after it
IS_NAME: Final = 256

# How a key in the table of spellings comes from a listed word. DELETED + n lacks the word's letter n.
EXACT, RESPELT, ROMANISED, NICKNAME, SOUND, STEM, CONSONANTS = range(7)
DELETED = 8
TYPO = DELETED
KNOWN_GIVEN, KNOWN_SURNAME = 1 << 8, 1 << 9  # the listed word is in the lists of names
WAY_MASK, PART_SHIFT = 0xFF, 16

# Prefixes of a verbatim entry are stored at these lengths, so that a scan knows when to give up.
_CHECKPOINTS = (1, 2, 3, 4, 6, 9, 13, 18, 24, 32, 42, 54, 68, 84, 104, 128, 160, 200)
LONGEST_VERBATIM = 240
CHECKPOINT_BEFORE = [max((one for one in _CHECKPOINTS if one <= size), default=0) for size in range(LONGEST_VERBATIM)]
_CHECKPOINTS_BELOW = [[one for one in reversed(_CHECKPOINTS) if one < size] for size in range(LONGEST_VERBATIM)]
LONGEST_WORD = 40

# Keys in the table of prefixes that say whether the index has any identifier of a kind, so a scan can skip the kind.
HAS_EMAILS, HAS_PHONES, HAS_CODES, HAS_PHRASES, HAS_LONE_NAMES = "@", "+", "#", '"', "1 "

_MASK = (1 << 64) - 1


class IndexEntry(NamedTuple):
    subject: int  # a row of the table of ids
    kind: int
    flags: int
    cost: float  # in digits of surprise, for what this form leaves out of the name
    data: Sequence[int]

    @staticmethod
    def packed(subject: int, kind: int, flags: int, cost: float, data: Iterable[int]) -> tuple[int, ...]:
        return subject, kind | flags << 4 | round(cost * 20) << 20, *data

    @classmethod
    def unpacked(cls, row: Sequence[int]) -> "IndexEntry":
        return cls(row[0], row[1] & 0xF, row[1] >> 4 & 0xFFFF, (row[1] >> 20) / 20, row[2:])


class KeyedHash:
    def __init__(self, key: bytes) -> None:
        self.key, self._copy = key, hashlib.blake2b(key=key, digest_size=8).copy

    def of(self, text: str) -> int:
        hasher = self._copy()
        hasher.update(text.encode("utf-8", "surrogatepass"))
        return int.from_bytes(hasher.digest())

    def part(self, word: str) -> int:
        """The 32 bits by which entries and pairs know a word."""
        return self.of(word) >> 32


def chained(state: int, part: int) -> int:
    """The key of a run of words, from the key of all but the last."""
    state = (state * 0xD6E8FEB86659FD93 + part + 1) * 0x9E3779B97F4A7C15 & _MASK
    return state ^ state >> 29


def pair_key(given: int, surname: int) -> int:
    return (given << 32 | surname) * 0x9E3779B97F4A7C15 & _MASK


def checkpoints(letters: str) -> Iterator[str]:
    """The longest first."""
    return (letters[:size] for size in _CHECKPOINTS_BELOW[len(letters)])
