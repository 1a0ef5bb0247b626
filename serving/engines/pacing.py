"""Taking a fast stream a few tokens at a time. Waking up for a token costs more than checking it."""

import asyncio
import math
import time

_LONGEST_SECONDS = 0.064
_MOST_EVENTS = 3.3  # in one interval
_UNHURRIED_EVENTS = 8  # the first word goes out at once, and these show the stream's speed


def interval_for(seconds_an_event: float) -> float:
    """0 for a stream too slow or too fast to gain by waiting. Intervals halve, so that streams wake together."""
    if not 0.001 < seconds_an_event < _LONGEST_SECONDS / 1.5:
        return 0.0
    return _LONGEST_SECONDS / 2 ** max(0, math.ceil(math.log2(_LONGEST_SECONDS / (_MOST_EVENTS * seconds_an_event))))


class Pacer:
    def __init__(self) -> None:
        self._events, self._began = 0, 0.0

    async def pause(self, events: int, transport: asyncio.Transport | None) -> None:
        """After so many events were read. Later ones wait in the socket meanwhile."""
        now = time.monotonic()
        self._events, self._began = self._events + events, self._began or now
        if (
            transport
            and self._events > _UNHURRIED_EVENTS
            and (interval := interval_for((now - self._began) / self._events))
        ):
            transport.pause_reading()
            try:
                await asyncio.sleep(interval - now % interval)
            finally:
                transport.resume_reading()
