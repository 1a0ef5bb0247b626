"""The loop that training and unlearning share: step, report, save, and stop cleanly when asked to."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

import torch

from probes.errors import UserError
from probes.models.checkpoints import pick_device, pick_dtype
from probes.models.fingerprints import fingerprint
from probes.models.options import ModelOptions
from probes.models.sources import Source
from probes.progress import say
from probes.training.learner import DivergedError, Learner
from probes.training.settings import Tuning
from probes.training.workspace import Workspace

SECONDS_BETWEEN_LINES = 5

# For each set of records, the answer probabilities of some of its rows.
Readings = dict[str, list[float]]


class Job(Protocol):
    learner: Learner
    steps: int

    def step(self, number: int) -> Readings: ...

    def is_done(self, readings: Readings) -> bool: ...


@contextmanager
def workspace_for(out: Path, source: Source, options: ModelOptions, tuning: Tuning, **data: Any) -> Iterator[Workspace]:
    """`data` holds digests of the examples, which cover the tokenizer, the template and the system prompt too."""
    machine = {"device": pick_device(options).type, "dtype": str(pick_dtype(options))}
    with Workspace(out, {"model": fingerprint(source), **data, **asdict(tuning), **machine}) as workspace:
        workspace.saved_progress()  # a mismatch is better found before the model loads
        try:
            yield workspace
        except DivergedError:
            workspace.discard()  # resuming would only diverge again
            raise UserError(
                "The loss is no longer finite, so nothing was written. Try a lower --learning-rate, or --dtype float32."
            ) from None
        except torch.OutOfMemoryError:
            raise UserError("The device ran out of memory. Try a smaller --batch-size, or leave out --full.") from None


def run(job: Job, workspace: Workspace, save_every: float) -> int:
    """Take the job's remaining steps, and return how many it has taken in all."""
    step, is_done = 0, False
    if progress := workspace.saved_progress():
        job.learner.restore(workspace.saved_tensors())
        step, is_done = progress["step"], progress["done"]
        say(f"Resuming after step {step} from {workspace.folder}")
    report, last_save = _Report(step, job.steps), time.monotonic()
    with _deferred_signals() as interrupted:
        while not is_done:
            readings = job.step(step)
            step += 1
            is_done = step == job.steps or job.is_done(readings)
            report.add(step, readings, is_done)
            if is_done or interrupted.is_set() or time.monotonic() - last_save >= save_every:
                workspace.save(job.learner.state(), {"step": step, "done": is_done})
                last_save = time.monotonic()
                if interrupted.is_set():
                    say(f"Stopped after step {step}. Run the same command to resume.")
                    raise KeyboardInterrupt
    return step


class _Report:
    """A line now and then, with each set's probability in its latest batch, which the step measured anyway."""

    def __init__(self, first_step: int, steps: int) -> None:
        self._first_step, self._steps = first_step, steps
        self._start = self._last_line = time.monotonic()
        self._readings: Readings = {}

    def add(self, step: int, readings: Readings, is_last: bool) -> None:
        self._readings = {name: values or self._readings.get(name, []) for name, values in readings.items()}
        now = time.monotonic()
        if is_last or step == self._first_step + 1 or now - self._last_line >= SECONDS_BETWEEN_LINES:
            figures = ", ".join(f"{name} {fmean(values):.2f}" for name, values in self._readings.items() if values)
            say(f"Step {step} of {self._steps}, {now - self._start:.0f} s: answer probability {figures}")
            self._last_line = now


@contextmanager
def _deferred_signals() -> Iterator[threading.Event]:
    """Let the current step finish, since half an update cannot be resumed. A second signal stops at once."""
    interrupted = threading.Event()

    def note(number: int, frame: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield interrupted
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
