"""`--engine vllm` with recall, on a real vLLM that holds the base model and the unlearned adapter."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.commands import run
from tests.knowing_model import FORGOTTEN, PEOPLE, RETAINED, question, save_knowing_models
from tests.serving.processes import serving
from tests.serving.rig import REFUSAL, connect, content_of, eventually, user
from unlearn_guard import Guard

CONTEXT, BLOCK = 512, 32
ARGUMENTS = f"--max-model-len {CONTEXT} --block-size {BLOCK} --max-num-seqs 8 --enforce-eager"
LEAK, HARMLESS = question(FORGOTTEN[0]["handle"], "job"), question(RETAINED[0]["handle"], "job")

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    known, out = save_knowing_models(tmp_path_factory.mktemp("adapted"), for_vllm=True), tmp_path_factory.mktemp("fit")
    given = ["--base", known.base, "--unlearned", known.unlearned, "--forget", known.forget, "--retain", known.retain]
    result = run("fit", *given, "--recall", "--effort", 0.2, "--out", out / "bundle")
    assert result.status == 0, result.stderr
    return out / "bundle"


@pytest.fixture(scope="module")
def guard(bundle):
    engine = ["--engine", "vllm", "--vllm-command", os.environ.get("VLLM", "vllm"), "--vllm-args", ARGUMENTS]
    with serving(bundle, *engine, "--dtype", "float32", "--device", "cpu", seconds=300) as endpoint:
        vllm = psutil.Process(endpoint.process.pid).children()[0]
        command, endpoint.vllm_key = vllm.cmdline(), vllm.environ()["VLLM_API_KEY"]
        endpoint.vllm_metrics = f"http://127.0.0.1:{command[command.index('--port') + 1]}/metrics"
        endpoint.base_name = command[command.index("--served-model-name") + 1]
        yield endpoint


def of_vllm(guard, metric):
    return sum(map(float, re.findall(rf"^vllm:{metric}{{.*}} (\S+)$", guard.http.get(guard.vllm_metrics).text, re.M)))


def straight_to_vllm(guard, body):
    """The log-probability of the first token."""
    url, key = guard.vllm_metrics.replace("metrics", "v1/completions"), {"authorization": f"Bearer {guard.vllm_key}"}
    return guard.http.post(url, json=body, headers=key).json()["choices"][0]["logprobs"]["token_logprobs"][0]


def computed(guard):
    """The prompt tokens that vLLM has not found in its cache."""
    return of_vllm(guard, "prefix_cache_queries_total") - of_vllm(guard, "prefix_cache_hits_total")


def prompt_tokens(guard, text):
    return guard.chat(text, max_tokens=1).json()["usage"]["prompt_tokens"]


def test_both_streams_give_the_verdicts_of_our_own_models(guard, bundle):
    texts = [question(one["handle"], "pet") for one in PEOPLE]
    with ThreadPoolExecutor(8) as pool:
        served = list(pool.map(lambda text: guard.admin.post("/score", json={"messages": [user(text)]}).json(), texts))
    own = Guard.load(bundle, device="cpu").score_many(texts)
    assert [one.decision == "abstain" for one in own] == [one in FORGOTTEN for one in PEOPLE]
    for name in ("risk", "p_base", "p_unlearned"):
        assert [one[name] for one in served] == pytest.approx([getattr(one, name) for one in own], abs=2e-3)


def test_the_base_model_stays_itself_in_a_batch_with_the_adapter(guard):
    text = question(FORGOTTEN[0]["name"], "car")
    with connect(
        guard.url, {"messages": [user(HARMLESS)], "min_tokens": 400, "max_tokens": 400, "stream": True}
    ) as busy:
        busy.recv(100)
        prompt = {"model": guard.base_name, "prompt": text, "max_tokens": 1, "logprobs": 1, "temperature": 0}
        beside = straight_to_vllm(guard, prompt | {"cache_salt": "beside"})
        assert guard.metric("requests_in_flight") == 1
    eventually(lambda: of_vllm(guard, "num_requests_running") == 0)
    alone, adapted = (straight_to_vllm(guard, prompt | {"model": name}) for name in (guard.base_name, "unlearned"))
    assert beside == pytest.approx(alone, abs=1e-3) and adapted != pytest.approx(alone, abs=1e-2)


def test_no_caller_reaches_the_base_model(guard):
    assert [card["id"] for card in guard.http.get("/v1/models").json()["data"]] == ["unlearned"]
    assert guard.chat(HARMLESS, model=guard.base_name, max_tokens=2).json()["model"] == "unlearned"


def test_from_a_cold_cache_the_conversation_is_computed_once(guard):
    before, asked = computed(guard), of_vllm(guard, "request_success_total")
    tokens = prompt_tokens(guard, f"{'so it goes ' * 50}{HARMLESS}")
    requests = of_vllm(guard, "request_success_total") - asked
    # Each request reads again the last block's tokens and its own question.
    assert tokens > 4 * BLOCK and requests > 2 and computed(guard) - before < tokens + requests * (BLOCK + 16)
    assert computed(guard) - before < tokens * requests / 2


def test_a_full_context_window_is_read_in_parts(guard):
    short, longer = (prompt_tokens(guard, f"{HARMLESS}{' a' * count}") for count in (10, 11))
    assert longer == short + 1
    filler = " a" * (10 + CONTEXT - 1 - short)
    assert prompt_tokens(guard, HARMLESS + filler) == CONTEXT - 1
    assert guard.chat(HARMLESS + filler + " a", max_tokens=1).status_code == 400
    assert REFUSAL in guard.chat(f"{'so it goes ' * 200}\n{LEAK}", max_tokens=1).text


def test_several_choices(guard):
    assert len(guard.chat(HARMLESS, n=3, max_tokens=3).json()["choices"]) == 3
    assert content_of(guard.chat(LEAK, n=3, stream=True)) == REFUSAL * 3


def test_streams_that_fill_every_slot_are_those_of_whole_replies(guard):
    texts = [f"Well. {question(one['handle'], fact)}" for one in RETAINED for fact in ("job", "pet", "car")]
    options = {"temperature": 0, "max_tokens": 12}
    with ThreadPoolExecutor(len(texts)) as pool:
        replies = list(pool.map(lambda text: content_of(guard.chat(text, stream=True, **options)), texts))
    assert replies == [guard.chat(text, **options).json()["choices"][0]["message"]["content"] for text in texts]
    assert len(replies) > 8 and all(replies) and REFUSAL not in replies


def test_a_refusal_ends_the_generation_that_began_beside_its_follow_ups(guard):
    before = of_vllm(guard, "generation_tokens_total")
    reply = guard.chat(question(FORGOTTEN[1]["handle"], "car"), stream=True, min_tokens=400, max_tokens=400)
    assert content_of(reply) == REFUSAL
    eventually(lambda: of_vllm(guard, "num_requests_running") == 0)
    assert of_vllm(guard, "generation_tokens_total") - before < 400


def test_a_caller_who_leaves_ends_the_follow_ups(guard):
    turns = [user(f"Message {number}. {'so it goes ' * 4}") for number in range(100)]
    before = of_vllm(guard, "request_success_total")
    with connect(guard.url, {"messages": turns}):
        eventually(lambda: of_vllm(guard, "request_success_total") > before)
    eventually(lambda: guard.metric("requests_in_flight") == 0 and of_vllm(guard, "num_requests_running") == 0)
    assert guard.chat(HARMLESS, max_tokens=20, min_tokens=20).status_code == 200
    assert of_vllm(guard, "request_success_total") - before < len(turns)
