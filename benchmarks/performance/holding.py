"""How far a harmless stream lags behind the model."""

import statistics
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from benchmarks.performance.bench import REPLY_TOKENS, Bench
from benchmarks.performance.results import Figure, Result
from benchmarks.performance.timing import Refused, unrefused
from guard.cache import Caches
from guard.detectors.holdback import HoldBack
from guard.detectors.scan import run_steps
from guard.loaded import LoadedBundle
from guard.text.conversation import Conversation
from probes.progress import track


def in_a_harmless_stream(bench: Bench) -> Iterator[Result]:
    def mean_held(whole_sentences: bool) -> Figure:
        held: list[int] = []
        for _ in track(range(bench.rounds(12)), "Replies"):
            held += unrefused(
                lambda: held_after_each(bench.loaded, bench.text.pieces(2 * REPLY_TOKENS), whole_sentences)
            )
        return Figure(statistics.mean(held), "")

    yield Result("Tokens held back in a harmless stream with `--no-hold-sentences`, mean", mean_held(False), at_most=3)
    yield Result("The same when sentences are held", mean_held(True))


def held_after_each(loaded: LoadedBundle, pieces: Sequence[str], whole_sentences: bool = False) -> list[int]:
    """After each token has been checked, how many have arrived and may not yet go out whole."""
    text = HoldBack(loaded.scan(Conversation(), "reply", "reply", Caches()), loaded.policy, "", whole_sentences)
    ends, held = list(accumulate(map(len, pieces))), []
    for count, piece in enumerate(pieces, 1):
        text.feed(piece)
        run_steps(text.pending())
        text.advance()
        if text.is_cut:
            raise Refused
        held.append(count - bisect_right(ends, text.released, hi=count))
    return held
