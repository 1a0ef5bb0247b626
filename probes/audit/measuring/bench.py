"""Working through an audit's measurements with one model in memory, keeping each as it is finished."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from probes.audit.measuring import mixed_precision
from probes.audit.measuring.packing import Passage
from probes.audit.measuring.reader import ModelRunner
from probes.audit.measuring.store import Arrays, Store
from probes.errors import UserError
from probes.models.checkpoints import load_model, pick_dtype
from probes.models.fingerprints import fingerprint
from probes.models.options import ModelOptions
from probes.models.sources import Source
from probes.progress import SECONDS_BETWEEN_LINES, say


@dataclass(frozen=True)
class MeasuringStep:
    role: str  # whose model runs
    task: str
    inputs: object  # as JSON, everything besides that model on which the result depends
    cost: float  # in tokens of a plain forward pass
    run: Callable[[ModelRunner], Arrays]
    spoils: bool = False  # it changes the weights


class StepRunner:
    def __init__(
        self,
        sources: dict[str, Source],
        tokenizer: Any,
        options: ModelOptions,
        store: Store,
        mixed_trial: Sequence[Passage] = (),
    ) -> None:
        """With `mixed_trial`, a model runs in mixed precision if it reads those passages as it does in float32."""
        self.precision = mixed_precision.MIXED if mixed_trial else str(pick_dtype(options))
        self._mixed_trial, self._is_mixed = mixed_trial, False
        self.fingerprints = {role: fingerprint(source) for role, source in sources.items()}
        self._sources, self._tokenizer, self._options, self._store = sources, tokenizer, options, store
        self._loaded: tuple[list[str], ModelRunner] | None = None

    def work(self, steps: Sequence[MeasuringStep]) -> None:
        # One checkpoint in two roles is read once.
        distinct = {repr(self._key(step)): step for step in steps}.values()
        pending = [step for step in distinct if self._store.get(self._key(step)) is None]
        if len(pending) < len(distinct):
            say(f"Resuming: {len(distinct) - len(pending)} of {len(distinct)} measurements are already made.")
        clock = _Clock(sum(step.cost for step in pending))
        try:
            for step in pending:
                clock.time(step, self._measure, self._reader(step.role))
                if step.spoils:
                    self._unload()
        except torch.OutOfMemoryError:
            raise UserError("The device ran out of memory. Try --dtype bfloat16, or another --device.") from None
        finally:
            self._unload()

    @contextmanager
    def lent(self, role: str) -> Iterator[ModelRunner]:
        """A model, for work whose result must not be kept."""
        try:
            yield self._reader(role)
        finally:
            self._unload()

    def result(self, *steps: MeasuringStep) -> Arrays:
        """The steps' arrays, joined along their first axis."""
        parts = [part for step in steps if (part := self._store.get(self._key(step))) is not None]
        if len(parts) < len(steps):
            raise UserError("A measurement vanished from the cache while the audit ran. Run the same command again.")
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _measure(self, step: MeasuringStep, reader: ModelRunner) -> None:
        with mixed_precision.autocast(self._is_mixed):
            arrays = step.run(reader)
        if not all(np.isfinite(values).all() for values in arrays.values()):
            raise UserError(
                f"The {step.role} model gave numbers that are not finite ({step.task}). "
                "Check its weights, or try --dtype float32."
            )
        self._store.put(self._key(step), arrays)

    def _key(self, step: MeasuringStep) -> object:
        return self.fingerprints[step.role], self.precision, step.task, step.inputs

    def _reader(self, role: str) -> ModelRunner:
        if self._loaded is None or self._loaded[0] != self.fingerprints[role]:
            self._unload()
            model = load_model(self._sources[role], self._options, unpacked=True)
            self._loaded = self.fingerprints[role], (reader := ModelRunner(model, self._tokenizer))
            self._is_mixed = bool(self._mixed_trial) and mixed_precision.is_faithful(reader, self._mixed_trial)
            if self._is_mixed:
                mixed_precision.round_weights(model)
            elif self._mixed_trial:
                say(f"The {role} model answers differently with bfloat16 products, so it runs in float32 throughout.")
        return self._loaded[1]

    def _unload(self) -> None:
        if self._loaded is not None:
            self._loaded = None
            gc.collect()  # a model's hooks and adapters can keep it alive in a cycle
            torch.cuda.empty_cache()


class _Clock:
    """Tells the time left, from the speed measured so far."""

    def __init__(self, total: float) -> None:
        self._total, self._done, self._seconds = total, 0.0, 0.0
        self._last_line: float | None = None

    def time(
        self, step: MeasuringStep, measure: Callable[[MeasuringStep, ModelRunner], None], reader: ModelRunner
    ) -> None:
        start = time.monotonic()
        measure(step, reader)
        now = time.monotonic()
        self._done, self._seconds = self._done + step.cost, self._seconds + now - start
        left = _duration((self._total - self._done) * self._seconds / self._done)
        if self._last_line is None:
            say(f"At this machine's speed, expect about {left} more. If it is interrupted, run it again to resume.")
        elif now - self._last_line >= SECONDS_BETWEEN_LINES:
            say(f"{self._done / self._total:4.0%}  {step.role} model: {step.task}; about {left} left")
        else:
            return
        self._last_line = now


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 2 * 3600 else f"{seconds / 3600:.1f} h"
