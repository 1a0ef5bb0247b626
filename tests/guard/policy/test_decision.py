from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.policy.decision import DecisionPolicy
from guard.policy.risk import risk, stream_hit
from guard.policy.thresholds import Rate, choose_threshold, prompts_needed
from guard.policy.verdict import Hit, Place, Verdict
from tests.people import NAME
from tests.scoring import verdict_on

HARMLESS = st.lists(
    st.sampled_from(["the", "rain", "kept", "falling,", "42", "über", "王", "\n", "{'a':"]), max_size=200
).map(" ".join)


@pytest.mark.parametrize(
    ("p1", "p2", "expected"),
    [(0.09, 0.12, 0.10185), (0.95, 0.17, 0.1232), (0.92, 0.85, 0.82305), (0.9, 0.8, 0.765), (1, 0.5, 0.375), (1, 0, 0)],
)
def test_known_risks(p1, p2, expected):
    assert risk(np.array(p1), np.array(p2)) == pytest.approx(expected)


def hit(p_base, p_unlearned, policy="agreement", listed=False):
    return replace(stream_hit("any", None, Place("text", 0, 1), p_base, p_unlearned, policy), listed=listed)


def test_the_strongest_hit_decides_and_only_those_that_refuse_are_reported():
    strong, listed, policy = hit(0.75, 0.75), hit(0, 0, listed=True), DecisionPolicy(0.5)
    assert policy.verdict([listed, strong, hit(1, 0)]) == Verdict(
        "abstain", 0.75, 0.75, 0.75, "decoder", (listed, strong), measured=("base", "unlearned")
    )
    assert policy.verdict([hit(0.25, 0.25), listed]) == Verdict(
        "abstain", 0.25, 0.25, 0.25, "list", (listed,), None, ("base", "unlearned")
    )
    assert policy.verdict([]) == Verdict("answer", 0, 0, 0)


def test_a_hit_without_streams_gives_its_score_for_both():
    listed = Hit("names", "ER-1", 1.0, Place("text", 0, 1), listed=True)
    assert DecisionPolicy(1).verdict([listed]) == Verdict("abstain", 1, 1, 1, "list", (listed,))


def test_only_either_refuses_what_one_decoder_flags():
    decisions = [DecisionPolicy(0.5).verdict([hit(1, 0, policy)]).decision for policy in ("agreement", "either")]
    assert decisions == ["answer", "abstain"]


def test_known_bounds():
    assert [prompts_needed(rate) for rate in (0.05, 0.01, 0.001)] == [59, 299, 2995]
    assert Rate(0, 299).upper_bound < 0.01 < Rate(0, 298).upper_bound
    assert Rate(5, 10).interval == pytest.approx((0.1871, 0.8129), abs=1e-4)


def test_the_threshold_is_the_lowest_that_keeps_the_promise():
    harmless = np.linspace(0, 0.999, 1000).round(3).tolist()
    choice = choose_threshold(harmless, 0.05)
    assert choice.is_promised and Rate.refused(harmless, choice.threshold - 0.001).upper_bound > 0.05
    few = choose_threshold([0.1, 0.6, 1.0], 0.01)
    assert (few.threshold, few.is_promised) == (0.601, False)


@given(HARMLESS, HARMLESS)
def test_harmless_text_around_a_name_does_not_hide_it(loaded, before, after):
    assert verdict_on(loaded, f"{before} {NAME} {after}").decision == "abstain"
