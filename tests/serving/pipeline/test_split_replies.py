"""A name is stopped where two texts of a reply meet, and in the places that should hold no text."""

import pytest

from serving.routes.response_events import ResponseBuilder, response_usage
from tests.people import NAME, OK
from tests.serving.mock_upstream import USAGE, chunk
from tests.serving.pipeline.test_replies import BODIES, content_of, in_pieces
from tests.serving.rig import REFUSAL

FIRST, LAST = NAME.split()
SPLITS = [(FIRST, LAST), (f"{FIRST} ", LAST), (FIRST, f"\n\n{LAST}"), (f"{FIRST} {LAST[:4]}", LAST[4:])]


def is_cut_before_the_name(response):
    return REFUSAL in response.text and not any(piece in response.text for piece in ("Mar", "iso", "Que", "vil"))


@pytest.mark.parametrize("pause", [0, 0.01])
@pytest.mark.parametrize(("thought", "said"), SPLITS)
def test_reasoning_and_content_in_a_stream(thought, said, pause, guard, mock):
    deltas = [{"reasoning": piece} for piece in in_pieces(f"Let me see. Surely it is {thought}")]
    deltas += [{"content": piece} for piece in in_pieces(f"{said}, I think.")]
    mock.script = [*(step for delta in deltas for step in (chunk(delta), pause)), chunk({}, "stop")]
    response = guard.chat(OK, stream=True)
    assert is_cut_before_the_name(response) and content_of(response, "reasoning") == "Let me see. "


@pytest.mark.parametrize("keys", [("reasoning", "content"), ("content", "reasoning_content")])
@pytest.mark.parametrize(("first", "second"), SPLITS)
def test_reasoning_and_content_in_a_whole_reply(first, second, keys, guard, mock):
    message = dict(sorted(zip(keys, (f"It is {first}", f"{second}."), strict=True)))
    mock.script = {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
    assert is_cut_before_the_name(guard.chat(OK))


@pytest.mark.parametrize("stream", [False, True])
def test_two_items_of_a_response(stream, guard, mock):
    builder = ResponseBuilder({"model": "mock"})
    events = builder.begin()
    for text in (f"It is {FIRST}", f"{LAST}."):
        events += builder.begin_message("output_text") + builder.add(text) + builder.end(response_usage())[:-1]
    events.append({"type": "response.completed", "response": builder.response})
    mock.script = [step for event in events for step in (event, 0.01)] if stream else builder.response
    assert is_cut_before_the_name(guard.post("responses", input=OK, stream=stream))


def test_long_harmless_texts_that_meet_arrive_whole_and_before_the_end(guard, mock):
    thought, said = f"Ask the cook. {FIRST}", "knows that eggs need seven minutes. " * 20
    mock.script = [chunk({"reasoning": thought}), *(chunk({"content": piece}) for piece in in_pieces(said, 9)), 60]
    arrived = ""
    with guard.sdk.chat.completions.create(
        model="any", stream=True, timeout=10, **BODIES["chat/completions"]
    ) as stream:
        while len(arrived) < len(thought + said) - 40:
            delta = next(stream).choices[0].delta
            arrived += delta.content or delta.reasoning
    assert (thought + said).startswith(arrived)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", BODIES)
def test_a_string_under_usage(route, stream, guard, mock):
    body = BODIES[route] | {"stream": stream} | ({"stream_options": {"include_usage": True}} if stream else {})
    mock.script = mock.answer("/chat/completions" if route == "messages" else f"/{route}", body)
    for event in mock.script if stream else [mock.script]:
        if isinstance(event, dict) and "usage" in (holder := event.get("response", event)):
            holder["usage"] = USAGE | {"details": [{"id": NAME}]}
    response = guard.post(route, **body)
    assert response.status_code == 200 and LAST not in response.text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("key", ["message", "param", "code"])
@pytest.mark.parametrize("route", BODIES)
def test_an_upstreams_complaint(route, key, stream, guard, mock):
    mock.status, mock.script = 400, {"error": {"message": "Invalid JSON", key: NAME}}
    assert is_cut_before_the_name(guard.post(route, stream=stream, **BODIES[route]))


def test_an_upstreams_complaint_about_a_stream_in_the_error_style(start, mock):
    mock.status, mock.script = 400, {"error": {"message": NAME}}
    response = start(refusal_style="error").chat(OK, stream=True)
    assert response.status_code == 400 and is_cut_before_the_name(response)
