"""The server's scorer: batches shared between callers, and the cache over a chat."""

import asyncio
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from benchmarks.performance import servers
from benchmarks.performance.bench import PROMPT_TOKENS, Bench
from benchmarks.performance.client import Client
from benchmarks.performance.results import Figure, Result, milliseconds
from benchmarks.performance.timing import side_by_side, timed
from guard.text.extraction import as_conversation
from serving.config import Config
from serving.errors import Json
from serving.pipeline.scorer import Scorer
from serving.telemetry.metrics import Metrics

CALLERS, TURNS = 32, 20
_PROMPTS_IN_A_ROUND = 4 * CALLERS


def with_many_callers(bench: Bench) -> Iterator[Result]:
    def draw() -> list[str]:
        return [bench.text.of(PROMPT_TOKENS) for _ in range(_PROMPTS_IN_A_ROUND)]

    def result(how: str, seconds: list[float]) -> Result:
        many, one = (Figure(_PROMPTS_IN_A_ROUND / median, "a second") for median in seconds)
        return Result(f"Verdicts with {CALLERS} callers, {how}", many, "One caller", one, at_least=2)

    with asyncio.Runner() as runner, closing(Scorer(Config(cache_windows=0), Metrics())) as scorer:

        async def ask_in_turn(prompts: list[str]) -> None:
            for prompt in prompts:
                await _verdict(bench, scorer, prompt)

        async def ask(callers: int, prompts: list[str]) -> None:
            await asyncio.gather(*(ask_in_turn(prompts[first::callers]) for first in range(callers)))

        def run(callers: int, prompts: list[str]) -> None:
            runner.run(ask(callers, prompts))

        contenders = [timed(partial(run, callers)) for callers in (CALLERS, 1)]
        yield result("in process", side_by_side(contenders, draw, bench.rounds(3)))

    with servers.mock(bench) as mock, servers.guard(bench, mock) as guard, ThreadPoolExecutor(CALLERS) as pool:

        def post_in_turn(prompts: list[str]) -> None:
            with closing(Client(guard.admin_port)) as client:
                for prompt in prompts:
                    client.post("/score", {"text": prompt})

        def post(callers: int, prompts: list[str]) -> None:
            list(pool.map(post_in_turn, (prompts[first::callers] for first in range(callers))))

        contenders = [timed(partial(post, callers)) for callers in (CALLERS, 1)]
        yield result("`POST /score`", side_by_side(contenders, draw, bench.rounds(3)))


def late_in_a_chat(bench: Bench) -> Iterator[Result]:
    """A late turn brings two new messages, the last reply and the question, and so does turn 1 with a system prompt."""

    def draw() -> list[Json]:
        roles = ["system", *["user", "assistant"] * (TURNS - 1), "user"]
        return [{"role": role, "content": bench.text.of(PROMPT_TOKENS)} for role in roles]

    with asyncio.Runner() as runner:

        async def seconds_for(messages: list[Json]) -> float:
            # A scorer of its own, so that only this chat's earlier turns are in the cache.
            with closing(Scorer(Config(), Metrics())) as scorer:
                await _verdict(bench, scorer, messages[:-2] or "Warm up.")
                start = time.perf_counter()
                await _verdict(bench, scorer, messages)
                return time.perf_counter() - start

        parts = (slice(None), slice(2), slice(1, 2))
        contenders = [partial(lambda part, chat: runner.run(seconds_for(chat[part])), part) for part in parts]
        late, first, bare = map(milliseconds, side_by_side(contenders, draw, bench.rounds(21)))
    work = f"A verdict on turn {TURNS}, cache on"
    yield Result(work, late, "Turn 1, with a system prompt", first, at_most=1.5)
    yield Result(work, late, "Turn 1, the question alone", bare, at_most=1.5)


async def _verdict(bench: Bench, scorer: Scorer, prompt: str | list[Json]) -> None:
    conversation = as_conversation(prompt)
    hits = await scorer.read(bench.loaded, conversation, bench.loaded.texts_of(conversation))
    bench.loaded.policy.verdict([hit for some in hits for hit in some])
