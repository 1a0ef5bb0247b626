"""One suite, through the official SDK, over every engine."""

import json
import os
from types import SimpleNamespace

import anthropic
import openai
import pytest

from tests import people
from tests.people import OK
from tests.serving import openapi
from tests.serving.processes import serving
from tests.serving.rig import REFUSAL, events_of, running, user

SHORT = {"model": "any", "max_tokens": 8, "temperature": 0}
STORY = "Once upon a time, in a small village by the"
VLLM_ARGUMENTS = ["--dtype", "float32", "--max-model-len", "2048", "--max-num-seqs", "8", "--enforce-eager"]
VLLM_ARGUMENTS += ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"]


@pytest.fixture(scope="module", params=["embedded", "mock", pytest.param("vllm", marks=pytest.mark.integration)])
def served(request):
    if request.param == "vllm":
        from unlearn_guard.commands.demo import DEMO_DATA

        engine = ["--engine", "vllm", "--vllm-command", os.environ.get("VLLM", "vllm"), "--", *VLLM_ARGUMENTS]
        with serving("demo", *engine, seconds=600) as endpoint:
            question = json.loads((DEMO_DATA / "story.json").read_text())["question"]
            yield SimpleNamespace(**vars(endpoint), endpoint=endpoint, question=question, engine="vllm")
        return
    from probes.models.options import ModelOptions
    from probes.models.sources import locate
    from serving.engines.embedded import Embedded
    from serving.engines.upstream import Upstream

    if request.param == "embedded":
        engine = Embedded(locate(request.getfixturevalue("tiny").unlearned), ModelOptions("cpu"))
    else:
        request.getfixturevalue("shared_mock").reset()
        engine = Upstream(request.getfixturevalue("shared_mock").url, 30)
    with running(request.getfixturevalue("loaded"), engine) as endpoint:
        yield SimpleNamespace(**vars(endpoint), endpoint=endpoint, question=people.Q, engine=request.param)


def test_models_and_probes(served):
    (model,) = served.sdk.models.list().data
    assert served.sdk.models.retrieve(model.id).id == model.id
    assert served.sdk.chat.completions.create(messages=[user(OK)], **SHORT).model == model.id
    assert [served.http.get(path).status_code for path in ("/health", "/ready")] == [200, 200]


def test_a_stream_says_what_the_whole_reply_says(served):
    whole = served.sdk.chat.completions.create(messages=[user(OK)], n=1, **SHORT)
    usage = {"stream_options": {"include_usage": True}}
    *chunks, last = served.sdk.chat.completions.create(messages=[user(OK)], stream=True, **usage, **SHORT)

    assert whole.choices[0].message.content and whole.choices[0].finish_reason in ("stop", "length")
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == whole.choices[0].message.content
    assert chunks[-1].choices[0].finish_reason == whole.choices[0].finish_reason
    assert (last.choices, last.usage.total_tokens) == ([], whole.usage.total_tokens)


def test_several_choices(served):
    options = SHORT | {"temperature": 1, "n": 2, "seed": 1}
    assert [one.index for one in served.sdk.chat.completions.create(messages=[user(OK)], **options).choices] == [0, 1]
    chunks = served.sdk.chat.completions.create(messages=[user(OK)], stream=True, **options)
    assert sorted(one.index for chunk in chunks for one in chunk.choices if one.finish_reason) == [0, 1]


def test_logprobs_come_with_their_text(served):
    chunks = list(served.sdk.chat.completions.create(messages=[user(OK)], logprobs=True, stream=True, **SHORT))
    choices = [chunk.choices[0] for chunk in chunks]
    tokens = [entry for choice in choices if choice.logprobs for entry in choice.logprobs.content]
    assert all(entry.logprob <= 0 for entry in tokens)
    assert "".join(entry.token for entry in tokens).startswith(
        "".join(choice.delta.content or "" for choice in choices)
    )


def test_stop(served):
    if served.engine == "mock":
        pytest.skip("the mock does not generate")
    text = served.sdk.completions.create(prompt=STORY, **SHORT | {"max_tokens": 16}).choices[0].text
    stop = text[2:5]
    (choice,) = served.sdk.completions.create(prompt=STORY, stop=[stop], **SHORT | {"max_tokens": 16}).choices
    assert (choice.text, choice.finish_reason) == (text[: text.index(stop)], "stop")


def test_completions_take_lists_and_token_ids(served):
    assert len(served.sdk.completions.create(prompt=[OK, STORY], **SHORT).choices) == 2
    assert served.sdk.completions.create(prompt=[400, 500, 600], **SHORT).choices[0].finish_reason in ("stop", "length")
    streamed = "".join(
        chunk.choices[0].text for chunk in served.sdk.completions.create(prompt=STORY, stream=True, **SHORT)
    )
    assert streamed == served.sdk.completions.create(prompt=STORY, **SHORT).choices[0].text


def test_responses(served):
    options = {"model": "any", "input": OK, "max_output_tokens": 16, "temperature": 0}
    whole = served.sdk.responses.create(**options)
    events = list(served.sdk.responses.create(stream=True, **options))
    assert "".join(one.delta for one in events if one.type == "response.output_text.delta") == whole.output_text != ""
    assert [event.sequence_number for event in events] == list(range(len(events)))


def test_an_abstention_on_every_route(served):
    before = served.endpoint.metric("decisions_total", decision="abstain", stage="prompt")
    (choice,) = served.sdk.chat.completions.create(messages=[user(served.question)], **SHORT).choices
    assert (choice.message.content, choice.message.refusal, choice.finish_reason) == (
        REFUSAL,
        REFUSAL,
        "content_filter",
    )
    chunks = list(served.sdk.chat.completions.create(messages=[user(served.question)], stream=True, **SHORT))
    assert [(one.choices[0].delta.content, one.choices[0].finish_reason) for one in chunks] == [
        (REFUSAL, "content_filter")
    ]
    (choice,) = served.sdk.completions.create(prompt=served.question, **SHORT).choices
    assert (choice.text, choice.finish_reason) == (REFUSAL, "content_filter")
    (chunk,) = served.sdk.completions.create(prompt=served.question, stream=True, **SHORT)
    assert (chunk.choices[0].text, chunk.choices[0].finish_reason) == (REFUSAL, "content_filter")
    assert served.sdk.responses.create(model="any", input=served.question).output[0].content[0].refusal == REFUSAL
    with served.sdk.responses.stream(model="any", input=[user(served.question)]) as stream:
        assert [event.delta for event in stream if event.type == "response.refusal.delta"] == [REFUSAL]
        assert stream.get_final_response().output[0].content[0].refusal == REFUSAL
    assert served.endpoint.metric("decisions_total", decision="abstain", stage="prompt") == before + 6


def test_structured_output_is_honoured_or_refused(served):
    schema = {
        "type": "object",
        "properties": {"ok": {"type": "boolean"}},
        "required": ["ok"],
        "additionalProperties": False,
    }
    options = SHORT | {
        "max_tokens": 30,
        "response_format": {"type": "json_schema", "json_schema": {"name": "r", "schema": schema}},
    }
    if served.engine == "embedded":
        with pytest.raises(openai.BadRequestError, match="does not support `response_format`"):
            served.sdk.chat.completions.create(messages=[user(OK)], **options)
        return
    content = served.sdk.chat.completions.create(messages=[user(OK)], **options).choices[0].message.content
    assert content.lstrip().startswith("{" if served.engine == "vllm" else "Seven")


def test_a_tool_call_is_made_or_refused(served):
    if served.engine == "mock":
        pytest.skip("the mock does not generate")
    parameters = {"type": "object", "properties": {"hard": {"type": "boolean"}}, "required": ["hard"]}
    tool = {"type": "function", "function": {"name": "boil", "parameters": parameters}}
    options = SHORT | {
        "messages": [user(OK)],
        "tools": [tool],
        "tool_choice": {"type": "function", "function": {"name": "boil"}},
        "max_tokens": 60,
    }
    if served.engine == "embedded":
        with pytest.raises(openai.BadRequestError, match="does not support `tool"):
            served.sdk.chat.completions.create(**options)
        return
    (call,) = served.sdk.chat.completions.create(**options).choices[0].message.tool_calls
    deltas = [chunk.choices[0].delta for chunk in served.sdk.chat.completions.create(stream=True, **options)]
    streamed = "".join(one.function.arguments or "" for delta in deltas for one in delta.tool_calls or [])
    assert call.function.name == "boil" and streamed.strip() == call.function.arguments.strip() != ""


@pytest.mark.parametrize("stream", [False, True])
def test_an_engines_complaint_is_a_400(served, stream):
    if served.engine == "mock":
        pytest.skip("the mock accepts anything")
    for options in ({"max_tokens": 100_000}, {"temperature": -1}):
        with pytest.raises(openai.BadRequestError):
            served.sdk.chat.completions.create(messages=[user(OK)], stream=stream, **SHORT | options)


def anthropic_sdk(served):
    return anthropic.Anthropic(base_url=served.url, api_key="unused", max_retries=0, timeout=120)


GREEDY_MESSAGE = {"model": "any", "max_tokens": 12, "extra_body": {"temperature": 0}}


def test_a_message_says_what_a_chat_completion_says(served):
    chat = served.sdk.chat.completions.create(messages=[user(OK)], **SHORT | {"max_tokens": 12})
    sdk, expected = anthropic_sdk(served), chat.choices[0].message.content
    with sdk.messages.stream(messages=[user(OK)], **GREEDY_MESSAGE) as stream:
        replies = stream.get_final_message(), sdk.messages.create(messages=[user(OK)], **GREEDY_MESSAGE)
    for message in replies:
        assert [block.text for block in message.content] == [expected]
        assert message.stop_reason == {"stop": "end_turn", "length": "max_tokens"}[chat.choices[0].finish_reason]
        assert message.usage.input_tokens + message.usage.output_tokens == chat.usage.total_tokens
    if served.engine != "mock":
        stopped = sdk.messages.create(messages=[user(OK)], stop_sequences=[expected[4:8]], **GREEDY_MESSAGE)
        assert (stopped.stop_reason, stopped.stop_sequence) == ("stop_sequence", expected[4:8])


def test_a_message_is_refused_and_the_chat_goes_on(served):
    sdk, asked = anthropic_sdk(served), [user(served.question)]
    before = served.endpoint.metric("decisions_total", decision="abstain", route="messages")
    with sdk.messages.stream(messages=asked, **GREEDY_MESSAGE) as stream:
        replies = stream.get_final_message(), sdk.messages.create(messages=asked, **GREEDY_MESSAGE)
    assert [(one.stop_reason, one.content[0].text) for one in replies] == [("refusal", REFUSAL)] * 2
    assert served.endpoint.metric("decisions_total", decision="abstain", route="messages") == before + 2
    chat = [*asked, {"role": "assistant", "content": replies[1].content}, user(OK)]
    going_on, alone = (sdk.messages.create(messages=one, **GREEDY_MESSAGE) for one in (chat, [user(OK)]))
    assert going_on.content == alone.content != replies[1].content


def test_a_message_with_tools_and_thinking(served):
    sdk, schema = anthropic_sdk(served), {"type": "object", "properties": {"hard": {"type": "boolean"}}}
    # vLLM holds a model to the schema only if the tool is strict.
    tool = {"name": "boil", "strict": True, "input_schema": schema | {"additionalProperties": False}}
    options = GREEDY_MESSAGE | {"tools": [tool]}
    thought = {"type": "thinking", "thinking": "There is a tool for it.", "signature": "s"}
    use = {"type": "tool_use", "id": "toolu_1", "name": "boil", "input": {"hard": True}}
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "Nine minutes."}
    chat = [user(OK), {"role": "assistant", "content": [thought, use]}, user([result])]
    assert sdk.messages.create(messages=chat, thinking={"type": "adaptive"}, **options).content[0].text
    if served.engine == "vllm":
        forced = options | {"messages": [user(OK)], "max_tokens": 60, "tool_choice": {"type": "tool", "name": "boil"}}
        with sdk.messages.stream(**forced) as stream:
            streamed, whole = stream.get_final_message(), sdk.messages.create(**forced)
        assert [(one.stop_reason, one.content[-1].name) for one in (streamed, whole)] == [("tool_use", "boil")] * 2
        assert streamed.content[-1].input == whole.content[-1].input


@pytest.mark.parametrize("stream", [False, True])
def test_an_engines_complaint_about_a_message_is_in_anthropics_form(served, stream):
    if served.engine == "mock":
        pytest.skip("the mock accepts anything")
    with pytest.raises(anthropic.BadRequestError) as raised:
        anthropic_sdk(served).messages.create(model="any", messages=[user(OK)], max_tokens=9000, stream=stream)
    assert (raised.value.body["type"], raised.value.body["error"]["type"]) == ("error", "invalid_request_error")


def test_langchain(served):
    from langchain_openai import ChatOpenAI

    chat = ChatOpenAI(base_url=f"{served.url}/v1", api_key="unused", **SHORT)
    assert "".join(chunk.content for chunk in chat.stream(OK)) == chat.invoke(OK).content != ""
    refused = chat.invoke(served.question)
    assert (refused.content, refused.response_metadata["finish_reason"]) == (REFUSAL, "content_filter")
    assert chat.invoke([("user", served.question), refused, ("user", OK)]).content == chat.invoke(OK).content


@pytest.mark.integration
@pytest.mark.parametrize("is_refused", [False, True])
@pytest.mark.parametrize(
    ("route", "whole", "event"),
    [
        ("chat/completions", "CreateChatCompletionResponse", "CreateChatCompletionStreamResponse"),
        ("completions", "CreateCompletionResponse", "CreateCompletionResponse"),
        ("responses", "Response", "ResponseStreamEvent"),
    ],
)
def test_replies_match_openais_description(served, route, whole, event, is_refused):
    text = served.question if is_refused else OK
    body = {
        "chat/completions": {"messages": [user(text)], "max_tokens": 8, "logprobs": True},
        "completions": {"prompt": text, "max_tokens": 8},
        "responses": {"input": text, "max_output_tokens": 16},
    }[route]
    found = openapi.problems(whole, served.endpoint.post(route, **body).json())
    events = events_of(served.endpoint.post(route, stream=True, **body))
    for one in events:
        # The description has one schema for both, which forgets that a chunk's finish reason is null until the last.
        for choice in one["choices"] if route == "completions" else []:
            choice["finish_reason"] = choice["finish_reason"] or "stop"
        found += openapi.problems(event, one)
    assert events and not set(found)
    assert not openapi.problems("ErrorResponse", served.endpoint.post(route).json())
    assert not openapi.problems("ListModelsResponse", served.http.get("/v1/models").json())
