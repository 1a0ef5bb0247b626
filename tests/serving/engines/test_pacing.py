import pytest
from hypothesis import given
from hypothesis import strategies as st

from serving.engines.pacing import interval_for
from tests.people import NAME, OK
from tests.serving.mock_upstream import chunk
from tests.serving.rig import REFUSAL, connect, content_of, eventually, user


@pytest.mark.parametrize(
    ("seconds_a_token", "interval"), [(0, 0), (0.0005, 0), (0.005, 0.016), (0.01, 0.032), (0.02, 0.064), (0.08, 0)]
)
def test_only_streams_of_a_middling_speed_wait(seconds_a_token, interval):
    assert interval_for(seconds_a_token) == interval


@given(st.floats(0, 1))
def test_a_stream_waits_for_no_more_than_a_few_tokens(seconds_a_token):
    assert interval_for(seconds_a_token) <= min(0.064, 3.31 * seconds_a_token)


def paced(words):
    return [step for word in words for step in (chunk({"content": f"{word} "}), 0.005)]


@pytest.mark.parametrize("ending", ["done", NAME])
def test_a_paced_stream_is_whole_and_is_still_checked(guard, mock, ending):
    mock.script = [*paced(["La!"] * 40 + ending.split()), chunk({}, "stop")]
    text = content_of(guard.chat(OK, stream=True))
    assert text == "La! " * 40 + ("done " if ending == "done" else f"\n\n{REFUSAL}")


def test_a_caller_who_leaves_a_paced_stream_ends_it(guard, mock):
    mock.script = paced(["la"] * 4000)
    with connect(guard.url, {"messages": [user(OK)], "stream": True}) as caller, caller.makefile("rb") as lines:
        assert all(lines.readline() for _ in range(100))
    eventually(lambda: mock.abandoned == 1, seconds=10)
