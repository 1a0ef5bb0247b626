"""What the proxy itself adds, in front of a mock that answers at once."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial

from benchmarks.performance import servers
from benchmarks.performance.bench import PROMPT_TOKENS, REPLY_TOKENS, STREAMS, Bench, program
from benchmarks.performance.client import Client
from benchmarks.performance.results import Failed, Figure, Result, milliseconds
from benchmarks.performance.timing import side_by_side
from unlearn_guard import Guard

_MANY = 24  # streams
_PACED_TOKENS = 150  # processor time is counted in steps of 10 ms
_PAUSE_SECONDS = 0.02  # so that each token arrives by itself, as a model's do


def against_litellm(bench: Bench) -> Iterator[Result]:
    """For latency the scorer is set aside: replies are not checked, and the one prompt is in the cache."""
    program(bench.litellm, "--litellm")
    with ExitStack() as stack:
        mock = stack.enter_context(servers.mock(bench))
        guard = stack.enter_context(servers.guard(bench, mock, reply_check=False, cache=True))
        litellm = stack.enter_context(servers.litellm(bench, mock))
        prompt = bench.text.of(PROMPT_TOKENS)
        while Guard(bench.loaded).score(prompt).decision != "answer":
            prompt = bench.text.of(PROMPT_TOKENS)

        def script(tokens: int, pause: float = 0, streams: int = 1) -> list[str]:
            replies = [bench.text.pieces(tokens) for _ in range(streams)]
            with closing(Client(mock.port)) as client:
                client.post("/script", {"replies": replies, "pause": pause})
            return ["".join(pieces) for pieces in replies]

        def seconds(client: Client, stream: bool, expected: list[str], number: int = 0) -> float:
            reply = client.chat(prompt, stream, seed=number)
            if reply.text != expected[number]:
                raise Failed("A proxy changed the reply.")
            return reply.seconds

        def latency(server: servers.Server, stream: bool) -> Callable[[list[str]], float]:
            return partial(seconds, stack.enter_context(closing(Client(server.port))), stream)

        def cpu_seconds_a_token(server: servers.Server, expected: list[str]) -> float:
            def call(number: int) -> float:
                with closing(Client(server.port)) as client:
                    return seconds(client, True, expected, number)

            before = server.cpu_seconds
            with ThreadPoolExecutor(len(expected)) as pool:
                list(pool.map(call, range(len(expected))))
            return (server.cpu_seconds - before) / _PACED_TOKENS / len(expected)

        for stream, work, rounds in ((False, "a whole reply", 301), (True, f"a stream of {REPLY_TOKENS} tokens", 61)):
            contenders = [latency(server, stream) for server in (mock, guard, litellm)]
            bare, *proxied = side_by_side(contenders, partial(script, REPLY_TOKENS), bench.rounds(rounds))
            ours, theirs = (milliseconds(median - bare) for median in proxied)
            yield Result(f"Latency added to {work}", ours, "LiteLLM's proxy", theirs, at_most=0.5)

        checking = stack.enter_context(servers.guard(bench, mock, cache=True))
        repeating = stack.enter_context(servers.guard(bench, mock, cache=True))

        def at_the_second_time(expected: list[str]) -> float:
            cpu_seconds_a_token(repeating, expected)
            return cpu_seconds_a_token(repeating, expected)

        contenders = [*(partial(cpu_seconds_a_token, one) for one in (guard, checking, litellm)), at_the_second_time]
        for streams, load in ((1, "one stream"), (STREAMS, f"{STREAMS} streams"), (_MANY, f"{_MANY} streams")):
            paced = partial(script, _PACED_TOKENS, _PAUSE_SECONDS, streams)
            off, on, theirs, again = map(milliseconds, side_by_side(contenders, paced, bench.rounds(3), warm_up=False))
            work = f"Processor time for a token, {load}"
            yield Result(f"{work}, reply check off", off, "LiteLLM's proxy", theirs)
            yield Result(f"{work}, reply check and cache on", on, "LiteLLM's proxy", theirs, at_most=0.4)
            yield Result(f"{work}, reply check on, every word cached", again, "LiteLLM's proxy", theirs)

        def mean_arrival(server: servers.Server, _: list[str]) -> float:
            with closing(Client(server.port)) as client:
                return client.chat(prompt, stream=True).mean_text_seconds

        paced = partial(script, _PACED_TOKENS, _PAUSE_SECONDS)
        bare, late = side_by_side([partial(mean_arrival, one) for one in (mock, checking)], paced, bench.rounds(3))
        lag = Figure((late - bare) / _PAUSE_SECONDS, "")
        yield Result("Tokens by which a checked stream is behind the model server, mean", lag, at_most=3)
