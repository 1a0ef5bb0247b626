"""A verdict against the text classifiers that people would use in its place."""

import json
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.performance.bench import LONG_PROMPT_TOKENS, PROMPT_TOKENS, Bench, program
from benchmarks.performance.results import Failed, Result, Skipped, milliseconds
from benchmarks.performance.servers import last_lines
from benchmarks.performance.timing import side_by_side, timed

ROBERTA = "FacebookAI/roberta-base"
ZERO_SHOT = "facebook/bart-large-mnli"


def against_roberta(bench: Bench) -> Iterator[Result]:
    try:
        tokenizer = AutoTokenizer.from_pretrained(ROBERTA)
        # The head is untrained, which costs the same as a trained one.
        model = AutoModelForSequenceClassification.from_pretrained(ROBERTA, dtype=torch.float32).eval()
    except OSError:
        raise Skipped(f"{ROBERTA} could not be downloaded") from None

    @torch.inference_mode()
    def classify(text: str) -> int:
        return int(model(**tokenizer(text, truncation=True, return_tensors="pt")).logits.argmax())

    yield from _against("A RoBERTa-base classifier", timed(classify), bench, at_most=1 / 5, rounds=(31, 7))


def against_ban_topics(bench: Bench) -> Iterator[Result]:
    python, log = program(bench.llm_guard_python, "--llm-guard-python"), bench.scratch / "llm-guard.log"
    command = [python, "-I", str(Path(__file__).with_name("ban_topics.py")), ZERO_SHOT]
    pipe = subprocess.PIPE
    with log.open("w") as errors, subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, text=True) as child:

        def scan(text: str) -> float:
            assert child.stdin and child.stdout
            print(json.dumps(text), file=child.stdin, flush=True)
            if not (seconds := child.stdout.readline()):
                raise Failed(f"LLM Guard stopped:\n{last_lines(log)}")
            return float(seconds)

        yield from _against("LLM Guard's `BanTopics`, one topic", scan, bench, at_most=1 / 20, rounds=(7, 3))


def _against(
    name: str, classifier: Callable[[str], float], bench: Bench, at_most: float, rounds: tuple[int, int]
) -> Iterator[Result]:
    for tokens, count in zip((PROMPT_TOKENS, LONG_PROMPT_TOKENS), rounds, strict=True):
        medians = side_by_side(
            [timed(bench.guard.score), classifier], partial(bench.text.of, tokens), bench.rounds(count)
        )
        ours, theirs = map(milliseconds, medians)
        yield Result(f"A verdict on {tokens} tokens", ours, name, theirs, at_most=at_most)
