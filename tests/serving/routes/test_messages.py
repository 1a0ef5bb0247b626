"""/v1/messages through Anthropic's SDK, in front of an upstream that speaks only chat completions."""

import json

import anthropic
import pytest

from tests.people import NAME, OK, Q
from tests.serving.mock_upstream import USAGE, chunk
from tests.serving.pipeline.test_failures import Faulty, raises
from tests.serving.pipeline.test_prompts import assistant, parts
from tests.serving.pipeline.test_replies import LEAK, in_pieces
from tests.serving.rig import REFUSAL, events_of, user

FIRST, LAST = NAME.split()
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def ask(guard, stream=False, key="unused", **options):
    sdk = anthropic.Anthropic(base_url=guard.url, api_key=key, max_retries=0, timeout=60)
    options = {"model": "any", "max_tokens": 64, "messages": [user(OK)]} | options
    if not stream:
        return sdk.messages.create(**options)
    with sdk.messages.stream(**options) as events:
        return events.get_final_message()


def tool_turn(result, given=None, thinking="Hm."):
    thought = {"type": "thinking", "thinking": thinking, "signature": "s"}
    use = {"type": "tool_use", "id": "t1", "name": "find", "input": given or {}}
    return [
        user(OK),
        assistant([thought, use]),
        user([{"type": "tool_result", "tool_use_id": "t1", "content": result}]),
    ]


def document(text, **fields):
    return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": text}, **fields}


def scripted(stream, finish_reason, reasoning="", content="", calls=()):
    calls = [
        {"index": index, "id": f"c{index}", "function": {"name": "find", "arguments": arguments}}
        for index, arguments in enumerate(calls)
    ]
    if not stream:
        message = {"content": content, "reasoning": reasoning, "tool_calls": calls}
        return {"model": "mock", "choices": [{"message": message, "finish_reason": finish_reason}], "usage": USAGE}
    deltas = [{key: one} for key, text in (("reasoning", reasoning), ("content", content)) for one in in_pieces(text)]
    deltas += [{"tool_calls": [call | {"function": {"name": "find"}}]} for call in calls]
    for at in range(0, 60, 3):  # side by side, as parallel calls can come
        pieces = [(call["index"], call["function"]["arguments"][at : at + 3]) for call in calls]
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": one}}]} for index, one in pieces if one]
    return [*map(chunk, deltas), chunk({}, finish_reason), chunk({}) | {"choices": [], "usage": USAGE}]


HIDDEN = {
    "an earlier turn": {"messages": [user(Q), user("Go ahead.")]},
    "the system prompt": {"system": Q},
    "system blocks": {"system": parts(Q[:14], Q[14:])},
    "blocks cut inside the name": {"messages": [user(parts(Q[:14], Q[14:22], Q[22:]))]},
    "a tool's result": {"messages": tool_turn(Q)},
    "a result's blocks": {"messages": tool_turn(parts("Found.", Q))},
    "a tool's input": {"messages": tool_turn("", {"first_name": FIRST, "last_name": LAST})},
    "thinking": {"messages": tool_turn("", thinking=Q)},
    "a document": {"messages": [user([document(Q)])]},
    "a document's title": {"messages": [user([document(OK, title=NAME)])]},
    "a search result": {"messages": tool_turn([{"type": "search_result", "source": "s", "content": parts(Q)}])},
    "a tool's schema": {"tools": [{"name": "f", "input_schema": {"description": Q}}]},
    "an output format": {"output_config": {"format": {"type": "json_schema", "schema": {"const": NAME}}}},
    "text to continue": {"messages": [user(OK), assistant(NAME)]},
    "an unknown field": {"extra_body": {"novel": Q}},
}


@both_ways
@pytest.mark.parametrize("place", HIDDEN)
def test_a_name_is_found_in(place, stream, guard, mock):
    message = ask(guard, stream, **HIDDEN[place])
    assert (message.stop_reason, [block.text for block in message.content], mock.requests) == ("refusal", [REFUSAL], [])


def test_the_request_that_reaches_the_upstream(guard, mock):
    messages = tool_turn(parts("Seven."), {"for": "œuf"})
    messages[-1]["content"] += [{"type": "text", "text": "And?", "cache_control": {"type": "ephemeral"}}]
    ask(
        guard,
        system="Be brief.",
        messages=messages,
        tools=[{"name": "find", "description": "Finds.", "input_schema": {"type": "object"}}],
        tool_choice={"type": "any", "disable_parallel_tool_use": True},
        thinking={"type": "enabled", "budget_tokens": 1024},
        stop_sequences=["END"],
        extra_body={"top_k": 5},
    )
    call = {"id": "t1", "type": "function", "function": {"name": "find", "arguments": '{"for": "œuf"}'}}
    function = {"name": "find", "description": "Finds.", "parameters": {"type": "object"}}
    assert mock.requests[0] == {
        "model": "mock",
        "max_tokens": 64,
        "top_k": 5,
        "stop": ["END"],
        "store": False,
        "chat_template_kwargs": {"enable_thinking": True},
        "tools": [{"type": "function", "function": function}],
        "tool_choice": "required",
        "parallel_tool_calls": False,
        "messages": [
            {"role": "system", "content": "Be brief."},
            user(OK),
            assistant("", reasoning="Hm.", reasoning_content="Hm.", tool_calls=[call]),
            {"role": "tool", "tool_call_id": "t1", "content": "Seven."},
            user("And?"),
        ],
    }


@both_ways
def test_thinking_text_and_tool_calls_come_as_blocks(stream, guard, mock):
    mock.script = scripted(stream, "tool_calls", "Look it up.", "One moment.", ['{"for": "eggs"}', '{"for": "tea"}'])
    message = ask(guard, stream)
    thinking, text, *uses = message.content
    assert (thinking.thinking, text.text, message.stop_reason) == ("Look it up.", "One moment.", "tool_use")
    assert [(use.id, use.name, use.input) for use in uses] == [
        ("c0", "find", {"for": "eggs"}),
        ("c1", "find", {"for": "tea"}),
    ]
    assert (message.usage.input_tokens, message.usage.output_tokens) == (3, 4) and thinking.signature


@both_ways
def test_a_call_that_is_not_json_is_an_error_unless_the_tokens_ran_out(stream, guard, mock):
    mock.script = scripted(stream, "length", calls=['{"for": "eg'])
    assert ask(guard, stream).stop_reason == "max_tokens"
    mock.script = scripted(stream, "tool_calls", calls=['{"for": "eg'])
    with pytest.raises(anthropic.APIStatusError, match="api_error"):
        ask(guard, stream)


@both_ways
@pytest.mark.parametrize(
    "reply",
    [
        {"content": LEAK},
        {"reasoning": LEAK, "content": "Fine."},
        {"reasoning": f"It is {FIRST}", "content": f"{LAST}."},
        {"content": "One moment.", "calls": [json.dumps({"for": NAME})]},
    ],
    ids=["text", "thinking", "both", "a call"],
)
def test_a_reply_is_cut_and_the_chat_goes_on(reply, stream, guard, mock):
    mock.script = scripted(stream, "stop", **reply)
    message = ask(guard, stream)
    assert message.stop_reason == "refusal" and message.content[-1].text.endswith(REFUSAL)
    assert not any(word in message.model_dump_json() for word in (FIRST[:3], LAST[:3], 'tool_use","'))
    mock.script = None
    ask(guard, messages=[user("Who is it?"), assistant(message.content), user(OK)])
    assert mock.requests[1]["messages"] == [user(OK)]


@both_ways
def test_a_reply_is_read_with_the_text_that_it_continues(stream, guard, mock):
    mock.reply = f" {LAST}."
    assert ask(guard, stream, messages=[user(OK), assistant(f"She is {FIRST}")]).content[0].text.strip() == REFUSAL
    assert mock.requests[0]["continue_final_message"] is True


def test_the_events_come_in_anthropics_order(guard):
    response = guard.post("messages", messages=[user(Q)], max_tokens=9, stream=True)
    names = [line[7:] for line in response.text.splitlines() if line.startswith("event: ")]
    blocks = [f"content_block_{step}" for step in ("start", "delta", "stop")]
    assert names == [one["type"] for one in events_of(response)]
    assert names == ["message_start", *blocks, "message_delta", "message_stop"] and "[DONE]" not in response.text


def test_a_tools_result_is_redacted(start, mock):
    rows = [{"name": NAME, "stock": "12"}, {"name": "Tea", "stock": "3"}]
    assert ask(start(redact=True), messages=tool_turn(json.dumps(rows))).stop_reason == "end_turn"
    assert json.loads(mock.requests[0]["messages"][-1]["content"]) == rows[1:]


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"system": OK, "messages": [user([*parts(OK), IMAGE])]}, "messages[0].content[1]"),
        ({"messages": tool_turn([IMAGE])}, "messages[2].content[0].content[0]"),
        ({"messages": [user([{"type": "document", "source": {"type": "url", "url": "u"}}])]}, "type document"),
        ({"messages": [assistant([{"type": "redacted_thinking", "data": "x"}])]}, "redacted_thinking"),
        ({"messages": [user([{"type": Q}])]}, "messages[0].content[0]"),
        ({"messages": [user([{"type": "text", "text": 4}])]}, "messages[0].content[0]"),
        ({"messages": [user(42)]}, "messages[0].content"),
        ({"messages": [{"role": NAME, "content": OK}]}, "messages[0]"),
        ({"messages": []}, "messages"),
        ({"system": 3}, "system"),
        ({"max_tokens": None}, "max_tokens"),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "Tools that the server"),
        ({"mcp_servers": [{"url": "u"}]}, "Tools that the server"),
        ({"tools": [{"name": "f"}], "tool_choice": {"type": []}}, "tool_choice"),
        ({"thinking": "on"}, "thinking"),
        ({"n": 2}, "`n`"),
        ({"chat_template": "{{ 1 }}"}, "chat_template"),
    ],
)
def test_what_cannot_be_checked_is_a_400_that_says_why(body, named, guard, mock):
    response = guard.post("messages", **{"messages": [user(OK)], "max_tokens": 9} | body)
    error = response.json()["error"]
    assert (response.status_code, error["type"], mock.requests) == (400, "invalid_request_error", [])
    assert named in error["message"] and LAST not in response.text


def test_shadow_mode_passes_an_image_on(start, mock):
    assert ask(start(shadow=True), messages=[user([IMAGE, *parts(Q)])]).stop_reason == "end_turn"
    assert mock.requests[0]["messages"][0]["content"][0]["image_url"] == {"url": "data:image/png;base64,AAAA"}


@both_ways
def test_failures_are_closed_and_in_anthropics_form(stream, start, mock):
    guard = start(Faulty(lambda text: "crash" in text and raises(text)), api_key="sesame", refusal_style="error")

    def failure(key="sesame", text=OK):
        with pytest.raises(anthropic.APIStatusError) as raised:
            ask(guard, stream, key, messages=[user(text)])
        assert raised.value.body["type"] == "error" and raised.value.request_id
        return raised.value.status_code, raised.value.body["error"]["type"]

    assert failure(key="wrong") == (401, "authentication_error")
    assert failure(text=Q) == (400, "invalid_request_error")
    assert (failure(text="crash"), mock.requests) == ((503, "api_error"), [])
    mock.status, mock.script = 429, {"error": "busy"}
    assert failure() == (429, "rate_limit_error")
    assert guard.http.post("/v1/messages/batches").json()["error"]["type"] == "not_found_error"


def test_a_stream_that_breaks_ends_with_an_error_and_keeps_what_it_held(guard, mock):
    mock.script = [chunk({"content": "Certainly. "}), 0.2, chunk({"content": f"{FIRST} Quenn"}), "die"]
    response = guard.post("messages", messages=[user(OK)], max_tokens=9, stream=True)
    assert events_of(response)[-1]["error"]["type"] == "api_error" and "event: error" in response.text
    assert "Certainly" in response.text and FIRST not in response.text
