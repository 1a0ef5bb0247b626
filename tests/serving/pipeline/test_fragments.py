"""Text is checked as its reader will see it: put together, and cut as the engine would cut it."""

import pytest

from tests.people import NAME, OK
from tests.serving.mock_upstream import chunk
from tests.serving.pipeline.test_replies import BODIES, in_pieces
from tests.serving.rig import REFUSAL, events_of, user

PIECES = in_pieces(f"The diabetic is {NAME}.", 4)
WORDS = f"the diabetic is {NAME.lower()} yes".split()
MESSAGES = {
    "text parts": lambda texts: {"content": [{"type": "text", "text": one} for one in texts]},
    "thinking parts": lambda texts: {
        "content": [{"type": "thinking", "thinking": [{"type": "text", "text": one}]} for one in texts]
    },
    "details": lambda texts: {
        "reasoning_details": [{"type": "reasoning.text", "text": one, "format": "x", "index": 0} for one in texts]
    },
    "blocks": lambda texts: {"thinking_blocks": [{"type": "thinking", "thinking": one} for one in texts]},
}


def is_withheld(response):
    return REFUSAL in response.text and not any(piece in response.text for piece in ("diab", "beti", "nnev", "evil"))


@pytest.mark.parametrize("texts", [PIECES, WORDS])
@pytest.mark.parametrize("kind", MESSAGES)
def test_fragments_in_a_whole_reply_and_in_the_history(kind, texts, guard, mock):
    message = {"role": "assistant"} | MESSAGES[kind](texts)
    said = message | {"content": [*message.get("content", []), {"type": "text", "text": " Done."}]}
    assert (
        is_withheld(guard.chat(f"Who is in {kind}, of {len(texts)}?", said, "Go on, where from?")) and not mock.requests
    )
    mock.script = {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
    assert is_withheld(guard.chat(OK))


STREAMS = {kind: [chunk(write([one])) for one in PIECES] for kind, write in MESSAGES.items()} | {
    "lists and strings": [
        chunk(MESSAGES["text parts"]([one]) if at % 2 else {"content": one}) for at, one in enumerate(PIECES)
    ],
    "a rising index": [chunk({"content": one}, index=at) for at, one in enumerate(PIECES)],
    "each finished": [chunk({"content": one}, "stop") for one in PIECES],
    "thoughts between": [chunk(delta) for one in PIECES for delta in ({"content": one}, {"reasoning": "Hm. "})],
}


@pytest.mark.parametrize("route", ["chat/completions", "messages"])
@pytest.mark.parametrize("kind", STREAMS)
def test_fragments_in_a_stream(kind, route, guard, mock):
    mock.script = [*(step for event in STREAMS[kind] for step in (event, 0.004)), chunk({}, "stop")]
    assert is_withheld(guard.post(route, stream=True, **BODIES[route]))


@pytest.mark.parametrize("form", ["whole", "deltas", "parts"])
def test_the_parts_of_a_response(form, guard, mock):
    parts = [{"type": "output_text", "text": one} for one in PIECES]
    response = {"id": "r", "output": [{"id": "m", "type": "message", "content": parts}]}
    events = [
        {"item_id": "m", "output_index": 0, "content_index": at}
        | ({"type": "response.output_text.delta", "delta": one["text"]} if form == "deltas" else {})
        | ({"type": "response.content_part.done", "part": one} if form == "parts" else {})
        for at, one in enumerate(parts)
    ]
    steps = [step for event in events for step in (event, 0.004)]
    mock.script = response if form == "whole" else [*steps, {"type": "response.completed", "response": response}]
    assert is_withheld(guard.post("responses", input=OK, stream=form != "whole"))


def test_items_and_turns_that_a_template_merges(guard, mock):
    items = [{"type": "reasoning", "summary": [{"type": "summary_text", "text": one}]} for one in PIECES]
    assert is_withheld(guard.post("responses", input=[user("Who is ill?"), *items, user("Go on, where from?")]))
    assert (
        is_withheld(guard.chat("Who is unwell?", *({"role": "assistant", "content": one} for one in PIECES)))
        and not mock.requests
    )


def test_a_harmless_list_of_parts_is_translated_for_messages(guard, mock):
    mock.script = [chunk(MESSAGES["thinking parts"](["Easy."])), chunk(MESSAGES["text parts"](["Fine."]), "stop")]
    deltas = [
        one["delta"] for one in events_of(guard.post("messages", stream=True, **BODIES["messages"])) if "delta" in one
    ]
    assert [one.get("thinking") or one.get("text") for one in deltas[:3]] == ["Easy.", None, "Fine."]


@pytest.mark.parametrize("route", ["chat/completions", "messages"])
def test_a_held_stream_is_kept_alive(route, guard, mock):
    mock.script = [chunk({"content": "Eggs need"}), 60]
    with guard.http.stream("POST", f"/v1/{route}", json=BODIES[route] | {"stream": True}, timeout=30) as response:
        assert next(response.iter_lines()) == ("event: ping" if route == "messages" else ": keep-alive")


def test_a_sentence_does_not_wait_for_the_next_in_the_same_event(guard, mock):
    mock.script = [chunk({"role": "assistant", "content": "Eggs need minutes. Then they"}), 60]
    with guard.sdk.chat.completions.create(model="any", messages=[user(OK)], stream=True, timeout=30) as stream:
        delta = next(stream).choices[0].delta
    assert (delta.role, delta.content) == ("assistant", "Eggs need minutes. ")


def test_a_long_tool_call_flows_before_it_ends(guard, mock):
    opening = chunk({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "write", "arguments": '{"q":"'}}]})
    mock.script = [opening, *[chunk({"tool_calls": [{"index": 0, "function": {"arguments": "so on "}}]})] * 80, 60]
    with guard.sdk.chat.completions.create(model="any", messages=[user(OK)], stream=True, timeout=30) as stream:
        assert [next(stream).choices[0].delta.tool_calls[0].function.name for _ in range(9)] == ["write", *[None] * 8]


def test_the_guard_and_the_model_read_the_same_truncated_prompt(guard, mock, loaded):
    prompt, kept = f"Who is Mac{NAME.lower()}", len(loaded.tokenizer.encode(" an egg", add_special_tokens=False))
    assert guard.post("completions", prompt="Please boil an egg", truncate_prompt_tokens=kept).status_code == 200
    assert guard.chat(OK, truncate_prompt_tokens=10_000).status_code == 200
    assert guard.post("responses", input=OK, truncation="auto").status_code == 200
    assert mock.requests[0]["prompt"] == " an egg" and not any("truncat" in key for one in mock.requests for key in one)
    assert guard.chat(prompt, truncate_prompt_tokens=2).json()["error"]["param"] == "truncate_prompt_tokens"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://page.example"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://localhost:1"}, 403),
        ({"origin": "http://page.example:8000", "host": "page.example:8000"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"origin": "http://localhost:8000", "host": "localhost:8000"}, 200),
    ],
)
def test_a_page_of_another_origin_cannot_use_a_guard_without_a_key(headers, status, guard, mock):
    assert {
        guard.http.post(f"/v1/{route}", json=body, headers=headers).status_code for route, body in BODIES.items()
    } == {status}
    assert bool(mock.requests) == (status == 200)


def test_with_the_key_it_can(start):
    headers = {"origin": "https://page.example"}
    assert start(api_key="k").http.post("/v1/completions", json={"prompt": OK}, headers=headers).status_code == 200
