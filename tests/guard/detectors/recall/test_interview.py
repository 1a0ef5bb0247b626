import math
from types import SimpleNamespace

import pytest

from guard.detectors.recall.answers import Question
from guard.detectors.recall.interview import Interview, Stakes
from guard.detectors.recall.signatures import Signature, SignatureIndex, Topic, beginnings

KEY = b"k" * 32
RIGHT, WRONG = math.log(0.1 + 0.9 / 0.2), math.log(0.1)  # 1.53 and -2.30 nats
TOPICS = [
    Topic((Question(str(at), depth), Question(f"{at} again", depth)), ({}, {}), 0.2, None, 0.1, RIGHT)
    for at, depth in enumerate([1, 1, 1, 1, 1, 3])
]
USUAL = Stakes(0.0, 2.0, 2.0)


def interview(right, stakes=USUAL, may_stop=True):
    """The evidence, and how many questions each call had, if the model gives the value for the `right` topics."""
    calls = []

    def ask(reader, asked):
        calls.extend([len(asked)] if asked else [])
        return [{"yes" if question.opening[0] in right else "no": 1.0} for _, question in asked]

    index = SignatureIndex(KEY, TOPICS, [Signature("", (beginnings(KEY, ["yes"]),) * len(TOPICS))])
    (found,) = Interview(SimpleNamespace(ask=ask), index).evidence(None, [()], [stakes], may_stop)
    return found.item(), calls


@pytest.mark.parametrize(
    ("right", "evidence", "calls"),
    [
        ("0", RIGHT + 2 * WRONG, [3]),
        ("01", 2 * RIGHT + 3 * WRONG, [3, 2]),
        ("12345", 5 * RIGHT + WRONG, [3, 2, 1, 6]),
        ("012345", 6 * RIGHT, [3, 2, 1]),
    ],
    ids=["nobody", "by chance at first", "one fact forgotten", "beyond doubt"],
)
def test_it_asks_on_only_while_the_outcome_is_open(right, evidence, calls):
    assert interview(right) == (pytest.approx(evidence), calls)


def test_without_stopping_everything_is_one_call():
    assert interview("", may_stop=False) == (pytest.approx(6 * WRONG), [12])


def test_a_high_bar_or_a_low_prior_stops_sooner_and_a_listed_surname_later():
    assert interview("12345", Stakes(0.0, 6.0, 6.0))[1] == [3]
    assert interview("12345", Stakes(0.0, 6.0, 1.0))[1][:3] == [3, 2, 1]
    assert interview("12345", Stakes(-2.0, 2.0, 2.0)) == (pytest.approx(2 * RIGHT + WRONG - 2), [3])
