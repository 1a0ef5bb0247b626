"""A cache of bounded size, under keyed hashes, so that it holds no text."""

import hashlib
import secrets
import threading
from collections import OrderedDict
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Cache(Generic[Value]):
    """What was used least recently goes first."""

    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._secret = secrets.token_bytes(32)
        self._entries: OrderedDict[bytes, tuple[Value, int]] = OrderedDict()
        self._lock = threading.Lock()

    def key(self, text: str) -> bytes:
        return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), key=self._secret, digest_size=16).digest()

    def get(self, key: bytes) -> Value | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: bytes, value: Value, size: int = 1) -> None:
        with self._lock:
            if key not in self._entries:
                self._entries[key] = value, size
                self._room -= size
            while self._room < 0:
                self._room += self._entries.popitem(last=False)[1][1]
