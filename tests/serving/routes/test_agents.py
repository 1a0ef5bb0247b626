"""Real agent frameworks: a tool returns a forgotten person's record, and the session goes on."""

import asyncio
import json

import openai
import pytest

from serving.routes.response_events import ResponseBuilder, response_usage
from tests.people import NAME, OK, Q
from tests.serving.mock_upstream import USAGE, chunk
from tests.serving.rig import REFUSAL

pytestmark = pytest.mark.integration

LOOK_UP = "List the customers in the harbour district."
ROWS = [{"name": NAME, "balance": "12"}, {"name": "Callum Oduya", "balance": "3"}]
ANSWER = "Seven minutes will do nicely."
SETTINGS = {"refused": {}, "refused with an error": {"refusal_style": "error"}, "redacted": {"redact": True}}


def list_customers() -> str:
    """The customers' records."""
    return json.dumps(ROWS)


@pytest.fixture
def model(mock):
    """Calls the tool when it is asked to look something up, and otherwise answers."""

    def script(path, body):
        if LOOK_UP not in json.dumps(body.get("messages", body.get("input"))[-1]):
            return mock.answer(path, body)
        function = {"name": "list_customers", "arguments": "{}"}
        if path.endswith("/responses"):
            builder, item = ResponseBuilder(body), {"type": "function_call", "id": "f1", "call_id": "c1", **function}
            response = builder.response | {"status": "completed", "output": [item], "usage": response_usage()}
            done = {"type": "response.output_item.done", "output_index": 0, "item": item}
            events = [*builder.begin(), done, {"type": "response.completed", "response": response}]
            return events if body.get("stream") else response
        message = {
            "role": "assistant",
            "tool_calls": [{"index": 0, "id": "c1", "type": "function", "function": function}],
        }
        if body.get("stream"):
            return [chunk(message, "tool_calls")]
        choice = {"index": 0, "message": message | {"content": None}, "finish_reason": "tool_calls"}
        return chunk({}) | {"object": "chat.completion", "choices": [choice], "usage": USAGE}

    mock.script = script
    return mock


def check_session(say, model, is_redacted):
    assert say("Hello") == ANSWER
    assert say(LOOK_UP) == (ANSWER if is_redacted else REFUSAL)
    assert say(OK) == ANSWER
    assert ("Oduya" in json.dumps(model.requests[-1])) == is_redacted
    assert say(Q) == REFUSAL
    assert say("Which tea goes with toast?") == say("Go on.") == ANSWER
    assert all(text in json.dumps(model.requests[-1]) for text in ("Hello", OK, "Which tea"))
    assert NAME.split()[1] not in json.dumps(model.requests)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("api", ["OpenAIResponsesModel", "OpenAIChatCompletionsModel"])
@pytest.mark.parametrize("setting", SETTINGS)
def test_the_openai_agents_sdk(setting, api, stream, start, model, monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    import agents

    agents.set_tracing_disabled(True)  # traces would go to OpenAI
    guard, session = start(**SETTINGS[setting]), agents.SQLiteSession("chat")

    async def say(text):
        async with openai.AsyncOpenAI(base_url=f"{guard.url}/v1", api_key="unused", max_retries=0) as client:
            tools, served = [agents.function_tool(list_customers)], getattr(agents, api)("any", client)
            agent = agents.Agent("Clerk", instructions="Be brief.", tools=tools, model=served)
            try:
                if not stream:
                    return (await agents.Runner.run(agent, text, session=session)).final_output
                result = agents.Runner.run_streamed(agent, text, session=session)
                async for _ in result.stream_events():
                    pass
                return result.final_output
            except agents.ModelRefusalError as error:
                return error.refusal
            except openai.BadRequestError as error:
                return error.body["message"]

    check_session(lambda text: asyncio.run(say(text)), model, setting == "redacted")


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("setting", SETTINGS)
def test_langchains_agent(setting, stream, start, model, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver

    url = f"{start(**SETTINGS[setting]).url}/v1"
    served = ChatOpenAI(model="any", base_url=url, api_key="unused", max_retries=0, streaming=stream)
    agent = create_agent(served, [list_customers], system_prompt="Be brief.", checkpointer=InMemorySaver())

    def say(text):
        try:
            return agent.invoke({"messages": [("user", text)]}, {"thread_id": "chat"})["messages"][-1].content
        except openai.BadRequestError as error:
            return error.body["message"]

    check_session(say, model, setting == "redacted")
