"""One verdict, through the Python API, which has no cache, on a bundle that is warmed up as a server's is."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from benchmarks.performance.bench import CPU, LONG_PROMPT_TOKENS, PROMPT_TOKENS, Bench
from benchmarks.performance.results import Result, Skipped, milliseconds
from benchmarks.performance.timing import side_by_side, timed
from guard.bundle.store import Bundle
from unlearn_guard import Guard

SHORT_DOCUMENT_TOKENS, LONG_DOCUMENT_TOKENS = 2000, 20_000


@torch.inference_mode()
def prefill(model: Any, tokenizer: Any, text: str) -> int:
    """The least that a model does for a prompt: no chat template, and logits for the last token only."""
    ids = torch.tensor([tokenizer.encode(text, add_special_tokens=False)], device=model.device)
    return int(model(input_ids=ids, use_cache=False, logits_to_keep=1).logits.argmax())  # int() waits for a GPU


def against_a_forward_pass(bench: Bench) -> Iterator[Result]:
    contenders = [timed(bench.guard.score), timed(partial(prefill, bench.model, bench.tokenizer))]
    for tokens, rounds in ((PROMPT_TOKENS, 31), (LONG_PROMPT_TOKENS, 7)):
        ours, theirs = map(milliseconds, side_by_side(contenders, partial(bench.text.of, tokens), bench.rounds(rounds)))
        yield Result(
            f"A verdict on {tokens} tokens, without recall", ours, "One forward pass of the model", theirs, at_most=0.05
        )


def by_length(bench: Bench) -> Iterator[Result]:
    def draw() -> list[str]:
        return [bench.text.of(LONG_DOCUMENT_TOKENS), bench.text.of(SHORT_DOCUMENT_TOKENS)]

    def score(which: int, texts: list[str]) -> None:
        bench.guard.score(texts[which])

    contenders = [timed(partial(score, which)) for which in (0, 1)]
    long, short = map(milliseconds, side_by_side(contenders, draw, bench.rounds(5)))
    yield Result(f"A verdict on {LONG_DOCUMENT_TOKENS:,} tokens", long, f"{SHORT_DOCUMENT_TOKENS:,}", short, at_most=11)


def by_subjects(bench: Bench) -> Iterator[Result]:
    if bench.large_bundle is None:
        raise Skipped("it needs a bundle with many subjects, fitted on the same models; give it with --large-bundle")
    large = Guard.load(bench.large_bundle, device=CPU.device, dtype=CPU.dtype)
    many, few = (Bundle.open(folder).manifest.counts.subjects for folder in (bench.large_bundle, bench.bundle))
    for tokens, rounds in ((PROMPT_TOKENS, 61), (LONG_PROMPT_TOKENS, 21)):
        contenders = [timed(large.score), timed(bench.guard.score)]
        ours, theirs = map(milliseconds, side_by_side(contenders, partial(bench.text.of, tokens), bench.rounds(rounds)))
        yield Result(f"A verdict on {tokens} tokens, {many:,} subjects", ours, f"{few:,} subjects", theirs, at_most=1.5)
