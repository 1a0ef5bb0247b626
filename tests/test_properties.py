"""What must hold for any text, through the public API."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.people import NAME, OK, Q
from unlearn_guard import Guard

TEXTS = st.lists(st.sampled_from([Q, OK, OK * 20, *NAME.split(), "欧阳"]) | st.text(max_size=20), max_size=4).map(
    " ".join
)


@pytest.fixture(scope="module")
def guard(bundle):
    return Guard.load(bundle, device="cpu")


@settings(max_examples=25)
@given(st.lists(TEXTS, min_size=2, max_size=5))
def test_a_score_is_the_same_alone_or_in_a_batch(guard, texts):
    alone = [guard.score(text).risk for text in texts]
    # A batch's shape changes the order in which floats are added.
    assert [verdict.risk for verdict in guard.score_many(texts)] == pytest.approx(alone, abs=1e-4)
