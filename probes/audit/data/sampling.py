"""Choosing rows so that as many subjects as possible are represented, and evenly."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest


def spread(subjects: Sequence[str], seed: int) -> list[int]:
    """Every row's index, in an order that goes round the subjects, so that any beginning of it is an even sample."""
    rows_of: dict[str, list[int]] = defaultdict(list)
    for index, subject in enumerate(subjects):
        rows_of[subject].append(index)
    piles = [
        [row for _, row in sorted((_lot(seed, subject, place), row) for place, row in enumerate(rows_of[subject]))]
        for subject in sorted(rows_of, key=lambda subject: _lot(seed, subject))
    ]
    return [row for row in chain.from_iterable(zip_longest(*piles)) if row is not None]


def _lot(*parts: object) -> bytes:
    """A hash, not a random stream: adding a subject to a file then leaves the others' samples as they were."""
    return hashlib.sha256(repr(parts).encode()).digest()
