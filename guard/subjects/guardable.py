"""Identifiers that no detector could find, or that would guard the wrong words. Messages quote no value."""

import re
from collections.abc import Iterator

from guard.subjects.discovery import declared_identifiers
from probes.datasets import cells
from probes.datasets.records import Record

PARTS = ("aliases", "emails", "phones", "codes")
_EXTENSION = re.compile(r"(?i)(?<=\d)\W*(?:x|ext|extension|#)\W*\d{1,6}\s*$")
_MOST_PHONE_DIGITS = 17  # E.164's 15, after an exit code
_LOST_LETTERS = re.compile(r"\ufffd|[^\W\d]\?+[^\W\d]|(?:^| )\?+[^\W\d]|^[? ]{2,}$|[ÃÂÄÅÐÑ][\x80-\xbf‰–œ™¡˜’]")
_BETWEEN_PEOPLE = re.compile(r"[;|\t\n]| (?:and|und|&|/) ")


def without_extension(phone: str) -> str:
    return _EXTENSION.sub("", phone)


def fault_of_name(name: str) -> str | None:
    if not name or (name.replace(" ", "").isalpha() and len(name) > 1 and name.isascii() and "nd " not in name):
        return None
    if _LOST_LETTERS.search(name) and "://" not in name:
        return "has lost letters, or was saved in the wrong encoding. Save it as UTF-8"
    if re.fullmatch(r"#[A-Z/0]+[!?]", name):
        return "is a spreadsheet's error. Correct the cell"
    pieces = _BETWEEN_PEOPLE.split(name) if name.count(",") < 2 else name.split(",")
    if sum(cells.looks_like_name(piece.strip(), 2) for piece in pieces) > 1:
        return "seems to be several people's. Give each their own row or request"
    is_short = sum(map(str.isalnum, name)) < 2
    return "is too short to be told from other text" if is_short else None


def fault_of(part: str, value: str) -> str | None:
    """`part` is one of `PARTS`."""
    if part == "aliases":
        is_short = len(value) < 6 and not declared_identifiers(Record(aliases=(value,)))
        return fault_of_name(value) or ("is too short to be told from other text" if is_short else None)
    if part == "emails":
        mailbox, _, domain = value.rpartition("@")
        is_address = cells.EMAIL.fullmatch(value) and all(any(map(str.isalnum, one)) for one in (mailbox, domain))
        return None if is_address else "is not one e-mail address"
    if part == "phones":
        digits = sum(map(str.isdigit, without_extension(value)))
        return None if 6 <= digits <= _MOST_PHONE_DIGITS else f"is not one number of 6 to {_MOST_PHONE_DIGITS} digits"
    return None if declared_identifiers(Record(codes=(value,))) else "is too short: it needs 4 characters, or 6 digits"


def faults_in(record: Record) -> Iterator[str]:
    for part in PARTS:
        yield from (f"one of `{part}` {fault}" for one in getattr(record, part) if (fault := fault_of(part, one)))
