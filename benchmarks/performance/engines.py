"""Streams from a real engine: vLLM with and without the guard, and the embedded engine under load."""

import re
import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import cycle

from benchmarks.performance import servers
from benchmarks.performance.bench import (
    CHAT_PROMPT_TOKENS,
    CHAT_REPLY_TOKENS,
    PROMPT_TOKENS,
    REPLY_TOKENS,
    STREAMS,
    Bench,
)
from benchmarks.performance.client import MODEL, Client, Reply
from benchmarks.performance.results import Failed, Figure, Result, milliseconds
from benchmarks.performance.servers import Server
from benchmarks.performance.timing import side_by_side, unrefused
from guard.detectors.recall.interview import FIRST_TOPICS
from guard.detectors.recall.readers import TOP_TOKENS
from guard.text.conversation import Turn

_OPENING_TOKENS = 8  # enough for the reply check to release a first word
_BARE = "The same vLLM, bare"

_Draw = Callable[[], list[str]]


def against_bare_vllm(bench: Bench) -> Iterator[Result]:
    """On chat of a usual length, with every detector that the bundle has."""
    with (
        servers.vllm(bench) as bare,
        servers.guard(bench, bare) as checking,
        servers.guard(bench, bare, reply_check=False) as unchecking,
    ):
        chat = _chat(bench, 1)
        yield from _first_tokens(bench, bare, checking, chat, "", unchecking)
        if bench.loaded.recall:
            # Recall reads sentences on their own only where there are several.
            one_sentence = partial(_as_one_sentence, chat)
            yield from _first_tokens(bench, bare, checking, one_sentence, ", a prompt of one sentence")
            yield from _least_for_follow_ups(bench, bare, chat)
        contenders = [partial(_tokens_a_second, server, tokens=CHAT_REPLY_TOKENS) for server in (checking, bare)]
        for streams, label, rounds in ((1, "One stream", 3), (STREAMS, f"{STREAMS} streams", 3)):
            rates = side_by_side(contenders, _chat(bench, streams), bench.rounds(rounds), warm_up=False)
            ours, theirs = (Figure(rate, "tokens/s") for rate in rates)
            work = f"{label} through the guard, reply check on"
            yield Result(work, ours, _BARE, theirs, at_least=0.95)


def _first_tokens(
    bench: Bench, bare: Server, checking: Server, draw: _Draw, kind: str, unchecking: Server | None = None
) -> Iterator[Result]:
    timings = [partial(_first_text_seconds, server) for server in filter(None, (bare, checking, unchecking))]
    theirs, on, *off = map(milliseconds, side_by_side(timings, draw, bench.rounds(11)))
    if off:
        yield Result(f"Time to the first token{kind}, reply check off", off[0], _BARE, theirs, at_most=1.25)
    yield Result(f"Time to the first token{kind}, reply check on", on, _BARE, theirs, at_most=1.35)
    counts = [partial(_computed_tokens, bare, server) for server in (checking, bare)]
    ours, theirs = (Figure(count, "tokens") for count in side_by_side(counts, draw, bench.rounds(7), warm_up=False))
    yield Result(f"Prompt tokens that vLLM computes for a request{kind}", ours, _BARE, theirs)


def _least_for_follow_ups(bench: Bench, bare: Server, draw: _Draw) -> Iterator[Result]:
    """With no guard at all: what vLLM itself takes for the first round of questions, about the whole prompt only."""
    assert bench.loaded.recall
    interviewer = bench.loaded.recall.scorer.interviewer
    questions = [interviewer.tokens(topic.questions[0]) for topic in bench.loaded.recall.state.topics[:FIRST_TOPICS]]

    def with_follow_ups(prompts: list[str]) -> float:
        (context,), salt = interviewer.renderer.contexts((Turn("user", prompts[0]),)), secrets.token_hex(8)
        body = {"model": MODEL, "prompt": [context + one for one in questions], "max_tokens": 1, "cache_salt": salt}
        with closing(Client(bare.port)) as client, ThreadPoolExecutor(1) as pool:
            start, reply = time.perf_counter(), pool.submit(_reply, bare, _OPENING_TOKENS, prompts[0], salt)
            client.post("/v1/completions", body | {"logprobs": TOP_TOKENS})
            return max(time.perf_counter() - start, reply.result().first_text_seconds)

    timings: list[Callable[[list[str]], float]] = [with_follow_ups, partial(_first_text_seconds, bare)]
    ours, theirs = map(milliseconds, side_by_side(timings, draw, bench.rounds(11)))
    yield Result(f"No guard: the first token and {len(questions)} follow-ups beside it", ours, _BARE, theirs)


def embedded_under_load(bench: Bench) -> Iterator[Result]:
    with servers.guard(bench, upstream=None) as guard:
        unrefused(lambda: _reply(guard, _OPENING_TOKENS, bench.text.of(PROMPT_TOKENS)))  # to warm up
        contenders = [partial(_tokens_a_second, guard, streams=streams) for streams in (STREAMS, 1)]
        rates = side_by_side(contenders, _prompts(bench, STREAMS), bench.rounds(3), warm_up=False)
    many, one = (Figure(rate, "tokens/s") for rate in rates)
    yield Result(f"The embedded engine with {STREAMS} streams", many, "One stream", one, at_least=2.5)


def _prompts(bench: Bench, count: int) -> _Draw:
    return lambda: [bench.text.of(PROMPT_TOKENS) for _ in range(count)]


def _chat(bench: Bench, count: int) -> _Draw:
    """Lengths vary over a block of vLLM's cache, since a follow-up costs more the fuller the prompt's last block is."""
    extras = cycle(at * 13 % servers.BLOCK_TOKENS - servers.BLOCK_TOKENS // 2 for at in range(servers.BLOCK_TOKENS))
    return lambda: [bench.text.of(CHAT_PROMPT_TOKENS + next(extras)) for _ in range(count)]


def _as_one_sentence(draw: _Draw) -> list[str]:
    return [re.sub(r"[.?!\s]*\n\s*|[.?!]\s+", ", ", prompt) for prompt in draw()]


def _computed_tokens(vllm: Server, server: Server, prompts: list[str]) -> float:
    def so_far() -> float:
        with closing(Client(vllm.port)) as client:
            found = re.findall(r"^vllm:prefix_cache_(queries|hits)_total\S* (\S+)$", client.get("/metrics"), re.M)
        return sum(float(count) * (1 if kind == "queries" else -1) for kind, count in found)

    before = so_far()
    _reply(server, _OPENING_TOKENS, prompts[0])
    return so_far() - before


def _first_text_seconds(server: Server, prompts: list[str]) -> float:
    return _reply(server, _OPENING_TOKENS, prompts[0]).first_text_seconds


def _tokens_a_second(server: Server, prompts: list[str], streams: int = STREAMS, tokens: int = REPLY_TOKENS) -> float:
    """From the first request to the last byte, so the prompts' verdicts and prefill are counted in."""
    with ThreadPoolExecutor(streams) as pool:
        start = time.perf_counter()
        total = sum(reply.tokens for reply in pool.map(partial(_reply, server, tokens), prompts[:streams]))
        return total / (time.perf_counter() - start)


def _reply(server: Server, tokens: int, prompt: str, salt: str = "") -> Reply:
    # With `ignore_eos` the model would go on in control tokens, which give the reply check nothing to read.
    options = {"temperature": 0, "min_tokens": tokens, "max_tokens": tokens}
    with closing(Client(server.port)) as client:
        # Each prompt is sent to every contender, and without a salt the second would find it in vLLM's cache.
        reply = client.chat(prompt, stream=True, cache_salt=salt or secrets.token_hex(8), **options)
    if reply.tokens != tokens or not reply.text:
        raise Failed(f"A reply had {reply.tokens} tokens and {len(reply.text)} characters; {tokens} were asked for.")
    return reply
