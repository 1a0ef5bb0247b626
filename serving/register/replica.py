"""This server's copy of the register, which goes on serving while the database is away."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection
from functools import partial

from guard.register.recovery import Recovery, recover
from guard.register.store import Register, StoredRequest
from probes.errors import UserError
from serving.register.threads import call_database
from serving.telemetry.decisions import log
from serving.telemetry.metrics import Metrics

POLL_SECONDS = 0.25
READ_SECONDS = 10
_KEY_SECONDS, _RECOVERY_SECONDS, _RECOVERY_SHOWN_SECONDS = 1, 600, 86_400
_PAGE, _PAGE_PAUSE_SECONDS = 500, 0.01


class RegisterReplica:
    def __init__(self, register: Register, metrics: Metrics) -> None:
        self.register, self._metrics = register, metrics
        self.latest: dict[str, StoredRequest] = {}  # in the order of their events
        self.active = 0  # how many of them are not withdrawn
        self.problem: str | None = None
        self.on_change: Callable[[Collection[str]], None] = lambda ids: None
        self.is_key_lost, self._key_checked_at = False, time.monotonic()
        self._recovery: tuple[float, Recovery] | None = None
        self._read_at, self._reading = time.monotonic(), asyncio.Lock()

    @property
    def lag(self) -> float:
        """A change that was made longer ago than this has been read."""
        return time.monotonic() - self._read_at

    @property
    def warnings(self) -> list[str]:
        """What an operator must act on, although every request is still guarded."""
        key_lost = (
            f"The register's key is no longer in {self.register.location.key_path}, and no restart could read the "
            "register. Put the key back, or save the requests now with GET /export?all=true."
        )
        is_recent = self._recovery and time.monotonic() - self._recovery[0] < _RECOVERY_SHOWN_SECONDS
        return [key_lost] * self.is_key_lost + ([str(self._recovery[1])] if self._recovery and is_recent else [])

    async def check_key(self) -> None:
        was_lost, self._key_checked_at = self.is_key_lost, time.monotonic()
        self.is_key_lost = not await call_database(self.register.has_its_key_file, READ_SECONDS)
        self._metrics.register_errors.labels("key").inc(self.is_key_lost)
        if self.is_key_lost and not was_lost:
            log.error("%s", self.warnings[0])

    async def refresh(self) -> None:
        """Read all that was committed before this call."""
        asked = time.monotonic()
        async with self._reading:
            if self._read_at <= asked:
                started = time.monotonic()
                await self._read()
                self._read_at = started

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await self.refresh()
                if time.monotonic() - self._key_checked_at >= _KEY_SECONDS:
                    await self.check_key()
            except Exception as error:
                self._metrics.register_errors.labels("read").inc()
                problem = str(error) if isinstance(error, UserError) else f"Reading it raised {type(error).__name__}."
                if self.problem is None:
                    log.error("The register cannot be followed; the requests already read stay in force. %s", problem)
                self.problem = problem
            else:
                if self.problem:
                    log.info("The register is being followed again.")
                self.problem = None

    async def _read(self) -> None:
        newest = next(reversed(self.latest.values()), None)
        last = await call_database(partial(self.register.last_event, newest), READ_SECONDS)
        if last is None:
            recovery = await call_database(partial(recover, self.register, dict(self.latest)), _RECOVERY_SECONDS)
            if recovery.put_back or recovery.revived:
                self._recovery = (time.monotonic(), recovery)
                self._metrics.register_errors.labels("restored").inc()
                log.error("%s", recovery)
            pages = [page async for page in self._pages_after(0)]
            self.latest, self.active = {}, 0
            self._add([stored for page in pages for stored in page])
        elif last > (event := newest.event if newest else 0):
            async for page in self._pages_after(event):
                self._add(page)

    async def _pages_after(self, event: int) -> AsyncIterator[list[StoredRequest]]:
        while True:
            page = await call_database(partial(self.register.changed_after, event, _PAGE), READ_SECONDS)
            yield page
            if len(page) < _PAGE:
                return
            event = page[-1].event
            await asyncio.sleep(_PAGE_PAUSE_SECONDS)

    def _add(self, changed: list[StoredRequest]) -> None:
        for stored in changed:
            earlier = self.latest.pop(stored.id, None)
            self.latest[stored.id] = stored
            self.active += bool(stored.request) - bool(earlier and earlier.request)
        self.on_change([stored.id for stored in changed])
