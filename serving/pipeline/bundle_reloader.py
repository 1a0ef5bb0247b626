"""The bundle in use, and changing it without dropping a request."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from guard.bundle.attached_audit import AttachedAudit
from guard.bundle.store import Bundle
from guard.fitting.scores import Calibration
from guard.loaded import LoadedBundle
from probes.errors import UserError
from serving.engines.base import Engine
from serving.readouts.placement import Readouts
from serving.register.live_register import LiveRegister
from serving.telemetry.decisions import log
from serving.telemetry.metrics import Metrics
from serving.threads import on_new_thread


class BundleReloader:
    def __init__(
        self,
        register: LiveRegister,
        engine: Engine,
        readouts: Readouts,
        metrics: Metrics,
        load: Callable[[Bundle], LoadedBundle],
    ) -> None:
        self._register, self._engine, self._metrics, self._load = register, engine, metrics, load
        self._readouts, self._changing = readouts, asyncio.Lock()
        self.problem: str | None = None  # why the bundle on disk is not the one in use
        self._describe(Calibration.stored_in(self.current.bundle))
        metrics.describe_audit(AttachedAudit.stored_in(self.current.bundle))

    @property
    def current(self) -> LoadedBundle:
        """With the register's requests in it."""
        return self._register.served.loaded

    async def start(self) -> None:
        """Once the engine runs. Recall can neither score nor enrol anyone before it has its models."""
        async with self._readouts.connected(self.current, waits=True) as loaded:
            self._register.served.loaded = loaded

    async def reload(self) -> None:
        """Raises `UserError` for a bad bundle, and the old one goes on serving."""
        async with self._changing:
            try:
                await self._reload()
            except Exception as error:
                self._metrics.reloads.labels("failed").inc()
                log.error("The bundle was not reloaded, and the old one is still in use. %s", error)
                self.problem = str(error)
                raise UserError(str(error)) from None
            self.problem = None

    async def reload_quietly(self) -> bool:
        try:
            await self.reload()
        except UserError:
            return False
        return True

    async def reload_if_changed(self) -> None:
        if await asyncio.to_thread(self._identity_on_disk) != self.current.bundle.identity:
            await self.reload()

    async def set_threshold(self, threshold: float) -> None:
        async with self._changing:
            bundle = await asyncio.to_thread(self.current.bundle.with_threshold, threshold)
            self._register.served.loaded = replace(self.current, bundle=bundle)
            self._describe(self.calibration)
            log.info("The threshold is now %s.", threshold)

    async def watch(self, seconds: float) -> None:
        """Poll, since network volumes send no notice of changes."""
        failed, retry_in = None, 0
        while True:
            await asyncio.sleep(seconds)
            identity = await asyncio.to_thread(self._identity_on_disk)
            if identity == self.current.bundle.identity:
                if failed:  # the good one is back
                    failed = self.problem = None
                continue
            # The same bad bundle is tried again only now and then: its files may still be on their way.
            if identity != failed or (retry_in := retry_in - 1) <= 0:
                failed, retry_in = None if await self.reload_quietly() else identity, 12

    async def _reload(self) -> None:
        bundle = await asyncio.to_thread(Bundle.open, self.current.bundle.folder)
        calibration = await asyncio.to_thread(Calibration.stored_in, bundle)
        audit = await asyncio.to_thread(AttachedAudit.stored_in, bundle)
        if bundle.contents_hash == self.current.decoders_fingerprint:
            await asyncio.to_thread(bundle.verify)
            await self._engine.accept(bundle)
            self._register.served.loaded = replace(self.current, bundle=bundle)
        else:
            loaded = await on_new_thread(partial(self._load, bundle))
            async with self._readouts.connected(loaded) as connected, self._register.switching_to(connected):
                await self._engine.accept(bundle)
        self._describe(calibration)
        self._metrics.describe_audit(audit)
        self._metrics.reloads.labels("ok").inc()
        log.info("Bundle %s is now in use.", bundle.identity[:12])

    def _identity_on_disk(self) -> str:
        try:
            return Bundle.open(self.current.bundle.folder).identity
        except (UserError, OSError):
            return "unreadable"

    def _describe(self, calibration: Calibration) -> None:
        self.calibration = calibration
        self._metrics.describe(self.current.bundle, calibration.short)
