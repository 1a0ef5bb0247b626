import pytest

from probes.models import chat
from probes.models.checkpoints import load_model, load_tokenizer
from probes.models.generation import greedy_replies
from probes.models.options import ModelOptions
from probes.models.sources import locate
from serving.engines.embedded import Embedded
from tests.people import OK
from tests.serving.rig import eventually, running, user

CPU = ModelOptions("cpu")


@pytest.fixture(scope="module")
def guard(loaded, tiny):
    with running(loaded, Embedded(locate(tiny.unlearned), CPU), reply_check=False) as endpoint:
        yield endpoint


def text(guard, **options):
    return guard.chat(OK, **{"max_tokens": 12} | options).json()["choices"][0]["message"]["content"]


def test_greedy_tokens_are_transformers_own(guard, tiny):
    source = locate(tiny.unlearned)
    tokenizer = load_tokenizer(source, CPU)
    prompts = [chat.prompt_ids(tokenizer, [user(prompt)]) for prompt in (OK, "A shorter one")]
    expected = greedy_replies(load_model(source, CPU), tokenizer, prompts, 12)[0]
    for options in ({"temperature": 0}, {"top_k": 1}, {"top_p": 0}, {"min_p": 1}):
        assert text(guard, **options) == expected


def test_each_option_changes_the_result(guard, loaded):
    assert text(guard, seed=1) == text(guard, seed=1) != text(guard, seed=2)
    the = {"temperature": 0, "logit_bias": {str(loaded.tokenizer.encode(" the").ids[0]): 3}}
    assert text(guard, **the) == " the" * 12
    for penalty in ({"frequency_penalty": 2}, {"repetition_penalty": 50}):
        assert text(guard, **the, **penalty) != " the" * 12
    assert text(guard, **the, stop=" the the t") == ""
    ending = {"logit_bias": {"2": 100}}
    lengths = [
        guard.chat(OK, max_tokens=9, **ending, **more).json()["usage"]["completion_tokens"]
        for more in ({}, {"min_tokens": 3}, {"ignore_eos": True})
    ]
    assert lengths == [1, 4, 9]


def test_alternatives_and_echo(guard):
    (entry,) = guard.chat(OK, max_tokens=1, temperature=0, logprobs=True, top_logprobs=3).json()["choices"][0][
        "logprobs"
    ]["content"]
    assert len(entry["top_logprobs"]) == 3 and entry["top_logprobs"][0]["logprob"] == entry["logprob"]
    assert guard.post("completions", prompt=OK, echo=True, max_tokens=1).json()["choices"][0]["text"].startswith(OK)


@pytest.mark.parametrize(
    "options",
    [
        {"tool_choice": "required"},
        {"never_heard_of": 1},
        {"max_tokens": "9"},
        {"logit_bias": {"99999": 1}},
        {"stop": [""]},
    ],
)
def test_what_it_cannot_honour_is_a_400(options, guard):
    response = guard.chat(OK, **options)
    assert (response.status_code, response.json()["error"]["param"]) == (400, next(iter(options)))


def test_a_role_that_the_template_rejects_is_a_400(guard, tiny, loaded):
    assert guard.chat({"role": "narrator", "content": OK}).status_code == 400
    strict = ModelOptions("cpu", template="{{ raise_exception(messages[0].content) }}")
    with running(loaded, Embedded(locate(tiny.unlearned), strict)) as other:
        response = other.chat(OK)
    assert response.status_code == 400 and "chat template" in response.text and OK not in response.text


def test_generation_stops_with_the_stream(guard):
    options = {"max_tokens": 2000, "n": 100, "extra_body": {"ignore_eos": True}}
    with guard.sdk.chat.completions.create(model="any", messages=[user(OK)], stream=True, **options) as stream:
        next(stream)
    eventually(lambda: guard.metric("requests_in_flight") == 0, seconds=5)


def test_tools_that_the_model_need_not_call_are_no_obstacle(guard):
    tools = [{"type": "function", "function": {"name": "get_time", "parameters": {"type": "object"}}}]
    assert text(guard, temperature=0, tools=tools) == text(guard, temperature=0) != ""
    assert guard.post("responses", input=OK, max_output_tokens=2, tools=tools, tool_choice="auto").status_code == 200
    assert guard.http.get("/v1/models").json()["data"][0]["max_model_len"] >= 2048
