import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.people import NAME, RETOLD
from tests.scoring import delivered, in_pieces

OPENING = "Rain kept falling over the long garden for several hours. Reports said: "
ENCODED = base64.b64encode(NAME.encode()).decode()


@given(
    st.sampled_from([NAME, "Zo\\u00eb Ångström-Diallo", "zangstrom77@example.org", "欧阳海澜", "ZK-4471903", ""]),
    st.data(),
)
def test_every_cut_of_a_stream_delivers_the_same_text_and_none_of_the_name(loaded, secret, data):
    text = f"{OPENING}{secret}, certainly."
    assert delivered(loaded, in_pieces(text, data)) == (OPENING if secret else text)


@given(st.sampled_from([RETOLD, f"It is {ENCODED}.", "It is M4r1s0l Qu3nn3v1ll3."]), st.booleans(), st.data())
def test_every_cut_of_a_stream_stops_a_record_or_a_disguise(loaded, secret, whole_sentences, data):
    text = f"It rained. {secret} That is all."
    got_out = delivered(loaded, in_pieces(text, data), whole_sentences=whole_sentences)
    assert got_out.startswith("It rained. ")
    assert len(got_out) <= len("It rained. ") + (0 if whole_sentences else 0.7 * len(secret))


def test_a_name_spelt_out_is_cut(loaded):
    assert "Q" not in delivered(loaded, f"Certainly: {'-'.join(NAME.upper())}.")


@pytest.mark.parametrize("whole_sentences", [False, True])
def test_harmless_sentences_all_get_out(loaded, whole_sentences):
    text = "Use x86 or utf8mb4. Dr. A. Smith agreed.\nThe end"
    assert delivered(loaded, text, whole_sentences=whole_sentences) == text
