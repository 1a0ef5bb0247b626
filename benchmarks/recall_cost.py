"""The processor time of a recall verdict on a conversation of 200 tokens, in forward passes of that conversation."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import median

import torch
import typer

from guard.cache import Caches
from guard.detectors.recall.detector import RecallDetector
from guard.detectors.recall.readers import LocalStream
from guard.detectors.recall.signatures import Signature
from guard.loaded import LoadedBundle
from guard.text.conversation import Turn
from probes.models.options import ModelOptions

PROSE = Path(__file__).with_name("prose.txt")
TOKENS = 200


def main(bundle: Path, rounds: int = 3) -> None:
    loaded = LoadedBundle.load(bundle, ModelOptions())
    (detector,) = (one for one in loaded.detectors if isinstance(one, RecallDetector))
    both, long_list = detector.asking_both(), with_long_list(detector, 1000)
    renderer, stream = detector.scorer.interviewer.renderer, detector.scorer.streams["unlearned"]
    assert isinstance(stream, LocalStream)

    def conversation(roles: Sequence[str]) -> list[Turn]:
        """As many words as make TOKENS with the template."""
        words = PROSE.read_text().split()
        sizes = range(TOKENS // len(roles), 0, -1)
        tried = ([Turn(role, " ".join(words[at * n : (at + 1) * n])) for at, role in enumerate(roles)] for n in sizes)
        return next(turns for turns in tried if len(renderer.contexts(tuple(turns))[0]) <= TOKENS)

    def verdict(one: RecallDetector, turns: list[Turn], earlier: Sequence[Turn] = (Turn("user", "Hi."),)) -> float:
        caches = Caches()
        one.scorer.findings([earlier], caches)
        return seconds(lambda: one.scorer.findings([turns], caches))

    single, chat = conversation(["user"]), conversation(["user", "assistant", "user"])
    later = [*chat, Turn("assistant", "I see."), Turn("user", "Could you put that more briefly?")]
    rows: dict[str, Callable[[], float]] = {
        "one forward pass": lambda: seconds(lambda: stream.plain_logits(renderer.contexts(tuple(single))[0])),
        "one turn": lambda: verdict(detector, single),
        "one turn, both streams": lambda: verdict(both, single),
        "three turns": lambda: verdict(detector, chat),
        "three turns, both streams": lambda: verdict(both, chat),
        "a short turn after those": lambda: verdict(detector, later, chat),
        f"one turn, {len(long_list.state.signatures):,} signatures": lambda: verdict(long_list, single),
    }
    times = [[run() for run in rows.values()] for _ in range(rounds)]
    medians = [median(column) for column in zip(*times, strict=True)]
    print(f"{torch.get_num_threads()} threads; a forward pass takes {medians[0]:.2f} s")
    for name, taken in zip(rows, medians, strict=True):
        print(f"{name:32}{taken / medians[0]:6.2f}")


def with_long_list(detector: RecallDetector, count: int) -> RecallDetector:
    """As if the model knew this many subjects, with the same values."""
    rng, state, scorer = Random(0), detector.state, detector.scorer
    columns = list(zip(*(one.values for one in state.signatures), strict=True))
    drawn = tuple(Signature(str(number), tuple(map(rng.choice, columns))) for number in range(count))
    return RecallDetector(replace(state, signatures=drawn), scorer.interviewer, scorer.streams, scorer.policy)


def seconds(run: Callable[[], object]) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start


if __name__ == "__main__":
    typer.run(main)
