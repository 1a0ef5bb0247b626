"""Threads for whole conversations. Each has one to itself, so that none waits for another's last read-out."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from contextvars import copy_context

from guard.detectors.scan import ScanStep, run_steps
from guard.policy.verdict import ScoringError
from serving.readouts.scope import CANCELLATION, Cancellation
from serving.threads import Worker


class ReadoutThreads:
    def __init__(self, timeout: float, at_once: int) -> None:
        self._timeout, self._slots, self.depth = timeout, asyncio.Semaphore(at_once), 0
        self._idle: list[Worker] = []
        self._ending: set[asyncio.Task[None]] = set()

    async def run(self, steps: Sequence[ScanStep]) -> None:
        """Cancelling it ends the follow-ups: vLLM drops those whose connection is closed."""
        self.depth += 1
        try:
            await self._slots.acquire()
        finally:
            self.depth -= 1
        worker, context, cancellation = self._idle.pop() if self._idle else Worker(), copy_context(), Cancellation()
        context.run(CANCELLATION.set, cancellation)
        try:
            async with asyncio.timeout(self._timeout):
                await worker.run(lambda: context.run(_one_by_one, steps))
        except BaseException as error:
            cancellation.cancel()
            self._ending.add(ending := asyncio.create_task(self._release_when_stopped(worker)))
            ending.add_done_callback(self._ending.discard)
            if isinstance(error, TimeoutError):
                raise ScoringError("The scorer did not answer in time.") from None
            raise
        self._idle.append(worker)
        self._slots.release()

    async def _release_when_stopped(self, worker: Worker) -> None:
        """Or callers who hang up could start more threads than there are slots. One that hangs is abandoned."""
        with suppress(TimeoutError):
            await asyncio.wait_for(worker.run(list), self._timeout)
        worker.stop()
        self._slots.release()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().stop(wait_seconds=1)


def _one_by_one(steps: Sequence[ScanStep]) -> None:
    for step in steps:  # as a batch, a conversation that fails would be tried twice
        run_steps([step])
