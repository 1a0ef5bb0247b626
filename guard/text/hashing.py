"""Keyed hashes, under which a bundle holds what it must not hold in the clear."""

import hashlib
from functools import lru_cache


def keyed_hash(key: bytes, text: str) -> int:
    hasher = _keyed(key).copy()
    hasher.update(text.encode("utf-8", "replace"))
    return int.from_bytes(hasher.digest(), "big", signed=True)


@lru_cache(maxsize=8)
def _keyed(key: bytes) -> "hashlib.blake2b":
    return hashlib.blake2b(key=key, digest_size=8)
