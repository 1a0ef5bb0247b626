"""The parts of a running guard, which both ports share."""

import gc
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from guard.bundle.store import Bundle
from guard.loaded import LoadedBundle
from guard.register.location import RegisterLocation
from probes.models.options import ModelOptions
from serving.config import Config
from serving.engines.base import Engine
from serving.errors import ApiError, Json
from serving.memory import return_freed_memory
from serving.pipeline.bundle_reloader import BundleReloader
from serving.pipeline.gate import Gate
from serving.pipeline.scorer import Scorer
from serving.readouts.placement import Readouts
from serving.register.live_register import LiveRegister
from serving.telemetry.decisions import RECENT_DECISIONS, Decisions
from serving.telemetry.metrics import Metrics
from serving.workers.pool import WorkerPool


class Service:
    def __init__(
        self,
        loaded: LoadedBundle,
        engine: Engine,
        config: Config,
        options: ModelOptions,
        model: str | None = None,
        register: RegisterLocation | None = None,
        workers: WorkerPool | None = None,
    ) -> None:
        self.config, self.engine, self.metrics = config, engine, Metrics()
        self.workers = workers or WorkerPool()
        self.scorer = Scorer(config, self.metrics)
        location = register or RegisterLocation.of(loaded.bundle.folder)
        self.register = LiveRegister(location, loaded, self.metrics, config.shadow)
        self.readouts = Readouts(engine, config, options, model)
        self.live = BundleReloader(self.register, engine, self.readouts, self.metrics, partial(_load, options, model))
        self.decisions = Decisions(config, self.metrics, self.register.reporter.add_decision)
        self.gate = Gate(config, self.scorer, engine, self.metrics)
        self._in_flight, self._caller_left_at, self.is_engine_ready = 0, -math.inf, True
        self.metrics.shadow.set(config.shadow)
        self.metrics.in_flight.set_function(lambda: self._in_flight)

    @property
    def is_too_far_behind(self) -> bool:
        """Someone may have been added whom this replica would answer about. Shadow mode refuses nothing anyway."""
        return self.register.replica.lag > self.config.max_register_lag and not self.config.shadow

    async def is_ready(self) -> bool:
        self.is_engine_ready = await self.engine.is_ready() and await self.readouts.are_ready(self.live.current)
        is_ready = self.is_engine_ready and not self.is_too_far_behind
        self.metrics.ready.set(is_ready)
        return is_ready

    @contextmanager
    def admitted(self) -> Iterator[None]:
        if self.is_too_far_behind:
            raise ApiError(503, "The guard cannot read its register. Try again.", code="register_unavailable")
        if self._in_flight >= self.config.max_in_flight:
            raise ApiError(
                429, "The guard is handling as many requests as it may. Try again.", code="rate_limit_exceeded"
            )
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight, self._caller_left_at = self._in_flight - 1, time.monotonic()

    async def recent_decisions(self) -> list[Json]:
        """Of every worker, the oldest first."""
        entries = [*await self.workers.recent_decisions(), *self.decisions.recent]
        return sorted(entries, key=lambda entry: entry["time"])[-RECENT_DECISIONS:]

    def has_had_callers(self, seconds: float) -> bool:
        return self._in_flight > 0 or time.monotonic() - self._caller_left_at < seconds


def _load(options: ModelOptions, model: str | None, bundle: Bundle) -> LoadedBundle:
    gc.collect()  # a failed request's traceback is a cycle, which keeps the bundle of its time alive
    loaded = LoadedBundle.of(bundle, options, model, load_whole=False).warmed_up()
    return_freed_memory()
    return loaded
