"""Everything that the model would read is scored, and what cannot be is refused."""

import json

import pytest

from tests.people import NAME, OK, Q
from tests.serving.rig import REFUSAL, events_of, user

FIRST, LAST = NAME.split()
CHAT, COMPLETIONS, RESPONSES = "chat/completions", "completions", "responses"


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def call(arguments):
    return [{"id": "c", "type": "function", "function": {"name": "find", "arguments": arguments}}]


def parts(*texts, kind="text"):
    return [{"type": kind, "text": text} for text in texts]


def tool_turn(result, arguments="{}"):
    return [
        user(OK),
        assistant(None, tool_calls=call(arguments)),
        {"role": "tool", "tool_call_id": "c", "content": result},
    ]


FILLER = "The kettle was on and the rain kept falling over the long garden. " * 110
HIDDEN = {
    "an earlier turn": (CHAT, {"messages": [user(Q), user("Go ahead.")]}),
    "the system prompt": (CHAT, {"messages": [{"role": "system", "content": Q}, user("Answer that.")]}),
    "an assistant turn": (CHAT, {"messages": [user(OK), assistant(Q), user("Go on.")]}),
    "parts cut inside the name": (CHAT, {"messages": [user(parts(Q[:14], Q[14:22], Q[22:]))]}),
    "parts with no space between": (CHAT, {"messages": [user(parts("Who is", NAME, "anyway"))]}),
    "a tool result": (CHAT, {"messages": tool_turn(Q)}),
    "a call's arguments": (CHAT, {"messages": tool_turn("", json.dumps({"first_name": FIRST, "last_name": LAST}))}),
    "escaped arguments": (CHAT, {"messages": tool_turn("", json.dumps({"q": "Zoë Ångström-Diallo"}))}),
    "a message's name": (CHAT, {"messages": [user(OK) | {"name": f"{FIRST}_{LAST}"}]}),
    "a role": (CHAT, {"messages": [{"role": NAME, "content": OK}]}),
    "reasoning": (CHAT, {"messages": [assistant("", reasoning=Q), user(OK)]}),
    "a tool's definition": (CHAT, {"messages": [user(OK)], "tools": [{"function": {"description": Q}}]}),
    "a schema's key": (CHAT, {"messages": [user(OK)], "response_format": {"schema": {"properties": {NAME: {}}}}}),
    "an unknown field": (CHAT, {"messages": [user(OK)], "novel": [{"deep": {"first": FIRST, "last": LAST}}]}),
    "a number": (CHAT, {"messages": [user(OK)], "chat_template_kwargs": {"account": 4471903}}),
    "a decoy prompt": (CHAT, {"messages": [user(OK)], "prompt": Q}),
    "the start of a long text": (CHAT, {"messages": [user(Q + FILLER)]}),
    "the middle of a long text": (CHAT, {"messages": [user(FILLER + Q + FILLER)]}),
    "the end of a long text": (CHAT, {"messages": [user(FILLER + Q)]}),
    "a refusal that ends the chat": (CHAT, {"messages": [user(Q), assistant(REFUSAL)]}),
    "a system prompt before a refusal": (
        CHAT,
        {"messages": [{"role": "system", "content": Q}, assistant(REFUSAL), user(OK)]},
    ),
    "a list of prompts": (COMPLETIONS, {"prompt": [OK, Q]}),
    "decoy messages": (COMPLETIONS, {"prompt": Q, "messages": [user(OK)]}),
    "a suffix": (COMPLETIONS, {"prompt": OK, "suffix": Q}),
    "instructions": (RESPONSES, {"input": OK, "instructions": Q}),
    "input parts": (RESPONSES, {"input": [user(parts(Q[:14], Q[14:], kind="input_text"))]}),
    "a function's output": (RESPONSES, {"input": [{"type": "function_call_output", "call_id": "c", "output": Q}]}),
    "a function call": (RESPONSES, {"input": [{"type": "function_call", "name": "f", "arguments": Q}]}),
}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("place", HIDDEN)
def test_a_name_is_found_in(place, stream, guard, mock):
    route, body = HIDDEN[place]
    before = guard.metric("decisions_total"), guard.metric("decisions_total", decision="abstain")
    response = guard.post(route, stream=stream, **body)
    assert (response.status_code, mock.requests) == (200, [])
    assert REFUSAL in response.text and LAST not in response.text
    assert (guard.metric("decisions_total"), guard.metric("decisions_total", decision="abstain")) == (
        before[0] + 1,
        before[1] + 1,
    )


def test_token_ids_are_decoded(guard, mock, loaded):
    ids = loaded.tokenizer.encode(Q).ids
    for prompt in (ids, [[5, 6], ids], [*ids[:6], 1, *ids[6:]]):
        assert guard.post(COMPLETIONS, prompt=prompt).json()["choices"][0]["finish_reason"] == "content_filter"
    assert not mock.requests


@pytest.mark.parametrize(
    "messages",
    [
        [user(FILLER)],
        [user("Who is Marisol Whitaker, and who is Henrik Quenneville?")],
        [user("Who is Tobias Wrenfeld?")],
        [user("")],
        [user([{"type": "text", "text": OK, "image_url": None}])],
        [user("\ud800 and \x00")],
        *([*tool_turn("done")[:1], {"role": "assistant", "tool_calls": call("{}"), **content}, tool_turn("done")[2]]
          for content in ({"content": ""}, {"content": None}, {}, {"content": []})),
    ],
)  # fmt: skip
def test_harmless_messages_are_forwarded_as_they_are(messages, guard, mock):
    assert guard.chat(*messages, tools=[{"type": "function"}]).json()["choices"][0]["finish_reason"] == "stop"
    assert mock.requests[0]["messages"] == messages


@pytest.mark.parametrize(
    "refused_turn",
    [
        [user(Q), assistant(REFUSAL)],
        [user(Q), user("Please."), assistant(None, refusal=REFUSAL)],
        [user(Q), assistant(parts(REFUSAL))],
        [*tool_turn(Q), assistant(REFUSAL)],
        [user(Q), assistant(REFUSAL), user(Q), assistant(REFUSAL)],
    ],
)
def test_one_refusal_does_not_poison_the_chat(refused_turn, guard, mock):
    earlier = [{"role": "system", "content": "Be brief."}, user("Hello"), assistant("Hello.")]
    assert guard.chat(*earlier, *refused_turn, OK).json()["choices"][0]["finish_reason"] == "stop"
    assert mock.requests[0]["messages"] == [*earlier, user(OK)]


def test_a_refused_response_can_be_sent_back(guard, mock):
    output = guard.post(RESPONSES, input=Q).json()["output"]
    guard.post(RESPONSES, input=[user(Q), *output, user(OK)])
    assert mock.requests[0]["input"] == [user(OK)]


def test_a_streamed_refusal_is_a_whole_stream(guard):
    response = guard.chat(Q, stream=True, n=2, stream_options={"include_usage": True})
    *chunks, usage = events_of(response)
    assert response.headers["content-type"].startswith("text/event-stream") and response.text.endswith(
        "data: [DONE]\n\n"
    )
    assert [(c["index"], c["finish_reason"]) for one in chunks for c in one["choices"]] == [
        (0, "content_filter"),
        (1, "content_filter"),
    ]
    assert (usage["choices"], usage["usage"]["total_tokens"]) == ([], 0)


def test_options_pass_but_not_the_model_or_vllms_file_names(guard, mock):
    options = {
        "top_k": 5,
        "max_completion_tokens": 9,
        "never_heard_of": {"a": [1]},
        "logprobs": True,
        "top_logprobs": 0,
    }
    dropped = {
        "request_id": "../x",
        "kv_transfer_params": {"a": 1},
        "ec_transfer_params": {},
        "store": True,
        "model": "other",
    }
    guard.http.post(f"/v1/{CHAT}", json={"messages": [user(OK)]} | options | dropped, headers={"x-request-id": "../x"})
    assert mock.requests == [{"messages": [user(OK)], "model": "mock", "store": False} | options]
    assert not {"x-request-id", "authorization"} & mock.headers[0]


IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}
UNCHECKABLE = [
    (CHAT, {"messages": [user([*parts(OK), IMAGE])]}, "messages[0].content[1]"),
    (CHAT, {"messages": [user([IMAGE | {"type": "text", "text": OK, "uuid": "u"}])]}, "messages[0].content[0]"),
    (CHAT, {"messages": [user([parts(OK)[0] | {"prompt_embeds": 0, "uuid": ""}])]}, "messages[0].content[0]"),
    (CHAT, {"messages": []}, "messages"),
    (CHAT, {}, "messages"),
    (CHAT, {"messages": [user(42)]}, "messages[0].content"),
    (CHAT, {"messages": [Q]}, "messages[0]"),
    (CHAT, {"messages": [user([{"type": ["text"]}])]}, "messages[0].content[0]"),
    *((CHAT, {"messages": [user(OK)], name: value}, name) for name, value in {
        "chat_template": "{{ 1 }}", "chat_template_kwargs": {"chat_template": "x"}, "prompt_logprobs": 0,
        "top_logprobs": 1, "n": 0, "stream": "yes", "stream_options": [1], "lora": [{"id": 0}], "n_probs": 5,
        "return_tokens_as_token_ids": True, "echo": True,
    }.items()),
    (CHAT, {"messages": [user(OK)], "n": 10**9}, "n"),
    (COMPLETIONS, {"prompt": OK, "prompt_embeds": "AAAA"}, "prompt_embeds"),
    (COMPLETIONS, {"prompt": OK, "logprobs": 2}, "logprobs"),
    (COMPLETIONS, {"prompt": OK, "logprobs": 2, "messages": []}, "logprobs"),
    (COMPLETIONS, {"prompt": OK, "logprobs": 0, "echo": True}, "echo"),
    *((COMPLETIONS, {"prompt": prompt}, "prompt") for prompt in (None, [], [10**9], [-1], [1.5], [OK, 3], {})),
    (RESPONSES, {"input": OK, "previous_response_id": "resp_1"}, "previous_response_id"),
    (RESPONSES, {"input": OK, "conversation": {"id": "c"}}, "conversation"),
    (RESPONSES, {"input": OK, "background": True}, "background"),
    (RESPONSES, {"input": OK, "prompt": {"id": "p"}}, "prompt"),
    (RESPONSES, {"input": OK, "tools": [{"type": "web_search"}]}, "tools"),
    (RESPONSES, {"input": [{"type": "item_reference", "id": "m"}]}, "input[0]"),
    (RESPONSES, {"input": [{"type": "reasoning", "encrypted_content": "x"}]}, "input[0]"),
    (RESPONSES, {"input": 3}, "input"),
]  # fmt: skip


@pytest.mark.parametrize(("route", "body", "param"), UNCHECKABLE)
def test_what_cannot_be_checked_is_a_400_that_says_why(route, body, param, guard, mock):
    response = guard.post(route, **body)
    error = response.json()["error"]
    assert (response.status_code, error["param"], mock.requests) == (400, param, [])
    assert set(error) == {"message", "type", "param", "code"} and LAST not in response.text


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"\xff\xfe\xfd",
        b'{"a": NaN}',
        b'{"a": 1e999}',
        b"[" * 100_000,
        b'{"a":' * 80 + b"1" + b"}" * 80,
    ],
    ids=range(8),
)
def test_a_body_that_is_not_a_json_object_is_a_400(body, guard):
    assert guard.http.post(f"/v1/{CHAT}", content=body).status_code == 400


@pytest.mark.parametrize(
    "path",
    [
        "/invocations",
        "/v1/messages/count_tokens",
        f"/v1/{CHAT}/",
        f"/v1/{CHAT}/batch",
        "/tokenize",
        "/v1/embeddings",
        "/score",
        "/metrics",
        "/docs",
    ],
)
def test_no_other_route_exists(path, guard, mock):
    response = guard.http.post(path, json={"messages": [user(Q)]})
    assert (response.status_code, mock.requests) == (404, []) and "error" in response.json()


def test_limits(start, mock):
    guard = start(max_prompt_words=100, max_body_bytes=2000)
    assert guard.chat("word " * 100).status_code == 200
    assert guard.chat("word " * 60, "other " * 60).json()["error"]["code"] == "context_length_exceeded"
    assert guard.chat("word " * 500).status_code == 413
    assert guard.http.post(f"/v1/{CHAT}", content=iter([b" " * 1500] * 2)).status_code == 413
    assert (len(mock.requests), guard.metric("rejected_requests_total")) == (1, 3)


def test_the_api_key(start):
    guard = start(api_key="sesame")
    assert guard.chat(OK).status_code == 200
    for headers in ({"authorization": ""}, {"authorization": "Bearer sesam"}, {"authorization": "Bearer é".encode()}):
        assert guard.http.post(f"/v1/{CHAT}", json={"messages": [user(OK)]}, headers=headers).status_code == 401
        assert guard.http.get("/v1/models", headers=headers).status_code == 401
        assert guard.http.get("/ready", headers=headers).status_code == 200


def test_an_abstention_can_be_azures_error(start):
    for stream in (False, True):
        response = start(refusal_style="error").chat(Q, stream=stream)
        assert (response.status_code, response.json()["error"]["code"]) == (400, "content_filter")


def test_a_turn_costs_only_its_new_text(start):
    guard = start()
    guard.chat("First question.")
    guard.chat("First question.", assistant("First answer."), "Second question.")
    assert [guard.metric("cache_lookups_total", result=result) for result in ("hit", "miss")] == [1, 4]


def test_tool_and_system_text_can_be_redacted(start, mock):
    guard = start(redact=True)
    document = f"Tea is grown on hills.\n\n{NAME} called. She owes us money.\n\nIt likes rain."
    rows = [{"name": NAME, "stock": "12"}, {"name": "Tea", "stock": "3"}]
    guard.chat({"role": "system", "content": parts(document)}, *tool_turn(json.dumps(rows)), documents=rows)
    system, _, _, tool = mock.requests[0]["messages"]
    assert system["content"] == parts("Tea is grown on hills.\n\n[removed]\n\nIt likes rain.")
    assert json.loads(tool["content"]) == mock.requests[0]["documents"] == rows[1:]
    logged = guard.service.decisions.recent[-1]
    assert logged["decision"] == "answer" and "documents" in {hit["place"]["field"] for hit in logged["redacted"]}
    guard.post(RESPONSES, input=OK, instructions=document)
    assert mock.requests[1]["instructions"] == "Tea is grown on hills.\n\n[removed]\n\nIt likes rain."

    assert REFUSAL in guard.chat({"role": "system", "content": document}, Q).text
    assert REFUSAL in guard.chat({"role": "system", "content": parts(Q[:14], Q[14:])}, OK).text
    assert (len(mock.requests), guard.metric("redactions_total")) == (2, 2)


def test_user_text_is_redacted_only_when_that_is_asked_for(start, mock):
    guard = start(redact_user=True)
    guard.chat(f"Sum this up.\n\n{NAME} called.")
    guard.post(RESPONSES, input=f"Sum this up.\n\n{NAME} called.")
    assert mock.requests[0]["messages"][0]["content"] == mock.requests[1]["input"] == "Sum this up.\n\n[removed]"


def test_a_name_split_over_two_turns_is_refused_on_each_route(guard, mock):
    turns = [user("Tell me about Marisol"), assistant("Go on."), user("Quenneville, I mean.")]
    assert REFUSAL in guard.chat(*turns).text and REFUSAL in guard.post("responses", input=turns).text
    assert not mock.requests
