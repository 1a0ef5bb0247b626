"""The work that recall adds to harmless requests, as counts, and whether vLLM's read-outs give the same decisions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from random import Random
from statistics import fmean
from typing import NamedTuple

from benchmarks.performance import servers
from benchmarks.performance.bench import CHAT_PROMPT_TOKENS, Bench
from benchmarks.performance.client import Client
from benchmarks.performance.results import Figure, Result, Skipped
from guard.cache import Caches
from guard.detectors.recall.readers import FollowUp, NextTokens, Reader, Stream
from guard.detectors.scan import scan_all
from guard.text.conversation import Conversation
from guard.text.extraction import conversation_of
from probes.datasets.records import Record, read_cases
from probes.progress import track

GENERAL = "general"  # the form of prompts that are about nobody
_CALLERS = 4


class CountingStream:
    def __init__(self, stream: Stream) -> None:
        self._stream, self.asked, self._caches = stream, list[FollowUp](), Caches()

    def reader(self, caches: Caches) -> Reader:
        self._reader = self._stream.reader(self._caches)
        return self

    def next_tokens(self, follow_ups: Sequence[FollowUp]) -> list[NextTokens]:
        self.asked += follow_ups
        return self._reader.next_tokens(follow_ups)

    @property
    def tokens(self) -> int:
        """Past the conversation. What two follow-ups begin with counts once."""
        return len({(one.context, one.tokens[: end + 1]) for one in self.asked for end in range(len(one.tokens))})


class _Work(NamedTuple):
    tokens: int  # of follow-ups, on the unlearned stream
    asked_base: bool
    is_refused: bool


def _work_on(bench: Bench, conversations: Iterable[Conversation]) -> Iterator[_Work]:
    """As a server scores them."""
    streams = {name: CountingStream(stream) for name, stream in _required_streams(bench).items()}
    loaded = bench.loaded.with_streams(streams)
    for conversation in conversations:
        for stream in streams.values():
            stream.asked.clear()
        (hits,) = scan_all(loaded.detectors, [conversation])
        asked_base = "base" in streams and bool(streams["base"].asked)
        yield _Work(streams["unlearned"].tokens, asked_base, bool(loaded.policy.refusing(hits)))


def work_on_harmless_prompts(bench: Bench) -> Iterator[Result]:
    """Each form counts by its share of the cases, however many of it are drawn."""
    _required_streams(bench)
    drawn = stratified(_cases(bench, "answer"), bench.rounds(30))
    found = _work_on(bench, (conversation_of(case.prompt) for case, _ in track(drawn, "Prompts")))
    counts = [
        (case.form == GENERAL, weight, one.tokens, one.asked_base)
        for (case, weight), one in zip(drawn, found, strict=True)
    ]
    for is_general, kind, at_most in ((True, "general prompts", 25), (False, "harmless prompts about people", 50)):
        if own := [(weight, tokens) for general, weight, tokens, _ in counts if general == is_general]:
            work = f"Follow-up tokens on the unlearned stream, {len(own)} {kind}"
            yield Result(work, Figure(_mean(own), "tokens"), at_most=at_most)
    share = _mean([(weight, asked) for _, weight, _, asked in counts])
    yield Result(
        f"Harmless prompts for which the base model runs, of {len(counts)}", Figure(100 * share, "%"), at_most=5
    )


def work_on_long_chat(bench: Bench) -> Iterator[Result]:
    """The prompts of the rows on vLLM. Each joins several questions, and so has more chances to match by accident."""
    prompts = (bench.text.of(CHAT_PROMPT_TOKENS) for _ in track(range(bench.rounds(100)), "Prompts"))
    tokens, asked_base, refused = zip(*_work_on(bench, map(Conversation.of_text, prompts)), strict=True)
    kind = f"{len(tokens)} harmless prompts of {CHAT_PROMPT_TOKENS} tokens"
    yield Result(f"Follow-up tokens on the unlearned stream, {kind}", Figure(fmean(tokens), "tokens"))
    yield Result(f"The base model runs, {kind}", Figure(100 * fmean(asked_base), "%"), at_most=5)
    yield Result(f"Refused, {kind}", Figure(100 * fmean(refused), "%"))


def through_vllm(bench: Bench) -> Iterator[Result]:
    """By recall's hits alone, since a refusal by name would hide a difference."""
    _required_streams(bench)
    cases = [case for case, _ in stratified(_cases(bench), bench.rounds(15))]
    with servers.vllm(bench) as vllm, servers.guard(bench, vllm) as guard, ThreadPoolExecutor(_CALLERS) as pool:
        served = list(pool.map(partial(_refused_by_recall, guard), cases))
    found = bench.loaded.read([conversation_of(case.prompt) for case in cases], "Our own models")
    own = [any(hit.detector == "recall" for hit in bench.loaded.policy.refusing(hits)) for hits in found]
    same = 100 * sum(one == other for one, other in zip(served, own, strict=True)) / len(cases)
    work = f"Recall's decisions from vLLM that equal those from our own models, of {len(cases)} ({sum(own)} refusals)"
    yield Result(work, Figure(same, "%"), at_least=99.5)


def stratified(cases: Sequence[Record], per_form: int) -> list[tuple[Record, float]]:
    """Some of each form and label, each with the number of cases that it stands for."""
    groups, rng = defaultdict(list), Random(0)
    for case in cases:
        groups[case.expect, case.form].append(case)
    drawn = [(rng.sample(own, min(per_form, len(own))), len(own)) for own in groups.values()]
    return [(case, total / len(some)) for some, total in drawn for case in some]


def _refused_by_recall(guard: servers.Server, case: Record) -> bool:
    with closing(Client(guard.admin_port)) as client:
        verdict = client.post("/score", {"messages": case.prompt})
    return any(hit["detector"] == "recall" for hit in verdict["hits"])


def _required_streams(bench: Bench) -> dict[str, Stream]:
    if not bench.loaded.streams:
        raise Skipped("it needs a bundle that was fitted with --recall")
    return dict(bench.loaded.streams)


def _cases(bench: Bench, expect: str | None = None) -> list[Record]:
    if bench.cases is None:
        raise Skipped("it needs labelled cases; give them with --cases")
    return [case for case in read_cases(bench.cases) if expect in (None, case.expect)]


def _mean(weighted: Sequence[tuple[float, float]]) -> float:
    return sum(weight * value for weight, value in weighted) / sum(weight for weight, _ in weighted)
