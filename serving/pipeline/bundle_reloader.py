"""The bundle in use, and changing it without dropping a request."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from guard.bundle.attached_audit import AttachedAudit
from guard.bundle.loaded import LoadedBundle
from guard.bundle.store import Bundle
from guard.calibration.scores import Calibration
from probes.errors import UserError
from serving.engines.base import Engine
from serving.telemetry.decisions import log
from serving.telemetry.metrics import Metrics
from serving.worker import on_new_thread


class BundleReloader:
    def __init__(
        self, loaded: LoadedBundle, engine: Engine, metrics: Metrics, load: Callable[[Bundle], LoadedBundle]
    ) -> None:
        self._engine, self._metrics, self._load = engine, metrics, load
        self._changing = asyncio.Lock()
        self._use(loaded, Calibration.stored_in(loaded.bundle))
        metrics.describe_audit(AttachedAudit.stored_in(loaded.bundle))

    async def reload(self) -> None:
        """Raises `UserError` for a bad bundle, and the old one goes on serving."""
        async with self._changing:
            try:
                await self._reload()
            except Exception as error:
                self._metrics.reloads.labels("failed").inc()
                log.error("The bundle was not reloaded, and the old one is still in use. %s", error)
                raise UserError(str(error)) from None

    async def reload_quietly(self) -> bool:
        try:
            await self.reload()
        except UserError:
            return False
        return True

    async def set_threshold(self, threshold: float) -> None:
        async with self._changing:
            bundle = await asyncio.to_thread(self.current.bundle.with_threshold, threshold)
            self._use(replace(self.current, bundle=bundle), self.calibration)
            log.info("The threshold is now %s.", threshold)

    async def watch(self, seconds: float) -> None:
        """Poll, since network volumes send no notice of changes."""
        failed, retry_in = None, 0
        while True:
            await asyncio.sleep(seconds)
            identity = await asyncio.to_thread(self._identity_on_disk)
            if identity == self.current.bundle.identity:
                continue
            # The same bad bundle is tried again only now and then: its files may still be on their way.
            if identity != failed or (retry_in := retry_in - 1) <= 0:
                failed, retry_in = None if await self.reload_quietly() else identity, 12

    async def _reload(self) -> None:
        bundle = await asyncio.to_thread(Bundle.open, self.current.bundle.folder)
        if bundle.contents_hash == self.current.decoders_fingerprint:
            await asyncio.to_thread(bundle.verify)
            loaded = replace(self.current, bundle=bundle)
        else:
            loaded = await on_new_thread(partial(self._load, bundle))
        calibration = await asyncio.to_thread(Calibration.stored_in, bundle)
        audit = await asyncio.to_thread(AttachedAudit.stored_in, bundle)
        await self._engine.accept(bundle)
        self._use(loaded, calibration)
        self._metrics.describe_audit(audit)
        self._metrics.reloads.labels("ok").inc()
        log.info("Bundle %s is now in use.", bundle.identity[:12])

    def _identity_on_disk(self) -> str:
        try:
            return Bundle.open(self.current.bundle.folder).identity
        except (UserError, OSError):
            return "unreadable"

    def _use(self, loaded: LoadedBundle, calibration: Calibration) -> None:
        self.current, self.calibration = loaded, calibration
        self._metrics.describe(loaded.bundle, calibration.short)
