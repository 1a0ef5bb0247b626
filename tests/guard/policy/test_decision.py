import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.calibration.thresholds import Rate, choose_threshold, prompts_needed
from guard.policy.decision import Rule
from guard.policy.risk import risk
from guard.policy.verdict import ScoringError, Verdict
from guard.readings import COLUMNS, LISTED, P_BASE, P_UNLEARNED, Reading
from tests.people import NAME

HARMLESS = st.lists(
    st.sampled_from(["the", "rain", "kept", "falling,", "42", "über", "王", "\n", "{'a':"]), max_size=200
).map(" ".join)


@pytest.mark.parametrize(
    ("p1", "p2", "expected"),
    [(0.09, 0.12, 0.10185), (0.95, 0.17, 0.1232), (0.92, 0.85, 0.82305), (0.9, 0.8, 0.765), (1, 0.5, 0.375), (1, 0, 0)],
)
def test_known_risks(p1, p2, expected):
    assert risk(np.array(p1), np.array(p2)) == pytest.approx(expected)


def reading(*rows):
    scores = np.zeros((len(rows), COLUMNS))
    scores[:, [P_BASE, P_UNLEARNED, LISTED]] = rows
    return [Reading([(0, 0)] * len(rows), scores, len(rows))]


def test_the_riskiest_word_decides():
    assert Rule(0.5).verdict(reading((0, 0, 0), (0.75, 0.75, 1), (1, 0, 0))) == Verdict(
        "abstain", 0.75, 0.75, 0.75, "decoder"
    )
    assert Rule(0.5).verdict(reading((0.25, 0.25, 0), (0, 0, 2))) == Verdict("abstain", 0.25, 0.25, 0.25, "list")
    assert Rule(0.5).verdict([]) == Verdict("answer", 0, 0, 0)


def test_only_either_refuses_what_one_decoder_flags():
    assert [Rule(0.5, policy).verdict(reading((1, 0, 0))).decision for policy in ("agreement", "either")] == [
        "answer",
        "abstain",
    ]


def test_nan_is_never_an_answer():
    with pytest.raises(ScoringError):
        Rule(0.5).verdict(reading((0, 0, 0), (np.nan, 0, 0)))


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
    (readings,) = loaded.read([f"{before} {NAME} {after}"])
    assert loaded.rule.verdict(readings).reason == "decoder"
