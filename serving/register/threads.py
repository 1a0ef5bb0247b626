"""Keeping the register's work out of the way of verdicts."""

import asyncio
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from guard.register.errors import RegisterUnavailable
from serving.threads import Worker

Item = TypeVar("Item")
_SLICE_SECONDS = 0.001
_PROBE_SECONDS = 0.0001
_LONGEST_REST = 2  # for each second of work


async def call_database(call: Callable[[], Item], seconds: float) -> Item:
    """On a thread of its own: calls to a database that hangs would fill a pool that requests need."""
    worker = Worker()
    try:
        return await asyncio.wait_for(worker.run(call), seconds)
    except TimeoutError:
        raise RegisterUnavailable(f"The register did not answer within {seconds:g} s.") from None
    finally:
        worker.stop()


class Pacer:
    """A thread that runs Python without a break makes the scorer wait 5 ms for the GIL after every tensor operation.

    So bulk work runs in short slices, and after each it waits while the process's other threads are busy. An idle
    server costs it almost nothing, and a saturated one still leaves it its share.
    """

    def __init__(self) -> None:
        self._resumed = time.thread_time()

    def pause(self) -> None:
        if (worked := time.thread_time() - self._resumed) < _SLICE_SECONDS:
            return
        deadline, nap = time.perf_counter() + min(worked * _LONGEST_REST, 0.1), _PROBE_SECONDS
        while nap > 0:
            before = _time_of_other_threads()
            time.sleep(nap)
            if _time_of_other_threads() - before < _PROBE_SECONDS / 10:
                break
            nap = min(_SLICE_SECONDS, deadline - time.perf_counter())
        self._resumed = time.thread_time()


class PacedList(list[Item]):
    """Whoever loops over it, or over a slice of it, is paced without knowing."""

    def __init__(self, items: list[Item], pacer: Pacer) -> None:
        super().__init__(items)
        self._pacer = pacer

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return PacedList(found, self._pacer) if isinstance(index, slice) else found

    def __iter__(self) -> Iterator[Item]:
        for item in super().__iter__():
            yield item
            self._pacer.pause()


def _time_of_other_threads() -> float:
    return time.process_time() - time.thread_time()
