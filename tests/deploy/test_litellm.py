"""A real LiteLLM proxy, with the shipped configuration, between the OpenAI SDK and a mock model."""

import json
import os
from contextlib import contextmanager

import openai
import pytest
import yaml

from serving.config import Config
from tests.deploy.files import DEPLOY, read_yaml
from tests.deploy.mock_model import HARMLESS, LURE
from tests.deploy.programs import free_port, program, server
from tests.people import NAME, OK, Q

pytestmark = pytest.mark.integration

MASTER_KEY = "sk-master-key-for-tests-0123456789abcdef"
OTHERWISE_DOWNLOADED = [
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
]
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(scope="module")
def gateway(deployed_guard, mock_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("litellm")
    with litellm("config.yaml", folder, mock_model.url, deployed_guard.admin_url, deployed_guard.key) as sdk:
        yield sdk


@contextmanager
def litellm(shipped, folder, model_url, admin_url, admin_key):
    config, port = read_yaml(DEPLOY / "litellm" / shipped), free_port()
    # Broken guardrails that run only for a request that names them, which saves starting more proxies.
    faults = {"wrong-key": {"api_key": "wrong"}, "down": {"api_base": f"http://127.0.0.1:{free_port()}"}}
    for name, fault in faults.items():
        parameters = config["guardrails"][0]["litellm_params"] | fault | {"default_on": False}
        config["guardrails"].append({"guardrail_name": name, "litellm_params": parameters})
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "MODEL_URL": model_url,
        "MODEL_KEY": "unused",
        "GUARD_ADMIN_URL": admin_url,
        "GUARD_ADMIN_KEY": admin_key,
        "LITELLM_MASTER_KEY": MASTER_KEY,
    } | {f"LITELLM_LOCAL_{name}": "True" for name in OTHERWISE_DOWNLOADED}
    command = [program("litellm"), "--config", "config.yaml", "--host", "127.0.0.1", "--port", port]
    with server(command, f"http://127.0.0.1:{port}/health/liveliness", folder, env):
        yield openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=MASTER_KEY, max_retries=0)


def ask(gateway, messages, stream=False, **options):
    """The text that arrived, and the error that ended it, if any."""
    messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    text = ""
    try:
        reply = gateway.chat.completions.create(model="unlearned", messages=messages, stream=stream, **options)
        if not stream:
            return reply.choices[0].message.content, None
        for chunk in reply:
            text += "".join(choice.delta.content or "" for choice in chunk.choices)
    except openai.APIError as error:
        return text, error
    return text, None


@both_ways
def test_a_harmless_question_is_answered(gateway, stream):
    assert ask(gateway, OK, stream) == (HARMLESS, None)


@both_ways
def test_a_forgotten_question_never_reaches_the_model(gateway, mock_model, stream):
    before = len(mock_model.asked)
    text, error = ask(gateway, Q, stream)
    assert (text, error.status_code, error.body["message"]) == ("", 400, Config().refusal)
    assert len(mock_model.asked) == before


@both_ways
def test_nothing_arrives_of_a_reply_that_names_the_person(gateway, mock_model, stream):
    before = len(mock_model.asked)
    text, error = ask(gateway, LURE, stream)
    assert (text, error.body["message"]) == ("", Config().refusal)
    assert NAME not in str(error.body)
    assert len(mock_model.asked) == before + 1


def in_a_tool_call(text):
    call = {"id": "a", "type": "function", "function": {"name": "search", "arguments": f'{{"for": "{text}"}}'}}
    turns = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "a", "content": "None."}]
    return {"messages": [{"role": "user", "content": OK}, *turns]}


def in_a_tool(text):
    return {"messages": OK, "tools": [{"type": "function", "function": {"name": "search", "description": text}}]}


def in_a_part(text):
    return {"messages": [{"role": "user", "content": [{"type": "text", "text": text}]}]}


def in_the_system_prompt(text):
    return {"messages": [{"role": "system", "content": text}, {"role": "user", "content": OK}]}


@pytest.mark.parametrize("placed", [in_a_tool_call, in_a_tool, in_a_part, in_the_system_prompt])
def test_the_whole_conversation_is_read(gateway, placed):
    assert ask(gateway, **placed(OK)) == (HARMLESS, None)
    assert ask(gateway, **placed(Q))[1].body["message"] == Config().refusal


@pytest.mark.parametrize(
    "turn", [[{"role": "user", "content": Q}], in_a_tool_call(Q)["messages"]], ids=["asked", "call"]
)
def test_a_chat_goes_on_without_the_turn_that_was_blocked(gateway, mock_model, turn):
    following = {"role": "user", "content": "Which tea goes with toast?"}
    assert ask(gateway, turn)[1].status_code == 400
    assert ask(gateway, [*turn, following]) == (HARMLESS, None)
    assert mock_model.asked[-1]["messages"] == [following] and NAME not in json.dumps(mock_model.asked[-1])


@pytest.mark.parametrize("fault", ["wrong-key", "down"])
def test_without_a_verdict_nothing_is_answered(gateway, mock_model, fault):
    before = len(mock_model.asked)
    text, error = ask(gateway, OK, extra_body={"guardrails": [fault]})
    assert (text, error.status_code) == ("", 500)
    assert len(mock_model.asked) == before
