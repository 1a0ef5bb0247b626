"""The scorer's thread, which requests share in batches. A very long text gives way to everyone else."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from guard.detectors.scan import Scan, ScanStep, failures_in
from guard.policy.verdict import ScoringError
from serving.threads import Worker

_BATCH_CHARACTERS = 4000
_BULK_CHARACTERS = 16_000  # once so much of a request has been read, the rest is bulk work
_BULK_SHARE = 0.2  # of the time, however busy the others keep the thread
_LULL_SECONDS = 0.02  # a short request is likely to come back within this, with its reply
_BUSY_SECONDS = 10  # for so long after another's step, bulk work goes a step at a time


@dataclass
class _Waiting:
    steps: deque[ScanStep]
    done: asyncio.Future[None]
    characters_read: int = 0


_Batch = list[tuple[_Waiting, ScanStep]]


class ScanQueue:
    def __init__(self, timeout: float) -> None:
        self.worker, self._timeout = Worker(), timeout
        self._ordinary, self._bulk = deque[_Waiting](), deque[_Waiting]()
        self._draining: asyncio.Task[None] | None = None
        self._has_arrived = asyncio.Event()
        self._ordinary_ended = self._bulk_due = -math.inf

    @property
    def depth(self) -> int:
        return sum(len(request.steps) for request in (*self._ordinary, *self._bulk))

    async def run(self, steps: Sequence[ScanStep]) -> None:
        if steps:
            self._ordinary.append(request := _Waiting(deque(steps), asyncio.get_running_loop().create_future()))
            self._has_arrived.set()
            if self._draining is None or self._draining.done():
                self._draining = asyncio.create_task(self._drain())
            await request.done

    async def _drain(self) -> None:
        while self._ordinary or self._bulk:
            now = time.monotonic()
            idle = -math.inf if self._ordinary else now - self._ordinary_ended
            if self._bulk and (now >= self._bulk_due or idle >= _LULL_SECONDS):
                await self._score(self._next_batch(self._bulk, 1 if idle < _BUSY_SECONDS else _BATCH_CHARACTERS))
                self._bulk_due = now + (time.monotonic() - now) / _BULK_SHARE
            elif self._ordinary:
                batch = self._next_batch(self._ordinary, _BATCH_CHARACTERS)
                await self._score(batch)
                if any(not request.steps for request, _ in batch):
                    self._ordinary_ended = time.monotonic()
            else:
                self._has_arrived.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._has_arrived.wait(), _LULL_SECONDS - idle)

    def _next_batch(self, waiting: deque[_Waiting], most_characters: int) -> _Batch:
        """One step from each request in turn."""
        batch, size = [], 0
        while waiting and size < most_characters:
            request = waiting.popleft()
            if not request.done.done():  # else its caller has left, or it has failed
                batch.append((request, step := request.steps.popleft()))
                size += (cost := 40 + len(step.piece))
                request.characters_read += cost
                if request.steps:
                    (self._bulk if request.characters_read > _BULK_CHARACTERS else self._ordinary).append(request)
        return batch

    async def _score(self, batch: _Batch) -> None:
        failures = await self._failures_in([step for _, step in batch])
        for request, step in batch:
            if step.scan in failures and not request.done.done():
                request.done.set_exception(ScoringError(str(failures[step.scan])))
        for request, _ in batch:
            if not (request.done.done() or request.steps):
                request.done.set_result(None)

    async def _failures_in(self, steps: list[ScanStep]) -> dict[Scan, ScoringError]:
        try:
            async with asyncio.timeout(self._timeout):
                return await self.worker.run(lambda: failures_in(steps))
        except TimeoutError:
            self.worker.stop()
            self.worker = Worker()
            return dict.fromkeys((step.scan for step in steps), ScoringError("The scorer did not answer in time."))
