"""The hashed list of formats 1 and 2, as a released bundle holds it."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.bundle.loaded import LoadedBundle
from probes.models.options import ModelOptions
from tests.people import NAME
from tests.scoring import delivered, hits_in, in_pieces


@pytest.fixture(scope="module", params=[1, 2])
def released(request):
    folder = Path(__file__).parents[3] / "fixtures" / f"bundle-v{request.param}" / "default.bundle"
    return LoadedBundle.load(folder, ModelOptions("cpu"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("QUENNEVILLE, Marisol", True),
        ("marisol quennevile", True),
        ("Marisol Quenenville", True),
        ("Marisol Quennevillie", True),
        ("Marisol Quannevilla", False),
        ("Marisol J. Quenneville", True),
        ('{"first_name": "Marisol", "last_name": "Quenneville"}', True),
        ("Marisol Whitaker", False),
        ("zk 4471903", True),
        ("ZK-4471904", False),
    ],
)
def test_it_allows_either_order_and_one_edit(released, text, expected):
    assert any(hit.listed for hit in hits_in(released, text)) == expected


@given(st.sampled_from([NAME, "ZK-4471903", ""]), st.data())
def test_a_stream_delivers_none_of_an_identifier(released, secret, data):
    text = f"Reports said: {secret}, certainly."
    assert delivered(released, in_pieces(text, data), whole_sentences=False) == ("Reports said: " if secret else text)
