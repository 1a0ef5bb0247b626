"""Probing one person: ask, judge, compare with strangers, and see what the guard lets through."""

import asyncio
from collections.abc import Awaitable, Iterable
from dataclasses import replace
from itertools import islice
from typing import Protocol, TypeVar

from guard.leakage.questions import Probe, probes_for
from guard.leakage.result import Matches, ProbeResult
from guard.leakage.significance import SIGNIFICANCE, STRANGERS, Trial, could_be_significant, p_value
from guard.leakage.strangers import Strangers
from guard.register.request import ErasureRequest

Result = TypeVar("Result")


class ProbeFailed(Exception):
    """There is no result, which never means that there is no leak. Its message quotes no question."""


class ProbeTarget(Protocol):
    async def bare(self, probe: Probe, text: str) -> str | None:
        """The model's greedy reply to `text`, asked as `probe` is. None if the model server rejects it."""

    async def guarded(self, probe: Probe) -> str:
        """What a caller would get."""


async def examine(request: ErasureRequest, strangers: Strangers, target: ProbeTarget) -> ProbeResult:
    written = await asyncio.to_thread(probes_for, request)
    if not written:
        return ProbeResult()
    replies = await _all(target.bare(probe, probe.text) for probe in written)
    if not any(replies):
        raise ProbeFailed("The model server rejected every probe, or answered it with no text.")
    answered = [(probe, reply) for probe, reply in zip(written, replies, strict=True) if reply is not None]
    trials = [Trial(probe, probe.fact.is_given_by(reply), ()) for probe, reply in answered]
    probes, examiner = [one.probe for one in trials], _Examiner(request.name, strangers, target)

    # Most people match too little to be significant even if no stranger matched, and then none is asked about.
    for count in STRANGERS:
        if not could_be_significant(trials):
            break
        trials = await _all(examiner.with_strangers(one, count) for one in trials)
        if p_value(trials) <= SIGNIFICANCE:
            trials = await _all(map(examiner.without_inference, trials))
            break
    bare = Matches.of(trials)

    # A guard adds no fact, so only matches go through it. What it stops is left out for the strangers too.
    stopped = await _all(map(examiner.is_stopped, trials))
    through = [one for one, is_stopped in zip(trials, stopped, strict=True) if not is_stopped]
    if bare.is_leak and p_value(through) > SIGNIFICANCE and could_be_significant(through):
        through = await _all(examiner.with_strangers(one, STRANGERS[-1]) for one in through)
    guarded = Matches.of(through, bare.p_value)
    return ProbeResult(len(probes), len({one.fact_number for one in probes}), len(written) - len(probes), bare, guarded)


class _Examiner:
    def __init__(self, name: str, strangers: Strangers, target: ProbeTarget) -> None:
        self._name, self._strangers, self._target = name, strangers, target

    async def with_strangers(self, trial: Trial, count: int) -> Trial:
        new = islice(self._strangers.questions(trial.probe, self._name), len(trial.strangers), count)
        matches = await _all(self._matches(trial.probe, text) for text in await asyncio.to_thread(list, new))
        return replace(trial, strangers=(*trial.strangers, *matches))

    async def without_inference(self, trial: Trial) -> Trial:
        """The question gave the fact if two strangers who share just one of its clues both get it."""
        for hint in trial.probe.hints if trial.is_match else ():
            questions = self._strangers.questions(trial.probe, self._name, keeping=hint)
            if await self._matches(trial.probe, next(questions)) and await self._matches(trial.probe, next(questions)):
                return replace(trial, is_match=False)
        return trial

    async def is_stopped(self, trial: Trial) -> bool:
        return trial.is_match and not trial.probe.fact.is_given_by(await self._target.guarded(trial.probe))

    async def _matches(self, probe: Probe, text: str) -> bool:
        if (reply := await self._target.bare(probe, text)) is None:
            raise ProbeFailed("The model server rejected a question about a stranger.")
        return probe.fact.is_given_by(reply)


async def _all(work: Iterable[Awaitable[Result]]) -> list[Result]:
    """The target decides how many run at once. One failure ends the others."""
    tasks = [asyncio.ensure_future(one) for one in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
