"""The list: keyed hashes of names, aliases, e-mail addresses and codes, so that a plain mention is never missed.

An entry is the identifier's letters without spaces. A long one also gets an entry for each letter left out, with
that letter's position, which lets a lookup accept exactly one edit and never two.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from guard.detectors.legacy.windows import CONTEXT_WORDS, Window
from guard.text.hashing import keyed_hash
from guard.text.words import fold, is_letter

_SHORTEST_WITH_AN_EDIT = 5

# What stands between a given name and a surname in JSON, forms and markup.
FIELD_LABELS = frozenset(
    fold(
        "first last middle given family name names surname forename firstname lastname middlename givenname familyname "
        "fname lname fn ln td th em strong span"
    )
)
_EDGE = 3  # one edit in a long name leaves its first or its last three letters alone


@dataclass(frozen=True)
class NameList:
    key: bytes
    hashes: frozenset[int]
    longest: int  # letters in the longest entry

    def scan(self, window: Window) -> list[list[int]]:
        """For each word, how many words long the entry that ends at each word is, and the one that may have begun."""
        words = (*window.context, *window.words)
        marks = [[0, 0] for _ in window.words]
        for row, end in enumerate(range(len(window.context), len(words))):
            for start, run, letters in self._runs_ending_at(words, end):
                is_labelled_pair = len(run) == 2 == len(letters) and end - start > 1
                if self._matches(run, letters) or (is_labelled_pair and self._has(f"~{letters}")):
                    marks[row][0] = end - start + 1
                    break
                if self._has(f"^{letters}"):
                    marks[row][1] = max(marks[row][1], end - start + 1)
        return marks

    def _runs_ending_at(self, words: Sequence[str], end: int) -> Iterator[tuple[int, tuple[str, ...], str]]:
        """Runs of words, shortest first: as they stand, and without field labels and initials."""
        whole: tuple[str, ...] = ()
        bare: tuple[str, ...] = ()
        whole_letters = bare_letters = ""
        for start in range(end, max(-1, end - CONTEXT_WORDS), -1):
            word = words[start]
            whole, whole_letters = (word, *whole), word + whole_letters
            if len(whole_letters) <= self.longest + 1:
                yield start, whole, whole_letters
            elif len(bare_letters) > self.longest:
                return
            if not (word in FIELD_LABELS or is_letter(word)):
                bare, bare_letters = (word, *bare), word + bare_letters
                if bare != whole:
                    yield start, bare, bare_letters

    def _matches(self, words: tuple[str, ...], letters: str) -> bool:
        if self._has(f"[{len(letters)}{letters[:_EDGE]}"):
            if self._has(f"={letters}") or self._has(f"= {' '.join(words)}"):
                return True
        elif not self._has(f"]{len(letters)}{letters[-_EDGE:]}"):
            return False
        return self._is_one_edit_away(letters) and not self._has(f"!{letters}")

    def _is_one_edit_away(self, letters: str) -> bool:
        if len(letters) < _SHORTEST_WITH_AN_EDIT:
            return False
        if self._has(f"-{letters}"):  # a letter left out
            return True
        for index in range(len(letters)):
            rest = letters[:index] + letters[index + 1 :]
            added, changed, swapped = f"+{rest}", f"{index}:{rest}", f"{index + 1}:{rest}:{letters[index]}"
            if (not letters[index].isdigit() and self._has(added)) or self._has(changed) or self._has(swapped):
                return True
        return False

    def _has(self, entry: str) -> bool:
        return keyed_hash(self.key, entry) in self.hashes
