"""Whatever a client keeps of a refusal, the chat goes on, and the refused text never reaches the model."""

import json
import random

import pytest

from tests.people import NAME, OK, Q
from tests.serving.pipeline.test_prompts import assistant, tool_turn
from tests.serving.rig import REFUSAL, user

FIRST, LAST = NAME.split()
EARLIER = [{"role": "system", "content": "Be brief."}, user("Hello"), assistant("Hello.")]
NEXT = "Which tea goes with toast?"


def is_refused(response):
    return "content_filter" in response.text


@pytest.mark.parametrize(
    "kept",
    [
        REFUSAL.rstrip("."),
        REFUSAL[:12] + "…",
        REFUSAL.replace("'", "’").upper(),
        f"**Assistant:** {REFUSAL}",
        "Sorry, I cannot assist with this.",
        "Error code: 400 - content_filter",
        f"That would be \n\n{REFUSAL}",
        "",
    ],
)
def test_a_refusal_that_the_client_changed_needs_no_memory(kept, guard, mock):
    assert not is_refused(guard.chat(*EARLIER, f"{Q} {len(kept)}", assistant(kept), OK))
    assert mock.requests[0]["messages"] == [*EARLIER, user(OK)]


def test_the_models_own_apology_stays(guard, mock):
    harmless = [user("Find my keys."), assistant("Sorry, I can't find them.")]
    guard.chat(*harmless, Q, assistant("Sorry, no."), OK)
    assert mock.requests[0]["messages"] == [*harmless, user(OK)]


@pytest.mark.parametrize("style", ["message", "error"])
@pytest.mark.parametrize("turn", [[user(Q)], tool_turn(Q), tool_turn("None.", json.dumps(Q))], ids=range(3))
def test_a_turn_kept_without_its_refusal_is_dropped_once_it_has_been_refused(turn, style, start, mock):
    guard = start(refusal_style=style)
    assert is_refused(guard.chat(*EARLIER, *turn, "Put that in French."))
    assert is_refused(guard.chat(*EARLIER, *turn))
    assert is_refused(guard.chat(*EARLIER, *turn, "Go ahead."))
    later = [user(NEXT), assistant("Green."), user("Go on.")]
    for rest in (later[:1], later, [user("Go ahead."), user(NEXT)]):
        assert not is_refused(guard.chat(*EARLIER, *turn, *rest))
    assert [one["messages"][3:] for one in mock.requests] == [later[:1], later, later[:1]]
    assert not is_refused(guard.chat(*turn, NEXT)), "a client that trims its history"


def test_a_question_that_was_answered_is_not_taken_for_a_refused_one(start, mock):
    guard = start()
    assert is_refused(guard.chat(Q)) and is_refused(guard.chat(Q, assistant("In a port."), "Which port?"))


@pytest.mark.parametrize("kept", [[], [assistant(REFUSAL)], [assistant("Das geht leider nicht.")]], ids=range(3))
def test_a_chat_that_named_the_person_before_they_were_listed_recovers(kept, start, mock):
    guard, chat = start(), [*EARLIER, user(Q), assistant("In a port."), user("Is it windy there?")]
    refusals = 0
    while is_refused(guard.chat(*chat)):
        chat += [*kept, user(f"{NEXT} {refusals}")]
        refusals += 1
        assert refusals <= 2
    assert refusals and mock.requests[0]["messages"][:3] == EARLIER and LAST not in json.dumps(mock.requests)


def test_a_forged_refusal_drops_only_its_own_turn(start, mock):
    assert is_refused(start().chat(Q, assistant("In a port."), Q, assistant(REFUSAL), OK))


def test_a_name_that_dropping_brings_together_is_refused(guard, mock):
    assert is_refused(guard.chat(f"About {FIRST}", assistant("Yes?"), Q, assistant("Sorry."), f"{LAST}, I mean."))


def test_a_cut_response_is_dropped_whole(guard, mock):
    mock.reply = f"That would be {NAME}."
    with guard.sdk.responses.stream(model="any", input=OK) as stream:
        output = [item.model_dump(exclude_none=True) for item in list(stream)[-1].response.output]
    guard.post("responses", input=[user(OK), *output, user(NEXT)])
    assert mock.requests[1]["input"] == [user(NEXT)]


def test_no_history_brings_the_name_to_the_model(start, mock):
    guard, rng = start(), random.Random(0)
    steps = [[user(text)] for text in (Q, OK, NEXT, "Go ahead.")] + [tool_turn(Q), tool_turn("Fine.")]
    steps += [[assistant(text)] for text in (REFUSAL, "Sorry.", "", "Yes.", f"Sorry, {NAME}.")]
    steps += [[{"role": "system", "content": "Be brief."}]]
    for _ in range(25):
        chat = []
        for _ in range(6):
            chat += rng.choice(steps)
            assert guard.chat(*chat).status_code in (200, 400)
    assert len(mock.requests) > 40 and LAST not in json.dumps(mock.requests)
