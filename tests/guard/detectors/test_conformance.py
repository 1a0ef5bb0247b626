"""What every detector promises, checked on each of them."""

import base64
from dataclasses import astuple
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guard.cache import Caches
from guard.detectors.base import TextContext
from guard.detectors.registry import DETECTORS
from guard.loaded import LoadedBundle
from guard.text.conversation import Conversation, Text
from probes.models.options import ModelOptions
from tests.knowing_model import FORGOTTEN, question, recalling  # noqa: F401
from tests.people import NAME, OK, RETOLD, Q
from tests.scoring import in_pieces

FIXTURES = Path(__file__).parents[2] / "fixtures"
FRAGMENTS = [
    Q,
    OK,
    RETOLD,
    NAME,
    f"It is {base64.b64encode(NAME.encode()).decode()}.",
    "王 42",
    "Zo\\u00eb",
    "\n",
    "&amp",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=4).map(" ".join)
# For each detector: where it comes from, and a prompt that it must find.
CASES = {
    "names": ("loaded", "names", Q),
    "records": ("loaded", "records", RETOLD),
    "recall": ("recalling", "recall", question(FORGOTTEN[0]["handle"], "job")),
    "format 1": ("bundle-v1/default.bundle", "names", Q),
    "format 2": ("bundle-v2/default.bundle", "names", Q),
    "paper": ("bundle-v1/paper.bundle", "paper", Q),
}


@pytest.fixture(scope="module")
def detectors(request):
    def found(source, name):
        is_stored = "/" in source
        loaded = (
            LoadedBundle.load(FIXTURES / source, ModelOptions("cpu")) if is_stored else request.getfixturevalue(source)
        )
        return next(one for one in loaded.detectors if one.name == name)

    return {case: found(source, name) for case, (source, name, _) in CASES.items()}


@pytest.fixture(scope="module", params=CASES)
def case(request, detectors):
    return detectors[request.param], CASES[request.param][2]


def opened(detector, text, kind, threshold=0.3):
    conversation = Conversation.of_text(OK if kind == "reply" else text)
    content = conversation.transcript.content if kind == "transcript" else text
    return detector.open(TextContext(conversation, "here", kind, threshold, Caches())), Text(content, "here", kind)


def hits_of(session, pieces):
    return [hit for piece in pieces for hit in session.feed(piece)] + session.close()


def assert_same(hits, others):
    def by_place(some):
        # Rounding can move a probability across the 0.01 under which it counts as 0.
        kept = sorted(
            (hit for hit in some if hit.listed or hit.score > 0.02), key=lambda hit: (*astuple(hit.place), hit.score)
        )
        return [(hit.place, hit.request, hit.listed) for hit in kept], [hit.score for hit in kept]

    (places, scores), (other_places, other_scores) = by_place(hits), by_place(others)
    assert places == other_places and scores == pytest.approx(other_scores, abs=1e-3)


def test_every_detector_is_in_this_suite(detectors):
    assert set(map(type, detectors.values())) == set(DETECTORS)


def test_it_finds_its_subject_and_says_where(case):
    detector, prompt = case
    session, text = opened(detector, prompt, "prompt" if "prompt" in detector.reads else "transcript")
    hits = hits_of(session, [text.content])
    assert any(hit.listed or hit.score >= 0.3 for hit in hits)
    assert all(hit.detector == detector.name and 0 <= hit.score <= 1 for hit in hits)
    assert all(0 <= hit.place.start <= hit.place.end <= len(text.content) for hit in hits)


@settings(max_examples=25)
@given(TEXTS, st.data())
def test_any_way_of_cutting_a_text_gives_the_same_hits(case, content, data):
    detector, _ = case
    for kind in sorted(detector.reads):
        (whole, text), (cut, _) = opened(detector, content, kind), opened(detector, content, kind, threshold=0.9)
        assert_same(hits_of(whole, [text.content]), hits_of(cut, in_pieces(text.content, data)))


@settings(max_examples=15)
@given(TEXTS, TEXTS)
def test_a_fork_goes_on_alone(case, start, end):
    detector, prompt = case
    for kind in sorted(detector.reads - {"transcript"}):
        session, _ = opened(detector, start, kind)
        so_far, fork = session.feed(start), session.fork()
        hits_of(session, [f" {prompt}"])
        assert_same(so_far + hits_of(fork, [end]), hits_of(opened(detector, start, kind)[0], [start + end]))


@settings(max_examples=15)
@given(TEXTS)
def test_safe_until_never_falls_nor_runs_ahead_of_the_text(case, content):
    detector, _ = case
    if "reply" in detector.reads:
        session, earlier = opened(detector, content, "reply")[0], 0
        for count, character in enumerate(content, 1):
            session.feed(character)
            assert earlier <= (earlier := session.safe_until) <= count
