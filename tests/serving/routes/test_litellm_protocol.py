"""LiteLLM's guardrail protocol, without LiteLLM. tests/deploy runs the real one."""

import pytest

from serving.admin.litellm import PATH
from tests.people import NAME, OK, Q
from tests.serving.pipeline.test_prompts import assistant
from tests.serving.rig import REFUSAL, user

FIRST, LAST = NAME.split()


def asked(guard, input_type, **body):
    return guard.admin.post(PATH, json={"input_type": input_type, "litellm_version": "1.108.22"} | body).json()


@pytest.mark.parametrize("is_remembered", [True, False], ids=["one replica", "a new one each time"])
def test_a_growing_reply_is_released_up_to_the_name_and_then_blocked(is_remembered, guard):
    text, released = f"I know. That would be {NAME}", 0
    before = guard.metric("decisions_total", route="litellm")
    for end in range(1, len(text) + 1):
        reply = asked(guard, "response", texts=[text[:end]], litellm_call_id="same" if is_remembered else str(end))
        if reply["action"] == "BLOCKED":
            break
        released = max(released, end - reply.get("stream_holdback_chars", [0])[0])
    assert (text[:released], reply["action"]) == ("I know. ", "BLOCKED")
    assert guard.metric("decisions_total", route="litellm") - before == (2 if is_remembered else end)


def test_replies_under_one_id_do_not_mix(guard):
    for texts, action in (([f"It is {FIRST}"], "NONE"), ([NAME + " it is"], "BLOCKED"), (["Fine. ", NAME], "BLOCKED")):
        assert asked(guard, "response", texts=texts, litellm_call_id="shared")["action"] == action
    assert asked(guard, "response", texts=["Fine. ", "Good. "], litellm_call_id="shared")["action"] == "NONE"


CHAT = {"structured_messages": [user(Q), assistant(REFUSAL), user(OK)], "texts": [Q, REFUSAL, OK]}


def test_a_refused_turn_is_taken_out_of_the_messages_and_the_texts(guard):
    assert asked(guard, "request", **CHAT) == {
        "action": "GUARDRAIL_INTERVENED",
        "structured_messages": [user(OK)],
        "texts": ["[removed]", "[removed]", OK],
    }


@pytest.mark.parametrize(
    "change",
    [
        {"litellm_version": "1.80.0"},
        {"litellm_version": None},
        {"texts": [Q, REFUSAL, OK, NAME]},
        {"tool_calls": [{"function": {"arguments": NAME}}]},
        {"tools": [{"function": {"description": NAME}}]},
    ],
)
def test_what_a_rewrite_might_not_remove_is_blocked(change, guard):
    assert asked(guard, "request", **CHAT | change)["action"] == "BLOCKED"
