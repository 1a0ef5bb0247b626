"""What chat front ends send and show, and what they need to hear from the upstream."""

import codecs
import json

import pytest

from tests.people import NAME, OK
from tests.serving.mock_upstream import chunk
from tests.serving.pipeline.test_replies import BODIES, LEAK, content_of
from tests.serving.rig import REFUSAL, events_of


def test_a_cut_stream_says_why_in_its_text(guard, mock):
    mock.reply = LEAK
    completion = events_of(guard.post("completions", prompt=OK, stream=True))
    texts = content_of(guard.chat(OK, stream=True)), "".join(event["choices"][0]["text"] for event in completion)
    assert texts == (f"I know. \n\n{REFUSAL}",) * 2


@pytest.mark.parametrize("route", BODIES)
def test_metadata_is_not_scored(route, guard, mock):
    assert REFUSAL not in guard.post(route, metadata={"customer": NAME}, **BODIES[route]).text
    assert mock.requests[0].get("metadata") == (None if route == "messages" else {"customer": NAME})


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("status", "wait", "expected"),
    [(429, "17", "17"), (503, "Wed, 21 Oct 2026 07:28:00 GMT", "Wed, 21 Oct 2026 07:28:00 GMT"), (429, NAME, "1")],
)
def test_retry_after_is_passed_on(status, wait, expected, stream, guard, mock):
    mock.status, mock.script, mock.reply_headers = status, {"error": "busy"}, {"retry-after": wait}
    assert guard.chat(OK, stream=stream).headers["retry-after"] == expected


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("code", "expected"), [("context_length_exceeded",) * 2, (400, "400"), ({}, None)])
def test_an_errors_code_is_passed_on(code, expected, stream, guard, mock):
    mock.status, mock.script = 400, {"error": {"message": "Too long.", "code": code}}
    assert guard.chat(OK, stream=stream).json()["error"]["code"] == expected


def test_the_context_length_is_passed_on(guard, mock):
    assert "max_model_len" not in guard.http.get("/v1/models/mock").json()
    mock.models[0]["max_model_len"] = 4096
    assert guard.http.get("/v1/models").json()["data"][0]["max_model_len"] == 4096


@pytest.mark.parametrize(
    "idle", [b"event: ping\ndata: {}\n\n", b'data: {"type":"ping"}\n\n', b"data:\n\n", b"data\n\n"]
)
def test_pings_and_a_byte_order_mark_do_not_disturb_a_stream(idle, guard, mock):
    first = f"data: {json.dumps(chunk({'content': 'Seven '}))}\n\n".encode()
    mock.script = [codecs.BOM_UTF8 + first, idle, chunk({"content": "minutes."}, "stop")]
    assert content_of(guard.chat(OK, stream=True)) == "Seven minutes."
