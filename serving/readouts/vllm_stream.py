"""One of recall's streams on a vLLM. It gives read-outs only while it answers the test prompts as it did at `fit`."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from guard.cache import Caches
from guard.detectors.recall.readers import FollowUp, NextTokens, Reader
from guard.detectors.recall.reference_readouts import ReferenceReadouts
from guard.loaded import LoadedBundle
from guard.policy.verdict import ScoringError
from serving.engines.upstream import Upstream
from serving.errors import ApiError
from serving.readouts import completions
from serving.readouts.scope import CACHE_SALT, CANCELLATION
from serving.telemetry.decisions import log

RECHECK_SECONDS = 25.0  # weights can change behind an address with no sign of it


class ReadoutMismatch(ScoringError):
    """The server answers, and not as the model that the bundle was fitted on."""


class VllmStream:
    """Made on the event loop, which does its network calls. Detectors `read` from any other thread."""

    def __init__(self, name: str, upstream: Upstream, reference: ReferenceReadouts, timeout: float) -> None:
        self.name, self.upstream, self._reference, self._timeout = name, upstream, reference, timeout
        self._loop = asyncio.get_running_loop()
        self._revision: int | None = None  # the upstream's, when it was last compared
        self._mismatch: str | None = None
        self._compared_at, self.mismatches, self.answered = 0.0, 0, 0
        self._comparing: asyncio.Task[str | None] | None = None

    def reader(self, caches: Caches) -> Reader:
        return _VllmReader(self)

    def read(self, follow_ups: Sequence[FollowUp]) -> completions.Readouts:
        call = asyncio.run_coroutine_threadsafe(self._read(follow_ups, CACHE_SALT.get()), self._loop)
        if cancellation := CANCELLATION.get():
            cancellation.watch(call)
        while not (call.done() or self._loop.is_closed()):  # a loop that ends leaves its last calls undone
            with suppress(TimeoutError):
                call.exception(timeout=1)
        return call.result(timeout=0)

    async def require_verified(self) -> None:
        """Raises `ScoringError`. It costs nothing while the upstream has not changed."""
        if not self._is_compared and (failure := await asyncio.shield(self._comparison())):
            raise ScoringError(failure)
        if self._mismatch:
            raise ReadoutMismatch(self._mismatch)

    def recheck_when_due(self) -> None:
        """In the background, so that a busy upstream holds up neither requests nor readiness."""
        if time.monotonic() - self._compared_at >= RECHECK_SECONDS:
            self._comparison()

    @property
    def _is_compared(self) -> bool:
        return self._revision is not None and self._revision == self.upstream.revision

    async def _read(self, follow_ups: Sequence[FollowUp], cache_salt: str | None) -> completions.Readouts:
        await self.require_verified()
        # One request has one depth. A few tokens too many cost less than a second request would wait.
        prompts, depth = [one.prompt for one in follow_ups], max(one.depth for one in follow_ups)
        try:
            found = await completions.next_tokens(self.upstream, prompts, cache_salt, depth)
        except ApiError as error:
            if error.status >= 500:
                self._revision = None
            raise ScoringError(self._failure(error)) from None
        self.answered += 1
        await self.require_verified()  # it may have changed meanwhile
        return found

    def _comparison(self) -> asyncio.Task[str | None]:
        if self._comparing is None or self._comparing.done():
            self._comparing = asyncio.create_task(self._compare())
        return self._comparing

    async def _compare(self) -> str | None:
        """Returns why no comparison could be made."""
        try:
            async with asyncio.timeout(self._timeout):
                found = await completions.next_tokens(self.upstream, self._reference.prompts)
            problem = self._reference.mismatch(self.name, [found[one] for one in self._reference.prompts])
        except TimeoutError:
            return f"The {self.name} model's server did not answer the test prompts in time."
        except ApiError as error:
            if error.status in (400, 413):  # these prompts are our own, so its complaint can be quoted
                problem = f"it rejects the test prompts ({error.message})"
            elif error.code == "upstream_broken" and self.upstream.revision is not None:
                problem = "its answers to the test prompts lack the likeliest tokens' log-probabilities"
            else:
                self._revision = None
                return self._failure(error)
        mismatch = problem and f"The upstream's {self.upstream.name} cannot serve as the {self.name} model: {problem}."
        if mismatch and self._compared_at and not self._mismatch:
            log.error("%s Whatever needs it is refused.", mismatch)
            self.mismatches += 1
        self._revision, self._mismatch, self._compared_at = self.upstream.revision, mismatch, time.monotonic()
        return None

    def _failure(self, error: ApiError) -> str:
        cause = error.message if error.status >= 500 else f"The model server answered with status {error.status}."
        return f"The {self.name} model gave no read-outs. {cause}"


class _VllmReader:
    """vLLM keeps the keys and values. This keeps the read-outs that came ahead of being asked for."""

    def __init__(self, stream: VllmStream) -> None:
        self._stream, self._known = stream, completions.Readouts()

    def next_tokens(self, follow_ups: Sequence[FollowUp]) -> list[NextTokens]:
        if new := [one for one in follow_ups if one.prompt not in self._known]:
            self._known |= self._stream.read(new)
        return [self._known[one.prompt] for one in follow_ups]


def remote_streams(loaded: LoadedBundle) -> dict[str, VllmStream]:
    return {name: stream for name, stream in loaded.streams.items() if isinstance(stream, VllmStream)}


async def require_verified(loaded: LoadedBundle) -> None:
    """Of the model that generates. A verdict from a cache says nothing about weights that have changed since."""
    if stream := remote_streams(loaded).get("unlearned"):
        await stream.require_verified()


def mismatches(loaded: LoadedBundle) -> int:
    """Part of each cache's key, since read-outs from just before a mismatch may have come from the wrong weights."""
    return sum(stream.mismatches for stream in remote_streams(loaded).values())
