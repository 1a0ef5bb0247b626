"""Caches of bounded size, under keyed hashes, so that they hold no text."""

import hashlib
import secrets
import threading
from operator import itemgetter
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

Value = TypeVar("Value")


class Cache(Generic[Value]):
    def __init__(self, capacity: int) -> None:
        self._entries: LRUCache[bytes, tuple[Value, int]] = LRUCache(capacity, getsizeof=itemgetter(1))
        self._secret, self._lock = secrets.token_bytes(32), threading.Lock()

    def key(self, text: str) -> bytes:
        return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), key=self._secret, digest_size=16).digest()

    def get(self, key: bytes) -> Value | None:
        with self._lock:
            return self._entries[key][0] if key in self._entries else None

    def put(self, key: bytes, value: Value, size: int = 1) -> None:
        if size <= self._entries.maxsize:
            with self._lock:
                self._entries[key] = value, size


class Caches:
    """What detectors remember between texts. A server shares one among all requests, unless its cache is off."""

    def __init__(self) -> None:
        self._caches: dict[str, Cache[Any]] = {}

    def named(self, name: str, capacity: int) -> Cache[Any]:
        return self._caches.get(name) or self._caches.setdefault(name, Cache(capacity))
