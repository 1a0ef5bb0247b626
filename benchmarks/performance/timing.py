"""Contenders take turns on the same input, so that a machine whose speed drifts treats them alike."""

import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from benchmarks.performance.results import Failed
from probes.progress import track

Input = TypeVar("Input")
Output = TypeVar("Output")
_ATTEMPTS = 10


class Refused(Exception):
    """The guard abstained, so this round did less work than it was meant to."""


def timed(work: Callable[[Input], object]) -> Callable[[Input], float]:
    def seconds(given: Input) -> float:
        start = time.perf_counter()
        work(given)
        return time.perf_counter() - start

    return seconds


def side_by_side(
    contenders: Sequence[Callable[[Input], float]], draw: Callable[[], Input], rounds: int, warm_up: bool = True
) -> list[float]:
    """Each contender's median. Every round has a new input, and another contender goes first."""

    def one_round(first: int) -> list[float]:
        given, order = draw(), [*range(first, len(contenders)), *range(first)]
        values = {index: contenders[index](given) for index in order}
        return [values[index] for index in range(len(contenders))]

    firsts = [number % len(contenders) for number in range(warm_up + rounds)]
    rows = [unrefused(partial(one_round, first)) for first in track(firsts, "Rounds")]
    return [statistics.median(column) for column in zip(*rows[warm_up:], strict=True)]


def unrefused(attempt: Callable[[], Output]) -> Output:
    """`attempt` draws new text each time."""
    for _ in range(_ATTEMPTS):
        with suppress(Refused):
            return attempt()
    raise Failed(f"The guard refused {_ATTEMPTS} texts in a row. Give harmless ones with --text.")
