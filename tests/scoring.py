"""Verdicts and streams without a server."""

from itertools import pairwise

from hypothesis import strategies as st

from guard.cache import Caches
from guard.detectors.holdback import HoldBack
from guard.detectors.scan import run_steps
from guard.text.conversation import Conversation
from guard.text.extraction import as_conversation


def hits_in(loaded, conversation):
    return loaded.read([as_conversation(conversation)])[0]


def verdict_on(loaded, conversation):
    return loaded.policy.verdict(hits_in(loaded, conversation))


def delivered(loaded, pieces, **options):
    held = HoldBack(loaded.scan(Conversation(), "reply", "reply", Caches()), loaded.policy, **options)
    for piece in [*pieces, None]:
        held.close() if piece is None else held.feed(piece)
        run_steps(held.pending())
        held.advance()
        if held.is_cut:
            break
    return held.text[: held.released]


def in_pieces(text, data):
    cuts = [0, *sorted(data.draw(st.sets(st.integers(0, len(text)), max_size=12))), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]
