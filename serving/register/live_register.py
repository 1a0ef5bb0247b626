"""Keeping the register in force in whichever bundle is served."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Iterable, Set
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from guard.loaded import LoadedBundle
from guard.register.errors import RegisterUnavailable
from guard.register.location import RegisterLocation
from guard.register.schema import timestamp
from guard.register.store import Register
from probes.errors import UserError
from probes.progress import SECONDS_BETWEEN_LINES
from serving.register.guarded_bundle import GuardedBundle
from serving.register.replica import POLL_SECONDS, RegisterReplica
from serving.register.reporter import Reporter
from serving.register.threads import call_database
from serving.telemetry.decisions import log
from serving.telemetry.metrics import DETECTORS, Metrics

Result = TypeVar("Result")
_WRITE_SECONDS = 30
_PATIENCE_SECONDS = 2
_RETRY_SECONDS = 60


class LiveRegister:
    def __init__(self, location: RegisterLocation, loaded: LoadedBundle, metrics: Metrics, is_shadow: bool) -> None:
        self.store, self._metrics, self.is_shadow = Register(location), metrics, is_shadow
        self.replica, self.reporter = RegisterReplica(self.store, metrics), Reporter(self.store, metrics, is_shadow)
        self.served = GuardedBundle(loaded, self.replica, metrics, is_shadow)
        self._next: GuardedBundle | None = None
        self._tasks: dict[str, asyncio.Task[None]] = {}  # by detector
        self._is_started = False
        self._progress_at = time.monotonic()
        self.replica.on_change = self._queue
        metrics.register_lag.set_function(lambda: self.replica.lag)
        metrics.register_requests.set_function(lambda: self.replica.active)
        for name in DETECTORS:
            metrics.register_pending.labels(name).set_function(partial(self.backlog, name))

    async def start(self) -> None:
        """Every detector has every request before the first caller is answered."""
        await call_database(self.store.require_no_loss, _WRITE_SECONDS)
        await self.replica.refresh()
        await self._catch_up(self.served)
        await self.take_up_names()
        self._is_started = True
        self._use(self.served)

    async def take_up_names(self) -> None:
        """Of all that was committed before this call."""
        await self.replica.refresh()
        await self._catch_up(self.served, ["names"])

    async def identity(self) -> str | None:
        """For a new worker. It waits until the register holds all that this process knows."""
        while self.replica.problem:
            await asyncio.sleep(POLL_SECONDS)
        return self.store.identity

    def background_work(self) -> list[Coroutine[Any, Any, None]]:
        return [self.replica.follow(), self.reporter.run(), self._retry_failed()]

    def backlog(self, name: str) -> int:
        """The changes that a detector does not have yet, or has failed on."""
        pending = self.served.pending.get(name, {})
        return len(pending) + sum(id not in pending for id in self.served.failed.get(name, ()))

    async def write(self, change: Callable[[], Result], ids: Callable[[Result], Collection[str]]) -> Result:
        """Returns once the change is durable, and the names detector of this server has it."""
        await self.replica.refresh()  # after a restore, what was lost goes back before anything else is written
        result = await call_database(change, _WRITE_SECONDS)
        try:
            await self.replica.check_key()
            await self.replica.refresh()
        except UserError as error:
            raise RegisterUnavailable(f"The change is stored, and is not yet in force here. {error}") from None
        for id in (changed := ids(result)):
            if id in self.served.failed.get("names", ()):
                self.served.queue([id])
            while id in self.served.pending.get("names", ()):
                await self.served.advance("names", only=id if len(changed) == 1 else None)
                self._report()
            if id in self.served.failed.get("names", ()):
                raise RegisterUnavailable(f"Request {id} is stored, and the names detector could not take it.")
        return result

    async def refresh_if_possible(self) -> bool:
        """For reads, which should see another replica's write, and still work while the database is away."""
        if self.replica.problem:
            return False
        refreshing = asyncio.ensure_future(self.replica.refresh())
        refreshing.add_done_callback(lambda task: task.cancelled() or task.exception())  # `follow` reports failures
        await asyncio.wait([refreshing], timeout=_PATIENCE_SECONDS)
        return refreshing.done() and not refreshing.exception()

    async def unlearned_ids(self) -> Set[str]:
        """While the database is away, only those of the bundle's list that have had no change since the fit."""
        model = self.served.model
        with suppress(UserError):
            if not self.replica.problem and self.replica.latest:
                return await call_database(partial(model.unlearned_ids, self.store), _PATIENCE_SECONDS)
        fitted = timestamp(model.bundle.manifest.created)
        return model.unlearned_besides({id for id, one in self.replica.latest.items() if one.updated > fitted})

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(self.reporter.flush(), _PATIENCE_SECONDS)
        self.store.close()

    @asynccontextmanager
    async def switching_to(self, loaded: LoadedBundle) -> AsyncIterator[None]:
        """`loaded` is served once it has the whole register and the block has passed. The old one keeps following."""
        self._next = candidate = GuardedBundle(loaded, self.replica, self._metrics, self.is_shadow)
        try:
            await self._catch_up(candidate)
            if failing := [name for name, ids in candidate.failed.items() if ids - self.served.failed.get(name, set())]:
                raise UserError(f"Its {failing[0]} detector cannot take every request in the register.")
            yield
            await self._catch_up(candidate, ["names"])
            self._use(candidate)
        finally:
            self._next = None

    def _use(self, bundle: GuardedBundle) -> None:
        self.served, now = bundle, timestamp()
        bundle.activations = [(name, events, now) for name, events, _ in bundle.activations]
        self._report()
        self._queue(())

    def _queue(self, ids: Collection[str]) -> None:
        for bundle in filter(None, (self.served, self._next)):
            bundle.queue(ids)
        for name, pending in self.served.pending.items():
            if pending and self._is_started and (name not in self._tasks or self._tasks[name].done()):
                self._tasks[name] = asyncio.create_task(self._keep_up(name))

    async def _catch_up(self, bundle: GuardedBundle, names: Iterable[str] | None = None) -> None:
        for name in names or bundle.pending:
            while bundle.pending.get(name):
                await self._advance(bundle, name)

    async def _keep_up(self, name: str) -> None:
        """Each detector has a task of its own, so that none waits for a slower one. Names go first."""
        while self.served.pending.get(name):
            if name != "names" and self.served.pending.get("names"):
                await asyncio.sleep(0.01)
            else:
                await self._advance(self.served, name)
                self._report()

    async def _advance(self, bundle: GuardedBundle, name: str) -> None:
        await bundle.advance(name)
        if bundle.pending[name] and time.monotonic() - self._progress_at > SECONDS_BETWEEN_LINES:
            self._progress_at = time.monotonic()
            log.info("The %s detector has %s requests still to take up.", name, len(bundle.pending[name]))

    async def _retry_failed(self) -> None:
        while True:
            await asyncio.sleep(_RETRY_SECONDS)
            self.served.retry_failed()
            self._queue(())

    def _report(self) -> None:
        self.reporter.add_activations(self.served.model.fingerprint, self.served.activations)
        self.served.activations = []
