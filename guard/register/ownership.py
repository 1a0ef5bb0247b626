"""Whose an id is. It never passes to another person, who would free the first or inherit their evidence."""

from collections.abc import Sequence

from rapidfuzz.distance import DamerauLevenshtein

from guard.register.encryption import RegisterKey
from guard.register.request import ErasureRequest
from guard.text.words import fold
from probes.datasets.records import Record

_OWNER_DIGITS = 4  # one name in 65,536 has the same hash: a newcomer is noticed, and the person cannot be looked up
_MOST_OWNER_HASHES = 8


def are_strangers(one: ErasureRequest, other: ErasureRequest) -> bool:
    """Two tools can number their tickets alike. A shared given name or surname does not make one person."""
    if not (one.identifiers and other.identifiers):
        return False
    if one.name and other.name and is_same_name(one.name, other.name):
        return False
    return _keys(one).keys().isdisjoint(_keys(other))


def second_person(rows: Sequence[Record]) -> Record | None:
    """The first of one id's rows that is about someone else than those before it."""
    named: list[Record] = []
    for row in rows:
        if not row.subject or any(row.subject == one.subject for one in named):
            continue
        if named and not any(is_same_name(row.subject, one.subject) or _held(row) & _held(one) for one in named):
            return row
        named.append(row)
    return None


def is_same_name(one: str, other: str) -> bool:
    """But for order, accents, further names, initials, and a corrected letter or two."""
    short, long = sorted((fold(one), fold(other)), key=len)
    if "".join(short) == "".join(long):
        return True
    is_whole = len(short) > 1 or len(long) == 1
    return is_whole and all(any(_is_same_word(word, its) for its in long) for word in short)


def owner_hashes(key: RegisterKey, request_id: str, request: ErasureRequest) -> list[str]:
    """All that a withdrawn request keeps of its person."""
    keys = list(_keys(request))[:_MOST_OWNER_HASHES] or [""]
    return [key.keyed_hash(f"owner {request_id} {one}")[:_OWNER_DIGITS] for one in keys]


def _held(row: Record) -> set[tuple[str, ...]]:
    return set(map(fold, (row.subject, *row.aliases, *row.emails, *row.phones, *row.codes)))


def _is_same_word(one: str, other: str) -> bool:
    if not (one.isalpha() and other.isalpha()):
        return one == other
    shortest = min(len(one), len(other))
    if shortest == 1:
        return one[0] == other[0]
    return DamerauLevenshtein.distance(one, other) <= (shortest >= 4) + (shortest >= 8)


def _keys(request: ErasureRequest) -> dict[str, None]:
    names = [" ".join(sorted(fold(one))) for one in (request.name, *request.aliases) if one]
    phones = ["".join(filter(str.isdigit, one))[-8:] for one in request.phones]  # with or without a country code
    others = ["".join(fold(one)) for one in (*request.emails, *request.codes)]
    return dict.fromkeys(filter(None, [*names[:1], *others, *phones, *names[1:]]))
