"""One round of probes, outside a server."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from contextlib import closing

from guard.leakage.examination import ProbeFailed, examine
from guard.leakage.result import ProbeResult
from guard.leakage.strangers import Strangers
from guard.loaded import LoadedBundle
from guard.register.store import StoredRequest
from probes.errors import UserError
from serving.config import Config
from serving.engines.base import Engine
from serving.pipeline.scorer import Scorer
from serving.probing.target import GateTarget
from serving.telemetry.metrics import Metrics

_AT_ONCE = 8
_FAILURES_IN_A_ROW = 3


async def probe_once(
    requests: Iterable[StoredRequest], strangers: Strangers, loaded: LoadedBundle, engine: Engine, config: Config
) -> AsyncGenerator[tuple[StoredRequest, ProbeResult | ProbeFailed], None]:
    """`loaded` has the register in force. The engine is started and closed here."""
    turns, failures = asyncio.Semaphore(_AT_ONCE), 0
    try:
        await engine.start(loaded.bundle)
        with (
            closing(Scorer(config, Metrics())) as scorer,
            closing(GateTarget(config, engine, scorer, lambda: loaded, lambda: turns)) as target,
        ):
            for stored in requests:
                assert stored.request is not None
                try:
                    result = await examine(stored.request, strangers, target)
                except ProbeFailed as error:
                    if (failures := failures + 1) == _FAILURES_IN_A_ROW:
                        raise UserError(
                            f"Stopped, since {failures} people in a row could not be probed. {error}"
                        ) from None
                    yield stored, error
                else:
                    failures = 0 if result.probes else failures
                    yield stored, result
    finally:
        await engine.close()
