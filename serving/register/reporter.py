"""Writing refusals and activations to the register in the background, so that no caller waits for the database."""

import asyncio
import time
from collections import deque
from collections.abc import Iterable
from functools import partial
from itertools import islice

from guard.register import activity
from guard.register.store import Register
from probes.errors import UserError
from serving.errors import Json
from serving.register.guarded_bundle import Activation
from serving.register.threads import call_database
from serving.telemetry.decisions import log
from serving.telemetry.metrics import Metrics

PAUSE_SECONDS = 0.2
_RETRY_SECONDS = 2
_PRUNE_SECONDS = 3600
_WRITE_SECONDS = 70
_MOST_WAITING, _BATCH = 5000, 500


class Reporter:
    def __init__(self, register: Register, metrics: Metrics, is_shadow: bool) -> None:
        self._register, self._metrics = register, metrics
        self._mode: activity.Mode = "shadow" if is_shadow else "enforcing"
        self._decisions: deque[Json] = deque(maxlen=_MOST_WAITING)
        self._activations: deque[tuple[str, Activation]] = deque()
        self._flushing, self._prune_at = asyncio.Lock(), 0.0
        self.problem: str | None = None
        self._is_absent = False

    def add_decision(self, entry: Json) -> None:
        if entry["hits"] or entry["redacted"]:
            is_full = len(self._decisions) == _MOST_WAITING
            self._metrics.register_errors.labels("dropped").inc(is_full and not self._is_absent)
            self._decisions.append(entry)

    def add_activations(self, model: str, activations: Iterable[Activation]) -> None:
        self._activations.extend((model, activation) for activation in activations)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_RETRY_SECONDS if self.problem else PAUSE_SECONDS)
            await self.flush()

    async def flush(self) -> None:
        """What cannot be written waits for the next time."""
        async with self._flushing:
            try:
                await self._write()
            except Exception as error:
                self._metrics.register_errors.labels("write").inc()
                problem = str(error) if isinstance(error, UserError) else f"Writing it raised {type(error).__name__}."
                if self.problem is None:
                    log.error("Evidence is not being recorded. Requests are still guarded. %s", problem)
                self.problem = problem
            else:
                self.problem = None

    async def _write(self) -> None:
        register, write = self._register, partial(call_database, seconds=_WRITE_SECONDS)
        if not (self._decisions or self._activations):
            return
        # A register is made for a first request, and never as a side effect of serving.
        self._is_absent = not await write(register.exists)
        if self._is_absent:
            return
        await write(register.last_event)  # which raises for another register
        while self._decisions or self._activations:
            if entries := list(islice(self._decisions, _BATCH)):
                await write(partial(activity.record_decisions, register, entries))
                for entry in entries:
                    if self._decisions[0] is entry:  # or a newer one has pushed it out
                        self._decisions.popleft()
            if self._activations:
                model, (detector, events, at) = self._activations[0]
                await write(partial(activity.record_activations, register, detector, model, self._mode, events, at))
                self._activations.popleft()
            if len(entries) < _BATCH and not self._activations:
                break  # or steady refusals would each get a transaction of their own
        if time.monotonic() >= self._prune_at:
            self._prune_at = time.monotonic() + _PRUNE_SECONDS
            await write(partial(activity.prune_decisions, register))
