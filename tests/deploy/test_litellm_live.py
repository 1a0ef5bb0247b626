"""A real LiteLLM proxy with the configuration for live streams, and a guard that redacts."""

import json
from contextlib import closing

import httpx
import pytest

from serving.engines.upstream import Upstream
from tests.deploy.test_litellm import MASTER_KEY, ask, in_a_tool, litellm
from tests.people import NAME, OK, Q
from tests.serving.mock_upstream import MockUpstream, chunk
from tests.serving.pipeline.test_replies import LEAK, in_pieces
from tests.serving.rig import ADMIN_KEY, REFUSAL, running, user

pytestmark = pytest.mark.integration

FIRST, LAST = NAME.split()
BODIES = {
    "chat/completions": lambda chat: {"messages": chat},
    "responses": lambda chat: {"input": chat},
    "messages": lambda chat: {"messages": chat, "max_tokens": 64},
}


@pytest.fixture(scope="module")
def shared_model():
    with closing(MockUpstream()) as mock:
        yield mock


@pytest.fixture
def model(shared_model):
    shared_model.reset()
    return shared_model


@pytest.fixture(scope="module")
def gateway(loaded, shared_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("litellm")
    with (
        running(loaded, Upstream(shared_model.url, 30), redact=True) as guard,
        litellm("config-live.yaml", folder, shared_model.url, guard.admin_url, ADMIN_KEY) as sdk,
    ):
        yield sdk


def post(gateway, route, chat, **options):
    body = {"model": "unlearned", **BODIES[route](chat), **options}
    return httpx.post(f"{gateway.base_url}{route}", json=body, headers={"x-api-key": MASTER_KEY}, timeout=60)


def streamed(text, size, key="content"):
    return [chunk({key: piece}) for piece in in_pieces(text, size)]


def test_text_arrives_before_the_reply_ends(gateway, model):
    model.script = [*streamed("Boiling takes seven minutes. Then cool it. ", 4), 600]
    text = ""
    with gateway.chat.completions.create(model="unlearned", messages=[user(OK)], stream=True, timeout=30) as stream:
        while "seven minutes." not in text:
            text += next(stream).choices[0].delta.content or ""
    assert text.startswith("Boiling takes seven minutes.")


def test_what_was_held_arrives_in_the_end(gateway, model):
    model.reply = f"Ask the cook, {FIRST}"
    assert ask(gateway, OK, stream=True) == (model.reply, None)


@pytest.mark.parametrize("size", [1, 3, 9, 100])
@pytest.mark.parametrize("reply", [LEAK, f"I know. That would be {NAME}"], ids=["inside", "at the end"])
def test_no_letter_of_a_name_gets_out_of_a_chat_stream(reply, size, gateway, model):
    model.script = [*streamed(reply, size), chunk({}, "stop")]
    text, error = ask(gateway, OK, stream=True)
    assert "I know. ".startswith(text) and REFUSAL in error.message


def test_nor_out_of_its_reasoning(gateway, model):
    model.script = [*streamed(LEAK, 100, "reasoning_content"), chunk({"content": "Fine."}, "stop")]
    response = post(gateway, "chat/completions", [user(OK)], stream=True)
    assert "Fine." in response.text and LAST not in response.text


@pytest.mark.parametrize("route", ["responses", "messages"])
def test_the_other_routes_stop_before_the_name_is_whole(route, gateway, model):
    model.reply = LEAK
    response = post(gateway, route, [user(OK)], stream=True)
    events = [json.loads(line[6:]) for line in response.text.splitlines() if line.startswith("data: {")]
    deltas = [event["delta"] for event in events if "delta" in event]
    text = "".join(delta if isinstance(delta, str) else delta.get("text", "") for delta in deltas)
    assert text.startswith("I know") and NAME not in text + response.text and REFUSAL in response.text


def test_tools_are_refused_since_their_calls_would_pass_unchecked(gateway, model):
    _, error = ask(gateway, **in_a_tool("Finds."), stream=True)
    assert (error.status_code, model.requests) == (400, []) and "live streams" in error.message


@pytest.mark.parametrize("route", BODIES)
def test_a_rewritten_request_is_what_reaches_the_model(route, gateway, model):
    notes = f"Tea is grown on hills.\n\n{NAME} called."
    system = {"system": notes} if route == "messages" else {}
    chat = [{"role": "system", "content": notes}] * (not system)
    chat += [user(Q), {"role": "assistant", "content": REFUSAL}, user(OK)]
    assert "Seven minutes" in post(gateway, route, chat, **system).text
    sent = json.dumps(model.requests)
    assert LAST not in sent and REFUSAL not in sent and "Tea is grown" in sent and OK in sent
