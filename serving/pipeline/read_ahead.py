"""Reading an engine's stream on a task of its own, so that the check takes its events in bursts."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import aclosing

from serving.errors import Json
from serving.sse import Bursts, Events

_MOST_WAITING = 256  # events
# An early generation holds one of the engine's slots. If no read-out comes for so many events, they may need it.
_MOST_WITHOUT_PROGRESS = 16


class ReadAhead:
    """One request's stream. It can begin before recall's verdict, and its events then wait here."""

    def __init__(self, start: Callable[[Json], Events], progress: Callable[[], int]) -> None:
        """`progress` counts the engine's answers to anyone's follow-ups."""
        self._start, self._progress = start, progress
        self._early: _Reading | None = None

    def begin_early(self, body: Json) -> None:
        self._early = _Reading(self._start(body), self._progress)

    def abandon(self) -> None:
        if self._early:
            self._early.task.cancel()
            self._early = None

    async def bursts(self, body: Json) -> Bursts:
        """Whatever has arrived since the last burst. A slow check or a slow caller then only gets larger ones."""
        early = self._early
        reading = early if early and not early.has_given_up else _Reading(self._start(body))
        reading.progress, arrived = None, reading.arrived
        try:
            while True:
                items = [await arrived.get(), *(arrived.get_nowait() for _ in range(arrived.qsize()))]
                if burst := [item for item in items if isinstance(item, dict)]:
                    yield burst
                if isinstance(items[-1], Exception):
                    raise items[-1]
                if items[-1] is None:
                    return
        finally:
            reading.task.cancel()
            await asyncio.wait([reading.task])


class _Reading:
    def __init__(self, events: Events, progress: Callable[[], int] | None = None) -> None:
        self.arrived: asyncio.Queue[Json | Exception | None] = asyncio.Queue(_MOST_WAITING)
        self.progress, self.has_given_up = progress, False  # `progress` is None once the verdict is in
        self._recent = deque[int](maxlen=_MOST_WITHOUT_PROGRESS)
        self.task = asyncio.create_task(self._read(events))

    async def _read(self, events: Events) -> None:
        try:
            async with aclosing(events):
                async for event in events:
                    if self._is_in_the_way():
                        self.has_given_up = True
                        return
                    await self.arrived.put(event)
        except Exception as error:
            await self.arrived.put(error)
        else:
            await self.arrived.put(None)

    def _is_in_the_way(self) -> bool:
        if self.progress is None:
            return False
        self._recent.append(now := self.progress())
        return self.arrived.full() or (len(self._recent) == _MOST_WITHOUT_PROGRESS and self._recent[0] == now)
