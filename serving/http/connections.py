"""Deadlines for callers who stop sending or reading. uvicorn has neither, so each could hold a socket for ever."""

import asyncio
import contextlib
import resource
from typing import Any

from uvicorn.protocols.http.auto import AutoHTTPProtocol

from serving.config import Config


def protocol_with_deadlines(config: Config) -> type[asyncio.Protocol]:
    class Connection(AutoHTTPProtocol):  # type: ignore[valid-type, misc]
        _for_a_request: asyncio.TimerHandle | None = None
        _for_reading: asyncio.TimerHandle | None = None

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            transport.set_write_buffer_limits(0)  # so that any byte which the kernel will not take starts the clock
            self._time_the_request()

        def data_received(self, data: bytes) -> None:
            super().data_received(data)
            self._time_the_request()

        def pause_writing(self) -> None:
            super().pause_writing()
            self._time_the_reader(float("inf"))

        def resume_writing(self) -> None:
            _cancel(self._for_reading)
            super().resume_writing()

        def connection_lost(self, error: Exception | None) -> None:
            _cancel(self._for_a_request, self._for_reading)
            super().connection_lost(error)

        def _time_the_request(self) -> None:
            """For the headers, and the rest of a body that has been answered already. A trickle does not reset it."""
            if self.cycle is not None and not self.cycle.response_complete:
                _cancel(self._for_a_request)
                self._for_a_request = None
            elif self._for_a_request is None:
                self._for_a_request = self.loop.call_later(config.body_timeout, self.transport.close)

        def _time_the_reader(self, unsent_before: float) -> None:
            if (unsent := self.transport.get_write_buffer_size()) < unsent_before:
                self._for_reading = self.loop.call_later(config.send_timeout, self._time_the_reader, unsent)
            else:
                self.transport.abort()

    return Connection


def allow_many_open_files() -> None:
    """A request holds two sockets, so the usual soft limit of 1,024 would be reached before --max-in-flight is."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):  # macOS reports no hard limit, and then refuses that
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _cancel(*timers: asyncio.TimerHandle | None) -> None:
    for timer in filter(None, timers):
        timer.cancel()
