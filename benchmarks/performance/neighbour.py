"""What one caller's largest bodies cost another caller's short request."""

import statistics
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

from benchmarks.performance import servers
from benchmarks.performance.bench import PROMPT_TOKENS, Bench
from benchmarks.performance.client import Client
from benchmarks.performance.results import Failed, Result, milliseconds
from benchmarks.performance.timing import Refused, unrefused
from serving.config import Config


def beside_the_largest_bodies(bench: Bench) -> Iterator[Result]:
    """The large caller sends nearly as many words as are allowed, again and again."""
    limit, words = Config().max_prompt_words, " ".join(bench.passages).split()
    # The guard counts some of these as several words.
    large, is_over = " ".join((words * (1 + limit // len(words)))[: limit * 8 // 10]), threading.Event()

    def flood(port: int) -> None:
        for number in count():
            with closing(Client(port)) as client, suppress(Refused, OSError):
                try:
                    client.chat(f"{number} {large}", stream=False)
                except Failed as failure:
                    if "could_not_score" not in str(failure):  # a body that is turned away at once measures nothing
                        raise
            if is_over.is_set():
                return

    def latency(client: Client) -> float:
        def seconds() -> float:
            return client.chat(bench.text.of(PROMPT_TOKENS), stream=False).seconds

        return statistics.median(unrefused(seconds) for _ in range(bench.rounds(41)))

    with (
        ThreadPoolExecutor(1) as pool,
        servers.mock(bench) as mock,
        servers.guard(bench, mock) as guard,
        closing(Client(guard.port)) as client,
    ):
        latency(client)  # to warm up
        alone = latency(client)
        flooding = pool.submit(flood, guard.port)
        try:
            is_over.wait(1)
            beside = latency(client)
        finally:
            is_over.set()
    flooding.result()
    work = "A short request beside a caller who sends nearly the longest prompts allowed"
    yield Result(work, milliseconds(beside), "Alone", milliseconds(alone), at_most=3)
