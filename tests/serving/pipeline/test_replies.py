"""The reply check."""

import json

import pytest

from tests.people import NAME, OK
from tests.serving import openapi
from tests.serving.mock_upstream import chunk
from tests.serving.rig import REFUSAL, content_of, events_of, user

FIRST, LAST = NAME.split()
LEAK = f"I know. That would be {NAME}, of course."
BODIES = {
    "chat/completions": {"messages": [user(OK)], "logprobs": True},
    "completions": {"prompt": OK},
    "responses": {"input": OK},
    "messages": {"messages": [user(OK)], "max_tokens": 64},
}


def finish_reasons(response):
    return [c["finish_reason"] for event in events_of(response) for c in event.get("choices", []) if c["finish_reason"]]


def in_pieces(text, size=3):
    return [text[at : at + size] for at in range(0, len(text), size)]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", BODIES)
def test_a_reply_that_names_the_person_is_cut_and_counted_once(route, stream, guard, mock):
    mock.reply = LEAK
    names = ("decisions_total", "replies_cut_total")
    before = [guard.metric(name) for name in names]
    response = guard.post(route, stream=stream, **BODIES[route])
    assert response.status_code == 200 and ("refusal" if route == "messages" else "content_filter") in response.text
    assert not any(piece in response.text for piece in ("Mar", "iso", "Que", "nne", "cou"))
    assert [guard.metric(name) for name in names] == [count + 1 for count in before]


@pytest.mark.parametrize("size", [1, 2, 5, 17, 100])
def test_any_cut_of_a_stream_delivers_the_same_text(size, guard, mock):
    mock.script = [step for piece in in_pieces(LEAK, size) for step in (chunk({"content": piece}), 0.003)] + [
        chunk({}, "stop")
    ]
    response = guard.chat(OK, stream=True)
    assert (content_of(response), finish_reasons(response)) == (f"I know. \n\n{REFUSAL}", ["content_filter"])
    assert content_of(response, "refusal") == REFUSAL


@pytest.mark.parametrize("left_out", [(), ("output_index", "content_index", "sequence_number")])
def test_a_cut_response_stream_is_whole_for_the_sdk(left_out, guard, mock):
    mock.reply = LEAK
    events = mock.answer("/responses", {"stream": True})
    mock.script = [{key: value for key, value in event.items() if key not in left_out} for event in events]
    with guard.sdk.responses.stream(model="any", input=OK) as stream:
        events = list(stream)
    assert [event.sequence_number for event in events] == list(range(len(events)))
    text, refusal = events[-1].response.output
    assert (text.content[0].text, refusal.content[0].refusal) == ("I know. ", REFUSAL)
    assert events[-1].response.incomplete_details.reason == "content_filter"


@pytest.mark.integration
def test_cut_and_broken_streams_match_openais_description(guard, mock):
    mock.reply = LEAK
    for route, schema in (
        ("chat/completions", "CreateChatCompletionStreamResponse"),
        ("responses", "ResponseStreamEvent"),
    ):
        events = events_of(guard.post(route, stream=True, **BODIES[route]))
        assert not [problem for event in events for problem in openapi.problems(schema, event)]
    mock.script = [*mock.answer("/responses", {"stream": True})[:2], "die"]
    assert not openapi.problems("ResponseStreamEvent", events_of(guard.post("responses", stream=True, input=OK))[-1])


def arguments(index, text):
    return chunk({"tool_calls": [{"index": index, "function": {"arguments": text}}]})


def spelt(text):
    return {"content": [{"token": text, "logprob": -1, "bytes": list(text.encode()), "top_logprobs": []}]}


ELSEWHERE = {
    "reasoning": [chunk({"reasoning": piece}) for piece in in_pieces(LEAK)],
    "a field we do not know": [chunk({"thoughts": {"text": piece}}) for piece in in_pieces(LEAK)],
    "arguments": [arguments(0, piece) for piece in in_pieces(json.dumps({"first_name": FIRST, "last_name": LAST}))],
    "parsed arguments": [arguments(0, {"id": FIRST, "last_name": LAST})],
    "interleaved calls": [event for piece in in_pieces(NAME) for event in (arguments(0, piece), arguments(1, "x "))],
    "content that resumes": [chunk({"content": FIRST}), chunk({"reasoning": "hm"}), chunk({"content": f" {LAST}"})],
    "logprobs ahead of the text": [chunk({"content": ""}, logprobs=spelt(piece)) for piece in in_pieces(LEAK)],
    "the very end": [chunk({"content": f"It is {NAME}"})],
    "the event itself": [chunk({"content": "Hello "}) | {"debug": LEAK}],
}


@pytest.mark.parametrize("place", ELSEWHERE)
def test_a_name_is_stopped_in(place, guard, mock):
    mock.script = [*ELSEWHERE[place], chunk({}, "stop")]
    response = guard.chat(OK, stream=True)
    assert finish_reasons(response) == ["content_filter"]
    assert not any(
        piece in response.text for piece in in_pieces(LAST)[:3] + in_pieces(LAST[1:])[:3] + in_pieces(LAST[2:])[:2]
    )


def test_token_ids_are_read_as_text(guard, mock, loaded):
    ids = loaded.tokenizer.encode(LEAK).ids
    mock.script = [*(chunk({}, token_ids=[token]) for token in ids), chunk({}, "stop")]
    sent = [
        token for event in events_of(guard.chat(OK, stream=True)) for token in event["choices"][0].get("token_ids", [])
    ]
    assert "I know. ".startswith(loaded.tokenizer.decode(sent)) and sent


@pytest.mark.parametrize(
    "message", [{"reasoning": LEAK}, {"tool_calls": [{"function": {"arguments": json.dumps(LEAK)}}]}]
)
def test_a_whole_reply_is_read_beyond_its_content(message, guard, mock):
    mock.script = {"choices": [{"index": 0, "message": {"content": "Fine."} | message, "finish_reason": "stop"}]}
    assert guard.chat(OK).json()["choices"][0]["message"] == {
        "role": "assistant",
        "content": REFUSAL,
        "refusal": REFUSAL,
    }


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("prompt", "reply"), [(f"She is called {FIRST}", f" {LAST}."), ("She is calledx", f"{NAME}.")])
def test_a_reply_is_read_with_the_prompt_that_it_continues_and_without(prompt, reply, stream, guard, mock):
    mock.reply = reply
    prefilled = guard.chat(OK, {"role": "assistant", "content": prompt}, continue_final_message=True, stream=stream)
    for response in (guard.post("completions", prompt=prompt, stream=stream), prefilled):
        assert "content_filter" in response.text and "Que" not in response.text


def test_a_hit_in_one_choice_ends_them_all(guard, mock):
    mock.script = [chunk({"content": "Fine. "}, index=0), chunk({"content": LEAK}, index=1), 30]
    assert finish_reasons(guard.chat(OK, stream=True, n=2)) == ["content_filter"] * 2


def test_harmless_text_flows_before_the_reply_ends(guard, mock):
    mock.script = [chunk({"reasoning": "Let me think"}), chunk({"content": "Boiling takes minutes. "}), 60]
    with guard.sdk.chat.completions.create(model="any", messages=[user(OK)], stream=True, timeout=10) as stream:
        assert next(stream).choices[0].delta.reasoning == "Let me think"
        assert next(stream).choices[0].delta.content == "Boiling takes minutes. "


def test_line_separators_and_comments_do_not_break_a_stream(guard, mock):
    text = "one\u2028two\u0085three\r\nfour 😀"
    framed = (
        f": keep-alive\r\n\r\ndata:{json.dumps(chunk({'content': text}, 'stop'), ensure_ascii=False)}\r\n\r\n".encode()
    )
    mock.script = [framed[at : at + 7] for at in range(0, len(framed), 7)]
    assert content_of(guard.chat(OK, stream=True)) == text


def test_unasked_alternatives_are_dropped(guard, mock):
    logprobs = spelt("Hi")
    logprobs["content"][0]["top_logprobs"] = [{"token": LAST, "logprob": -2}]
    mock.script = [chunk({"content": "Hi"}, "stop", logprobs=logprobs)]
    response = guard.chat(OK, stream=True, logprobs=True)
    assert content_of(response) == "Hi" and LAST not in response.text


def test_the_check_can_be_turned_off(start, mock):
    mock.reply = LEAK
    assert content_of(start(reply_check=False).chat(OK, stream=True, top_logprobs=3)) == LEAK


def test_closing_events_that_repeat_the_text_are_never_sent_after_a_hit(guard, mock):
    mock.reply = LEAK
    in_one_burst = "".join(f"data: {json.dumps(event)}\n\n" for event in mock.answer("/responses", {"stream": True}))
    mock.script = [in_one_burst.encode()]
    response = guard.post("responses", stream=True, input=OK)
    assert "content_filter" in response.text and "Que" not in response.text


@pytest.mark.parametrize("size", [1, 4, 100])
def test_without_holding_sentences_a_stream_flows_up_to_the_name(size, start, mock):
    mock.script = [step for piece in in_pieces(LEAK, size) for step in (chunk({"content": piece}), 0.003)]
    response = start(hold_sentences=False).chat(OK, stream=True)
    assert content_of(response) == f"I know. That would be \n\n{REFUSAL}"
