"""Past a limit the refusal is clear and comes before the work, and no caller can hold a connection for ever."""

import json
import socket
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from serving.admin import litellm
from serving.config import Config
from serving.errors import ApiError
from serving.http.bodies import parse_json
from tests.people import OK
from tests.serving.mock_upstream import chunk
from tests.serving.rig import connect, eventually, user

CHAT = "/v1/chat/completions"


def nested(depth):
    return json.loads("[" * depth + '"x"' + "]" * depth)


@pytest.mark.parametrize(
    ("setting", "within", "past", "status"),
    [
        ({"max_messages": 3}, {"messages": [user(OK)] * 3}, {"messages": [user(OK)] * 4}, 400),
        ({"max_messages": 3}, {"a": "x", "b": "y"}, {"a": "x", "b": "y", "c": "z"}, 400),
        ({"max_nesting": 200}, {"extra": nested(199)}, {"extra": nested(200)}, 400),
        ({"max_json_values": 100}, {"extra": [0] * 94}, {"extra": [0] * 95}, 413),
        ({"max_choices": 200}, {"n": 200}, {"n": 201}, 400),
    ],
)
def test_a_limit_can_be_moved_and_is_named(setting, within, past, status, start, mock):
    guard = start(**setting)
    allowed, refused = (guard.post("chat/completions", **{"messages": [user(OK)]} | one) for one in (within, past))
    assert (allowed.status_code, refused.status_code, len(mock.requests)) == (200, status, 1)
    assert str(*setting.values()) in refused.json()["error"]["message"]


def test_the_admin_port_has_the_same_limits(start):
    guard, messages = start(max_messages=1, max_body_bytes=1000), [user(OK)] * 2
    assert guard.admin.post("/score", json={"messages": messages}).status_code == 400
    for asked in ({"structured_messages": messages}, {"texts": ["x" * 1000]}, {"tools": nested(70)}):
        assert guard.admin.post(litellm.PATH, json={"input_type": "request"} | asked).json()["action"] == "BLOCKED"


def count_values(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sum(1 + count_values(one) for one in inner)


TRICKY = st.text('\\",[{a', max_size=6)
VALUES = st.recursive(
    TRICKY, lambda inner: st.lists(inner, min_size=1) | st.dictionaries(TRICKY, inner, min_size=1), max_leaves=8
)


@given(VALUES)
def test_values_are_counted_whatever_the_strings_hold(value):
    body = {"value": value}
    data, count = json.dumps(body).encode(), count_values(body)
    assert parse_json(data, Config(max_json_values=count)) == body
    with pytest.raises(ApiError, match="JSON values"):
        parse_json(data, Config.model_construct(max_json_values=count - 1))


@pytest.mark.parametrize(
    "filling", ['"' + "a " * 500_000 + '"', '"' + "é," * 300_000 + '"', "[" + "{}," * 300_000 + "0]"], ids=range(3)
)
def test_an_oversized_request_is_refused_before_it_is_unpacked(filling, start):
    guard = start(max_prompt_words=1000, max_json_values=1000)
    body = f'{{"messages": [{json.dumps(user(OK))}], "extra": {filling}}}'.encode()
    tracemalloc.start()
    status = guard.http.post(CHAT, content=body).status_code
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert status in (400, 413) and peak < 12 * len(body)  # unpacked, each takes over 20 times its size


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"POST /v1/chat/completions HTTP/1.1\r\nHost:",
        b"GET /health HTTP/1.1\r\nHost: x\r\n\r\nGET /hea",
        b"POST /nowhere HTTP/1.1\r\nHost: x\r\nContent-Length: 99999\r\n\r\n{",
    ],
    ids=["nothing", "half the headers", "half a second request", "the body of an answered request"],
)
def test_a_caller_who_trickles_is_disconnected(sent, start):
    with connect(start(body_timeout=0.2).url) as connection:
        connection.sendall(sent)
        connection.settimeout(0.05)

        def is_dropped():
            try:
                connection.sendall(b"l" if sent else b"")
                return not connection.recv(1 << 16)
            except TimeoutError:
                return False
            except ConnectionError:
                return True

        eventually(is_dropped)


def test_a_slow_body_is_a_408_and_a_slow_reply_is_not(start, mock):
    guard = start(body_timeout=0.2, send_timeout=0.2)
    with connect(guard.url) as connection:
        connection.sendall(b"POST /v1/chat/completions HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{")
        assert connection.recv(12) == b"HTTP/1.1 408"
    mock.script = [chunk({"content": "Certainly. "}), 0.5, chunk({"content": "Then."}, "stop")]
    assert "Then." in guard.chat(OK, stream=True).text


def test_a_caller_who_stops_reading_is_dropped_and_generation_stops(start, mock):
    guard = start(send_timeout=0.2, reply_check=False)
    mock.script = [chunk({"content": "x" * 100_000})] * 1000  # more than the kernel's buffers hold
    with connect(guard.url, {"messages": [user(OK)], "stream": True}) as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        eventually(lambda: guard.metric("disconnects_total") == 1 and mock.abandoned == 1)
        assert guard.metric("requests_in_flight") == 0


def test_callers_who_leave_in_a_burst_of_events_do_not_fill_the_log(start, mock, caplog):
    guard = start(reply_check=False)
    mock.script = [f"data: {json.dumps(chunk({'content': 'x'}))}\n\n".encode() * 5000, 20]
    for left in range(1, 6):
        with connect(guard.url, {"messages": [user(OK)], "stream": True}) as connection:
            connection.recv(1)
        eventually(lambda left=left: guard.metric("disconnects_total") == left)
    assert not [record for record in caplog.records if record.name == "asyncio"]


def test_the_words_between_two_turns_count_once_against_the_limit(start, mock):
    guard = start(max_prompt_words=30)
    turns = [user("boil seven eggs")] * 10
    assert guard.post("chat/completions", messages=turns).status_code == 200
    assert guard.post("chat/completions", messages=[*turns, user("please")]).status_code == 400
