"""Keeping probes out of callers' way."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

_LONGEST_REST_SECONDS = 300


class ProbeBudget:
    """One probe at a time. While there are callers, probing takes only `share` of the time, so most never meet it."""

    def __init__(self, share: float, has_callers: Callable[[], bool]) -> None:
        self._rest_per_second, self._has_callers = 1 / share - 1, has_callers
        self._one_at_a_time, self._rested = asyncio.Lock(), time.monotonic()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._one_at_a_time:
            await self.rest()
            yield

    async def rest(self) -> None:
        """All the time since the last rest counts as work, judging and the database included."""
        now = time.monotonic()
        until = now + min((now - self._rested) * self._rest_per_second, _LONGEST_REST_SECONDS)
        while self._has_callers() and (left := until - time.monotonic()) > 0:
            await asyncio.sleep(min(left, 1))
        self.note_rest()

    def note_rest(self) -> None:
        self._rested = time.monotonic()
