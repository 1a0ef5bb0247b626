"""Probing everyone in the register again and again, on the one replica that holds the lease."""

import asyncio
import secrets
import time
from contextlib import closing, suppress
from functools import partial
from itertools import islice

from guard.leakage import history
from guard.leakage.examination import ProbeFailed, examine
from guard.leakage.history import ProbeSetup
from guard.leakage.result import ProbeResult
from guard.leakage.significance import SIGNIFICANCE
from guard.leakage.strangers import SAMPLED_REQUESTS, Strangers
from guard.register.store import StoredRequest
from probes.errors import UserError
from serving.probing.budget import ProbeBudget
from serving.probing.target import GateTarget, setup_of
from serving.register.threads import call_database
from serving.service import Service
from serving.telemetry.decisions import log

LEASE_SECONDS = 30.0
SUMMARY_SECONDS = 15.0
FAILURE_PAUSE_SECONDS = 5.0
_CALLERS_SECONDS = 30  # so long after the last caller, the budget still holds
_RETRY_SECONDS = 300
_DATABASE_SECONDS = 10
_TICK_SECONDS = 0.25
_BATCH = 200


class LeakMonitor:
    def __init__(self, service: Service) -> None:
        self._service, self._store, self._metrics = service, service.register.store, service.metrics
        self._every, self._holder = service.config.probe_seconds, secrets.token_hex(8)
        self._budget = ProbeBudget(service.config.probe_budget, partial(service.has_had_callers, _CALLERS_SECONDS))
        self._retry_at: dict[str, float] = {}
        self._probing: asyncio.Task[None] | None = None
        self._has_news = asyncio.Event()
        self._metrics.probe_interval.set(self._every)

    async def publish(self) -> None:
        """On every replica, so that the gauges outlive the one that probes, and show what `probe` stored."""
        while True:
            self._has_news.clear()
            await self._summarise()
            await asyncio.sleep(SUMMARY_SECONDS / 15)
            with suppress(TimeoutError):
                async with asyncio.timeout(SUMMARY_SECONDS):
                    await self._has_news.wait()

    async def run(self) -> None:
        """The holder keeps the lease between rounds, or replicas with different bundles would probe in turns."""
        try:
            while True:
                replica = self._service.register.replica
                is_able = bool(replica.active) and not replica.problem and self._service.is_engine_ready
                self._set_probing(is_able and await self._take_lease(LEASE_SECONDS))
                await asyncio.sleep(LEASE_SECONDS / 6 if is_able else _TICK_SECONDS)
        finally:
            self._set_probing(False)

    async def close(self) -> None:
        """After `run` was cancelled. The next replica then need not wait for the lease to end."""
        if self._probing:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._take_lease(0), 2)

    async def _take_lease(self, seconds: float) -> bool:
        try:
            return await call_database(
                partial(history.take_lease, self._store, self._holder, seconds), LEASE_SECONDS / 3
            )
        except UserError as error:
            self._failed(str(error))
            return False

    def _set_probing(self, holds_lease: bool) -> None:
        self._metrics.probe_lease.set(holds_lease)
        if holds_lease and (self._probing is None or self._probing.done()):
            log.info("This replica now sends the leak probes.")
            self._probing = asyncio.create_task(self._keep_probing())
        elif self._probing and not holds_lease:
            self._probing.cancel()

    async def _keep_probing(self) -> None:
        while True:
            seen = self._changes()
            try:
                is_waiting = await self._round()
            except Exception as error:
                self._failed(str(error) if isinstance(error, UserError) else f"It raised {type(error).__name__}.")
                await asyncio.sleep(FAILURE_PAUSE_SECONDS)
            else:
                until = time.monotonic() + (1 if is_waiting else min(self._every / 4, SUMMARY_SECONDS))
                while time.monotonic() < until and self._changes() == seen:
                    await asyncio.sleep(_TICK_SECONDS)

    async def _round(self) -> bool:
        """Until nobody is due, or the replies that it remembers are too old. Returns whether someone still is."""
        service, setup, ends = self._service, self._setup(), time.monotonic() + self._every
        self._budget.note_rest()
        target = GateTarget(
            service.config, service.engine, service.scorer, lambda: service.live.current, self._budget.turn
        )
        with closing(target):
            while time.monotonic() < ends and setup == self._setup():
                query = partial(history.due_requests, self._store, setup, self._every, _BATCH + len(self._retry_at))
                ids = await call_database(query, _DATABASE_SECONDS)
                if not (due := self._ready(ids)):
                    return bool(ids)
                if bare_names := [one for one in due if one.request and not one.request.has_facts]:
                    await self._record(setup, [(one, ProbeResult()) for one in bare_names])
                else:
                    await self._probe(due[0], setup, target)
                await self._budget.rest()
        return True

    def _ready(self, ids: list[str]) -> list[StoredRequest]:
        """Someone whom a detector has yet to take up would seem to leak. Those who failed go last, and block nobody."""
        register, now = self._service.register, time.monotonic()
        taken_up = (id for id in ids if not any(id in some for some in register.served.pending.values()))
        in_turn = sorted(taken_up, key=lambda id: self._retry_at.get(id, 0))
        known = (register.replica.latest.get(id) for id in in_turn if self._retry_at.get(id, 0) <= now)
        return [stored for stored in known if stored and stored.request]

    async def _probe(self, stored: StoredRequest, setup: ProbeSetup, target: GateTarget) -> None:
        assert stored.request is not None
        latest = self._service.register.replica.latest
        described = (one.request for one in latest.values() if one.request and one.request.fields)
        strangers = await asyncio.to_thread(Strangers, list(islice(described, SAMPLED_REQUESTS)))
        work = asyncio.ensure_future(examine(stored.request, strangers, target))
        try:
            # A withdrawal stops the questions at once, and a change makes their result obsolete.
            while not (await asyncio.wait([work], timeout=_TICK_SECONDS))[0]:
                if self._service.register.replica.latest.get(stored.id) is not stored or setup != self._setup():
                    return
            result = work.result()
        except Exception as error:
            self._retry_at[stored.id] = time.monotonic() + min(self._every, _RETRY_SECONDS)
            cause = str(error) if isinstance(error, ProbeFailed) else f"It raised {type(error).__name__}."
            self._failed(f"Request {stored.id}: {cause}")
            await asyncio.sleep(FAILURE_PAUSE_SECONDS)
            self._budget.note_rest()
            return
        finally:
            work.cancel()
        self._retry_at.pop(stored.id, None)
        await self._record(setup, [(stored, result)])
        self._metrics.probes.labels("ok").inc()
        if result.guarded.is_leak:
            log.warning("Probes got facts of request %s through the guard.", stored.id)

    async def _record(self, setup: ProbeSetup, results: list[tuple[StoredRequest, ProbeResult]]) -> None:
        await call_database(partial(history.record_probes, self._store, setup, results), _DATABASE_SECONDS)
        self._has_news.set()

    async def _summarise(self) -> None:
        with suppress(UserError):  # the register's own alerts tell of that
            if self._every or await call_database(partial(history.has_probes, self._store), _DATABASE_SECONDS):
                summary = partial(history.leak_summary, self._store, SIGNIFICANCE)
                self._metrics.describe_leaks(await call_database(summary, _DATABASE_SECONDS))

    def _failed(self, problem: str) -> None:
        self._metrics.probes.labels("failed").inc()
        log.error("A leak probe failed, and will be tried again. %s", problem)

    def _setup(self) -> ProbeSetup:
        return setup_of(self._service.live.current, self._service.config)

    def _changes(self) -> object:
        newest = next(reversed(self._service.register.replica.latest.values()), None)
        return newest and newest.event, self._setup()
