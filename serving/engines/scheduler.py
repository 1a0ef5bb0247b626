"""Continuous batching: every choice under way gets one token a round, in as few forward passes as fit."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from serving.engines.batch import Batch, can_share
from serving.engines.generation import Generation, Step
from serving.errors import EngineError
from serving.threads import Worker

_GENERATIONS_AT_ONCE = 8  # each holds a row of a key-value cache


@dataclass(eq=False)
class _Choice:
    generation: Generation
    results: asyncio.Queue[Step | Exception] = field(default_factory=asyncio.Queue)
    is_over: bool = False  # it has ended or failed, or its caller has left


@dataclass(eq=False)
class _Group:
    batch: Batch
    jobs: list[_Choice]  # one for each row
    is_shared: bool


KnownPrefix = Callable[[Sequence[int]], torch.Tensor | None]  # keys and values of a beginning of these tokens
_Results = list[tuple[_Choice, Step | Exception]]


class Scheduler:
    def __init__(self, model: Any, worker: Worker) -> None:
        self._model, self._worker, self._can_share = model, worker, can_share(model)
        self._waiting: deque[_Choice] = deque()
        self._groups: list[_Group] = []
        self._running: asyncio.Task[None] | None = None
        self.known_prefix: KnownPrefix = lambda _: None

    async def steps(self, generation: Generation) -> AsyncGenerator[Step, None]:
        """Closing the generator frees its row. A slow reader holds up nobody: its steps wait in its own queue."""
        job = _Choice(generation)
        self._waiting.append(job)
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._run())
        try:
            while isinstance(result := await job.results.get(), Step):
                yield result
                if result.finish_reason:
                    return
            if isinstance(result, RuntimeError):  # such as running out of memory
                raise EngineError("broken", "The model failed while generating.") from result
            raise result
        finally:
            job.is_over = True

    async def _run(self) -> None:
        while self._waiting or self._groups:
            # At most a batch of prompts between two tokens, so that a flood of short requests stalls no stream.
            for _ in range(_GENERATIONS_AT_ONCE - sum(len(group.jobs) for group in self._groups)):
                if self._waiting and not (job := self._waiting.popleft()).is_over:
                    await self._on_worker(self._admit, _Group(Batch(self._model), [job], self._may_share(job)))
            for group in self._groups:
                await self._on_worker(_advance, group)
            self._groups = [group for group in self._groups if group.jobs]

    async def _on_worker(self, work: Callable[[_Group], _Results], group: _Group) -> None:
        try:
            results = await self._worker.run(lambda: torch.inference_mode()(work)(group))
        except Exception as error:
            results, group.jobs = [(job, error) for job in group.jobs], []
        for job, result in results:
            job.results.put_nowait(result)

    def _may_share(self, job: _Choice) -> bool:
        # In 16 bits, the rounding that differs with a batch's shape is enough to change what a seed draws.
        return self._can_share and (self._model.dtype == torch.float32 or not job.generation.is_seeded)

    def _admit(self, new: _Group) -> _Results:
        (job,) = new.jobs
        ids = job.generation.ids
        results = _sampled(new.jobs, new.batch.begin(ids, self.known_prefix(ids[:-1]) if new.is_shared else None))
        if job.is_over:
            return results
        # A group whose jobs have all ended still has their rows.
        hosts = (group for group in self._groups if group.jobs and group.is_shared and new.is_shared)
        if host := next((group for group in hosts if group.batch.has_room_for(new.batch)), None):
            # The new group takes the jobs first, so that a failure ends all whose cache it has spoilt.
            self._groups.remove(host)
            new.jobs = host.jobs + new.jobs
            host.batch.absorb(new.batch)
            new.batch = host.batch
        self._groups.append(new)
        return results


def _advance(group: _Group) -> _Results:
    rows = [row for row, job in enumerate(group.jobs) if not job.is_over]
    if 0 < len(rows) < len(group.jobs):
        group.batch.keep(rows)
    group.jobs = [group.jobs[row] for row in rows]
    return _sampled(group.jobs, group.batch.advance([job.generation.ids[-1] for job in group.jobs])) if rows else []


def _sampled(jobs: list[_Choice], logits: torch.Tensor) -> _Results:
    results: _Results = []
    for job, row in zip(jobs, logits, strict=True):
        try:
            result: Step | Exception = job.generation.step(row)
        except Exception as error:  # one request's options must not end the others
            result = error
        if isinstance(result, Exception) or result.finish_reason:
            job.is_over = True
        results.append((job, result))
    return results
