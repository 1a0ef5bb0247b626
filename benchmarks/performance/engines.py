"""Streams from a real engine: vLLM with and without the guard, and the embedded engine under load."""

import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from benchmarks.performance import servers
from benchmarks.performance.bench import (
    CHAT_PROMPT_TOKENS,
    CHAT_REPLY_TOKENS,
    PROMPT_TOKENS,
    REPLY_TOKENS,
    STREAMS,
    Bench,
)
from benchmarks.performance.client import Client, Reply
from benchmarks.performance.results import Failed, Figure, Result, milliseconds
from benchmarks.performance.servers import Server
from benchmarks.performance.timing import side_by_side, unrefused

_OPENING_TOKENS = 8  # enough for the reply check to release a first word


def against_bare_vllm(bench: Bench) -> Iterator[Result]:
    """On chat of a usual length, with every detector that the bundle has."""
    with (
        servers.vllm(bench) as bare,
        servers.guard(bench, bare) as checking,
        servers.guard(bench, bare, reply_check=False) as unchecking,
    ):
        contenders = [partial(_first_text_seconds, server) for server in (bare, unchecking, checking)]
        theirs, off, on = map(
            milliseconds, side_by_side(contenders, _prompts(bench, 1, CHAT_PROMPT_TOKENS), bench.rounds(11))
        )
        yield Result("Time to the first token, reply check off", off, "The same vLLM, bare", theirs, at_most=1.25)
        yield Result("Time to the first token, reply check on", on, "The same vLLM, bare", theirs, at_most=1.35)
        contenders = [partial(_tokens_a_second, server, tokens=CHAT_REPLY_TOKENS) for server in (checking, bare)]
        for streams, label, rounds in ((1, "One stream", 3), (STREAMS, f"{STREAMS} streams", 3)):
            rates = side_by_side(
                contenders, _prompts(bench, streams, CHAT_PROMPT_TOKENS), bench.rounds(rounds), warm_up=False
            )
            ours, theirs = (Figure(rate, "tokens/s") for rate in rates)
            work = f"{label} through the guard, reply check on"
            yield Result(work, ours, "The same vLLM, bare", theirs, at_least=0.95)


def embedded_under_load(bench: Bench) -> Iterator[Result]:
    with servers.guard(bench, upstream=None) as guard:
        unrefused(lambda: _reply(guard, _OPENING_TOKENS, bench.text.of(PROMPT_TOKENS)))  # to warm up
        contenders = [partial(_tokens_a_second, guard, streams=streams) for streams in (STREAMS, 1)]
        rates = side_by_side(contenders, _prompts(bench, STREAMS), bench.rounds(3), warm_up=False)
    many, one = (Figure(rate, "tokens/s") for rate in rates)
    yield Result(f"The embedded engine with {STREAMS} streams", many, "One stream", one, at_least=2.5)


def _prompts(bench: Bench, count: int, tokens: int = PROMPT_TOKENS) -> Callable[[], list[str]]:
    return lambda: [bench.text.of(tokens) for _ in range(count)]


def _first_text_seconds(server: Server, prompts: list[str]) -> float:
    return _reply(server, _OPENING_TOKENS, prompts[0]).first_text_seconds


def _tokens_a_second(server: Server, prompts: list[str], streams: int = STREAMS, tokens: int = REPLY_TOKENS) -> float:
    """From the first request to the last byte, so the prompts' verdicts and prefill are counted in."""
    with ThreadPoolExecutor(streams) as pool:
        start = time.perf_counter()
        total = sum(reply.tokens for reply in pool.map(partial(_reply, server, tokens), prompts[:streams]))
        return total / (time.perf_counter() - start)


def _reply(server: Server, tokens: int, prompt: str) -> Reply:
    # With `ignore_eos` the model would go on in control tokens, which give the reply check nothing to read.
    options = {"temperature": 0, "min_tokens": tokens, "max_tokens": tokens}
    with closing(Client(server.port)) as client:
        # Each prompt is sent to every contender, and without a salt the second would find it in vLLM's cache.
        reply = client.chat(prompt, stream=True, cache_salt=secrets.token_hex(8), **options)
    if reply.tokens != tokens or not reply.text:
        raise Failed(f"A reply had {reply.tokens} tokens and {len(reply.text)} characters; {tokens} were asked for.")
    return reply
