"""Threads for model calls, which keep the event loop free."""

import asyncio
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")


class Worker:
    """Unlike an executor's threads, it is a daemon: a call that hangs can be abandoned without blocking the exit."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    async def run(self, call: Callable[[], Result]) -> Result:
        future: Future[Result] = Future()
        self._calls.put((call, future))
        return await asyncio.wrap_future(future)

    def stop(self, wait_seconds: float = 0) -> None:
        self._calls.put(None)
        self._thread.join(wait_seconds)

    def _serve(self) -> None:
        for call, future in iter(self._calls.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except Exception as error:
                    future.set_exception(error)
            del call, future  # or the last request's text would stay in memory


async def on_new_thread(call: Callable[[], Result]) -> Result:
    """What native libraries keep for each thread is freed when this one ends. A pool's threads would keep it."""
    executor = ThreadPoolExecutor(1)  # no daemon, which an exit would tear down in the middle of the call
    future = executor.submit(call)
    executor.shutdown(wait=False)
    return await asyncio.wrap_future(future)
