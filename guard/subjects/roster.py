"""Who a bundle covers, as keyed hashes, so that a later list can be checked against it without holding a name."""

import json
from collections.abc import Sequence
from io import BytesIO
from typing import TypedDict

from guard.subjects.identifier_patterns import cell_identifiers
from guard.subjects.identifiers import Identifier, Subject, words_of
from guard.text.hashing import keyed_hash

_ENTRIES_AT_ONCE = 10_000


class Entry(TypedDict):
    request: str
    identifiers: list[int]


def roster(key: bytes, subjects: Sequence[Subject]) -> list[Entry]:
    return [
        Entry(request=subject.id, identifiers=[identifier_hash(key, one.words) for one in _telling(subject)])
        for subject in subjects
    ]


def roster_json(key: bytes, unlearned: Sequence[Subject], registered: Sequence[Subject]) -> bytes:
    """A bundle's file of subjects. It is written in pieces, since a million entries as objects take half a gigabyte."""
    file = BytesIO()
    file.write(json.dumps({"key": key.hex(), "registered": sorted(one.id for one in registered)})[:-1].encode())
    for part, subjects in (("entries", unlearned), ("registered_entries", registered)):
        file.write(f', "{part}": ['.encode())
        for start in range(0, len(subjects), _ENTRIES_AT_ONCE):
            entries = json.dumps(roster(key, subjects[start : start + _ENTRIES_AT_ONCE]))[1:-1]
            file.write(b", " * (start > 0) + entries.encode())
        file.write(b"]")
    file.write(b"}")
    return file.getvalue()


def missing_from(earlier: Sequence[Entry], key: bytes, subjects: Sequence[Subject]) -> list[Entry]:
    """The earlier subjects of whom a name, an alias, an e-mail address or a code would no longer be guarded."""
    absent = {number for entry in earlier for number in entry["identifiers"]}
    for one in (one for subject in subjects for one in subject.identifiers):
        # Earlier releases listed a number both with and without its prefix.
        spellings = [one, *cell_identifiers("id", one.text)] if one.kind in ("phone", "code") else [one]
        if one.kind == "name" and "," in one.text:  # and took the alias "Baker, Rose" for two
            spellings += [Identifier("name", piece) for piece in one.text.split(",")]
        absent.difference_update(
            identifier_hash(key, words_of(form)) for spelling in spellings for form in spelling.forms
        )
    return [entry for entry in earlier if not absent.isdisjoint(entry["identifiers"])]


def _telling(subject: Subject) -> list[Identifier]:
    # Names and titles that were found in the text can come and go with the retain set; these cannot.
    exact = [one for one in subject.identifiers if not one.is_decoded and one not in subject.declared]
    return [*subject.declared, *exact] or list(subject.identifiers)


def identifier_hash(key: bytes, words: Sequence[str]) -> int:
    return keyed_hash(key, f"subject {''.join(words)}")
