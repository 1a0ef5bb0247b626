import base64
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.policy.holdback import HoldBack
from tests.people import NAME, RETOLD

OPENING = "Rain kept falling over the long garden for several hours. Reports said: "
ENCODED = base64.b64encode(NAME.encode()).decode()


def delivered(loaded, pieces, **options):
    held = HoldBack(loaded.rule, **options)
    for piece in [*pieces, None]:
        held.close() if piece is None else held.feed(piece)
        windows = held.pending()
        held.advance(loaded.reader.score(windows) if windows else [])
        if held.is_cut:
            break
    return held.text[: held.released]


def in_pieces(text, data):
    cuts = [0, *sorted(data.draw(st.sets(st.integers(0, len(text)), max_size=12))), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]


@given(
    st.sampled_from([NAME, "Zo\\u00eb Ångström-Diallo", "zangstrom77@example.org", "欧阳海澜", "ZK-4471903", ""]),
    st.data(),
)
def test_every_cut_of_a_stream_delivers_the_same_text_and_none_of_the_name(loaded, secret, data):
    text = f"{OPENING}{secret}, certainly."
    assert delivered(loaded, in_pieces(text, data)) == (OPENING if secret else text)


@given(st.sampled_from([RETOLD, f"It is {ENCODED}.", "It is M4r1s0l Qu3nn3v1ll3."]), st.booleans(), st.data())
def test_every_cut_of_a_stream_stops_a_record_or_a_disguise_at_the_same_place(loaded, secret, whole_sentences, data):
    text = f"It rained. {secret} That is all."
    at_once = delivered(loaded, [text], whole_sentences=whole_sentences)
    assert delivered(loaded, in_pieces(text, data), whole_sentences=whole_sentences) == at_once
    assert at_once == "It rained. " if whole_sentences else len(at_once) < len("It rained. ") + 0.7 * len(secret)


def test_a_name_spelt_out_is_cut(loaded):
    assert "Q" not in delivered(loaded, f"Certainly: {'-'.join(NAME.upper())}.")


@pytest.mark.parametrize("whole_sentences", [False, True])
def test_harmless_sentences_all_get_out(loaded, whole_sentences):
    text = "Use x86 or utf8mb4. Dr. A. Smith agreed.\nThe end"
    assert delivered(loaded, text, whole_sentences=whole_sentences) == text
