"""What a read-out needs to know of the request that it serves. Context variables carry it past the detector."""

import hashlib
import re
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

_SALT_FOR_VLLM = re.compile(r"[^@/\\\0]{1,128}")


@dataclass
class Cancellation:
    """Lets the event loop end the calls of a scorer's thread, when the caller has left or time has run out."""

    is_cancelled: bool = False
    call: Future[Any] | None = None

    def watch(self, call: Future[Any]) -> None:
        self.call = call
        if self.is_cancelled:
            call.cancel()

    def cancel(self) -> None:
        self.is_cancelled = True
        if self.call:
            self.call.cancel()


CANCELLATION: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)
CACHE_SALT: ContextVar[str | None] = ContextVar("cache_salt", default=None)


def use_cache_salt(salt: object) -> None:
    """A salted conversation must not enter everyone's prefix cache through its follow-ups."""
    if isinstance(salt, str) and salt and not _SALT_FOR_VLLM.fullmatch(salt):
        salt = hashlib.sha256(salt.encode("utf-8", "surrogatepass")).hexdigest()
    CACHE_SALT.set(salt if isinstance(salt, str) and salt else None)
