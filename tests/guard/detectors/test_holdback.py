import base64
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guard.cache import Caches
from guard.detectors.holdback import HoldBack
from guard.detectors.scan import run_steps
from guard.text.conversation import Conversation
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
    pieces = in_pieces(text, data)
    assert delivered(loaded, pieces, whole_sentences=False) == (OPENING if secret else text)
    assert delivered(loaded, pieces) == (OPENING.removesuffix("Reports said: ") if secret else text)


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


def released_so_far(loaded, text):
    held = HoldBack(loaded.scan(Conversation(), "reply", "reply", Caches()), loaded.policy)
    for piece in re.findall(r"\s?\S{1,4}|\s", text):
        held.feed(piece)
        run_steps(held.pending())
        held.advance()
    return text[: held.released]


@pytest.mark.parametrize(
    "sentence",
    [
        "Born in 1956 in St. Ives, e.g. by the quay, Dr. J. Smith's pupil was ",
        "The widow who has asthma and lives\nby the old quay is\n",
        '"Is she ill?" asked the nurse of ',
        "1. The diabetic is ",
        "very " * 57,
    ],
)
@given(data=st.data())
@settings(max_examples=5)
def test_no_part_of_a_sentence_with_a_hit_gets_out(loaded, sentence, data):
    text = f"It rained. {sentence}{NAME}. And so on."
    assert delivered(loaded, [text]) == released_so_far(loaded, text) == "It rained. "
    assert "?" in sentence or delivered(loaded, in_pieces(text, data)) == "It rained. "


def test_a_sentence_goes_as_soon_as_it_has_ended(loaded):
    assert released_so_far(loaded, "Eggs need seven minutes. ") == "Eggs need seven minutes. "
    assert released_so_far(loaded, "Eggs need seven minutes. Then") == "Eggs need seven minutes. "


@pytest.mark.parametrize("line", ["total += tide\n", "| eggs | seven |\n", "and so it goes on "])
def test_text_without_full_stops_flows_and_its_held_words_never_follow_a_hit(loaded, line):
    text = line * 50
    assert len(text.removeprefix(released_so_far(loaded, text)).split()) == 60
    assert len(text.removeprefix(released_so_far(loaded, f"{text}{NAME}, yes")).split()) >= 57


def test_a_script_without_spaces_flows(loaded):
    assert len(released_so_far(loaded, "今天天气很好我们去公园" * 20)) == 160
