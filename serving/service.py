"""The parts of a running guard, which both ports share."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from guard.bundle.loaded import LoadedBundle
from guard.bundle.store import Bundle
from probes.models.options import ModelOptions
from serving.config import Config
from serving.engines.base import Engine
from serving.errors import ApiError
from serving.memory import return_freed_memory
from serving.pipeline.bundle_reloader import BundleReloader
from serving.pipeline.gate import Gate
from serving.pipeline.scorer import Scorer
from serving.telemetry.decisions import Decisions
from serving.telemetry.metrics import Metrics


class Service:
    def __init__(
        self, loaded: LoadedBundle, engine: Engine, config: Config, options: ModelOptions, model: str | None = None
    ) -> None:
        self.config, self.engine, self.metrics = config, engine, Metrics()
        self.scorer = Scorer(config, self.metrics)
        self.live = BundleReloader(loaded, engine, self.metrics, partial(_load, options, model))
        self.decisions = Decisions(config, self.metrics)
        self.gate = Gate(config, self.scorer, engine, self.metrics)
        self._in_flight = 0
        self.metrics.shadow.set(config.shadow)
        self.metrics.in_flight.set_function(lambda: self._in_flight)

    async def is_ready(self) -> bool:
        is_ready = await self.engine.is_ready()
        self.metrics.ready.set(is_ready)
        return is_ready

    @contextmanager
    def admitted(self) -> Iterator[None]:
        if self._in_flight >= self.config.max_in_flight:
            raise ApiError(
                429, "The guard is handling as many requests as it may. Try again.", code="rate_limit_exceeded"
            )
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1


def _load(options: ModelOptions, model: str | None, bundle: Bundle) -> LoadedBundle:
    gc.collect()  # a failed request's traceback is a cycle, which keeps the bundle of its time alive
    loaded = LoadedBundle.of(bundle, options, model)
    return_freed_memory()
    return loaded
