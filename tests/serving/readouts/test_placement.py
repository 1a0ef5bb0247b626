import contextlib
import json
import math
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from guard.bundle.models import find_model
from guard.bundle.store import Bundle
from guard.cache import Caches
from guard.detectors.recall.readers import FollowUp, LocalStream
from guard.text.conversation import Turn
from probes.errors import UserError
from probes.models.options import ModelOptions
from serving.engines.embedded import Embedded
from tests.knowing_model import COLUMNS, FORGOTTEN, PEOPLE, RETAINED, UNLISTED, question
from tests.serving.processes import free_port
from tests.serving.readouts.conftest import HARMLESS, LEAK
from tests.serving.rig import REFUSAL, connect, eventually, running, user


def local(guard):
    return {name for name, stream in guard.service.live.current.streams.items() if isinstance(stream, LocalStream)}


def is_guarded(guard):
    return REFUSAL in guard.chat(LEAK).text and "Seven" in guard.chat(HARMLESS).text


def test_one_vllm_gives_both_streams_and_callers_get_only_the_unlearned_model(vllm, guarding):
    guard = guarding(vllm.url)
    vllm.requests.clear()
    assert REFUSAL in guard.chat(question(FORGOTTEN[0]["name"], "job")).text and not vllm.requests
    assert guard.chat(HARMLESS, model="original", cache_salt="tenant").status_code == 200
    assert {(body["model"], body["cache_salt"]) for body in vllm.requests} == {("tuned", "tenant")}
    assert REFUSAL in guard.chat(LEAK, model="original", n=2).text
    assert vllm.requests[-1]["model"] == "original" and "cache_salt" not in vllm.requests[-1]
    assert len(vllm.generated) == 1 and not local(guard)
    assert [card["id"] for card in guard.http.get("/v1/models").json()["data"]] == ["tuned"]


def test_the_base_stream_can_have_a_server_of_its_own(new_vllm, guarding):
    vllm, base = new_vllm(tuned="unlearned"), new_vllm(other="unlearned", original="base")
    guard = guarding(vllm.url, base_upstream=base.url)
    assert is_guarded(guard) and not local(guard) and not base.generated
    base.close()
    assert guard.chat(question(FORGOTTEN[1]["handle"], "car")).status_code == 503
    assert guard.chat(HARMLESS).status_code == guard.http.get("/ready").status_code == 200
    with pytest.raises(UserError, match="cannot serve as the base model"):
        guarding(vllm.url, base_upstream=vllm.url)


def test_what_no_vllm_has_is_read_from_our_own_copies(new_vllm, mock, guarding):
    vllm, both = new_vllm(tuned="unlearned"), {"base", "unlearned"}
    guards = [guarding(vllm.url), guarding(mock.url, "mock"), guarding(vllm.url, local_recall=True)]
    assert list(map(local, guards)) == [{"base"}, both, both] and all(map(is_guarded, guards))


def test_the_embedded_engine_shares_its_model(recalling):
    engine = Embedded(find_model(recalling.bundle, "unlearned"), ModelOptions("cpu"))
    with running(recalling.with_streams({}), engine) as guard, ThreadPoolExecutor(4) as pool:
        assert guard.service.live.current.streams["unlearned"].model is engine._model
        replies = pool.map(lambda one: guard.chat(question(one["handle"], "job"), temperature=0).text, PEOPLE)
        for one, reply in zip(PEOPLE, replies, strict=True):
            assert (REFUSAL if one in FORGOTTEN else one["job"]) in reply


def test_the_embedded_engine_goes_on_from_what_recall_has_read(recalling, request):
    passes, replies, prompt = [], [], f"{'and so on ' * 30}{HARMLESS}"
    embedding = recalling.streams["unlearned"].model.get_input_embeddings()
    request.addfinalizer(embedding.register_forward_hook(lambda _, ids, __: passes.append(ids[0].numel())).remove)
    for cache_windows, reads in ((100, 1), (0, 2)):
        engine = Embedded(find_model(recalling.bundle, "unlearned"), ModelOptions("cpu"))
        with running(recalling, engine, cache_windows=cache_windows) as guard:
            replies.append(guard.chat(prompt, temperature=0, max_tokens=3, logprobs=True).json())
        assert sum(count >= replies[0]["usage"]["prompt_tokens"] / 2 for count in passes) == reads
        passes.clear()
    shared, alone = ([token["logprob"] for token in one["choices"][0]["logprobs"]["content"]] for one in replies)
    assert shared and shared == pytest.approx(alone, abs=1e-4)


def test_on_our_own_copies_a_long_chat_holds_up_nobody_and_ends_with_its_caller(mock, guarding, recalling, request):
    guard, passes = guarding(mock.url, "mock"), []
    request.addfinalizer(recalling.streams["unlearned"].model.register_forward_hook(lambda *_: passes.append(1)).remove)
    with connect(guard.url, {"messages": [user(f"Message {number}.") for number in range(1000)]}):
        eventually(lambda: passes)
        assert is_guarded(guard) and guard.metric("requests_in_flight") == 1
    eventually(lambda: guard.metric("requests_in_flight") == 0)
    before = len(passes)
    time.sleep(0.5)
    assert len(passes) <= before + 2


@pytest.mark.parametrize(
    ("model", "spoil", "cause"),
    [
        ("original", lambda row: row, "as the base model does"),
        ("tuned", lambda row: {name: value - 1 for name, value in row.items()}, "differ by"),
        ("tuned", lambda row: None, "lack the likeliest"),
    ],
)
def test_other_readouts_stop_the_start(vllm, guarding, model, spoil, cause):
    vllm.spoil = spoil
    with pytest.raises(UserError, match=cause):
        guarding(vllm.url, model)


def test_a_missing_value_fails_closed(vllm, guarding):
    guard = guarding(vllm.url)
    for spoil in (lambda row: dict(list(row.items())[:5]), lambda row: dict.fromkeys(row, math.nan)):
        vllm.spoil = spoil
        assert guard.chat(HARMLESS).status_code == 503 and not vllm.generated


@pytest.mark.parametrize("is_announced", [True, False])
def test_changed_weights_fail_closed_until_they_are_back(vllm, guarding, recalling, monkeypatch, is_announced):
    guard = guarding(vllm.url)
    assert is_guarded(guard)
    monkeypatch.setattr("serving.readouts.vllm_stream.RECHECK_SECONDS", math.inf if is_announced else 0)
    for stream, status in (("base", 503), ("unlearned", 200)):
        vllm.weights["tuned"] = recalling.streams[stream]
        vllm.models[1] |= {"root": stream} if is_announced else {}
        eventually(lambda status=status: guard.http.get("/ready").status_code == status)
        assert guard.chat(HARMLESS).status_code == status  # though its verdict is cached
    assert len(vllm.generated) == 2


def test_the_start_waits_for_the_upstream(new_vllm, guarding):
    port = free_port()
    threading.Timer(0.3, lambda: new_vllm(port, tuned="unlearned", original="base")).start()
    guard = guarding(f"http://127.0.0.1:{port}/v1")
    assert is_guarded(guard) and not local(guard)


def test_requests_wait_for_their_readouts_side_by_side(vllm, guarding):
    guard, together = guarding(vllm.url), threading.Barrier(4, timeout=20)

    def meet(body):
        together.wait()
        vllm.before_readouts = lambda body: None

    vllm.before_readouts = meet
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda one: guard.chat(question(one["handle"], "pet")).status_code, RETAINED)) == {200}


def test_a_caller_who_leaves_or_time_running_out_ends_the_call(vllm, guarding):
    guard = guarding(vllm.url, upstream_timeout=2)
    vllm.requests.clear()
    vllm.delay = 30
    with connect(guard.url, {"messages": [user(HARMLESS)]}):
        eventually(lambda: vllm.requests)
    eventually(lambda: vllm.abandoned == 1)
    assert guard.chat(HARMLESS).status_code == 503
    eventually(lambda: vllm.abandoned == 2)
    assert len(vllm.requests) == 2


def test_follow_ups_fit_the_servers_context(vllm, guarding):
    vllm.models[1]["max_model_len"] = 128
    guard = guarding(vllm.url)
    assert REFUSAL in guard.chat(f"{'and so on ' * 40}{LEAK}").text
    assert 64 < max(len(prompt) for body in vllm.requests for prompt in body["prompt"]) < 128


def test_a_conversation_past_the_windows_is_the_callers_error(vllm, guarding):
    vllm.models[1]["max_model_len"] = 128
    guard = guarding(vllm.url)
    reply = guard.chat("and so on " * 2000)
    assert (reply.status_code, reply.json()["error"]["code"]) == (400, "context_length_exceeded")
    assert not vllm.generated and guard.metric("scorer_errors_total") == 0


def test_a_reload_and_a_new_request_use_the_same_servers(vllm, guarding, recalling, tmp_path):
    folder, person = shutil.copytree(recalling.bundle.folder, tmp_path / "bundle"), UNLISTED[0]
    guard, manifest = guarding(vllm.url, bundle=Bundle.open(folder)), json.loads((folder / "manifest.json").read_text())
    fields = {column: person[column] for column in COLUMNS}
    assert guard.admin.put("/requests/ER-7", json={"name": person["name"], "fields": fields}).status_code == 201
    for stream in ("base", "unlearned"):
        manifest["settings"][stream]["locations"] = ["/no/such/model"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert guard.admin.post("/reload").status_code == 200
    assert REFUSAL in guard.chat(question(person["handle"], "job")).text and is_guarded(guard) and not local(guard)


def test_an_answer_of_several_tokens_takes_one_call(vllm, guarding, recalling):
    interviewer, streams = recalling.recall.scorer.interviewer, guarding(vllm.url).service.live.current.streams
    (context,), answer = interviewer.renderer.contexts((Turn("user", LEAK),)), ()
    served, own = (one["base"].reader(Caches()) for one in (streams, recalling.streams))
    vllm.requests.clear()
    for depth in (3, 2, 1):
        (found,), (expected,) = (one.next_tokens([FollowUp(context, answer, depth)]) for one in (served, own))
        assert dict(found[:5]) == pytest.approx(dict(expected[:5]), abs=1e-3)
        answer += (found[0][0],)
    assert [body["max_tokens"] for body in vllm.requests] == [3]


def test_our_own_copy_stops_in_mid_pass_when_the_caller_leaves(mock, guarding):
    guard, has_begun, may_go_on, blocks = guarding(mock.url, "mock"), threading.Event(), threading.Event(), []

    def ran(*_):
        blocks.append(1)
        has_begun.set()
        may_go_on.wait(30)

    assert guard.chat(HARMLESS).status_code == 200
    with contextlib.ExitStack() as hooks:
        for block in guard.service.live.current.streams["unlearned"].model.model.layers:
            hooks.enter_context(block.register_forward_hook(ran))
        with connect(guard.url, {"messages": [user(f"Message {number}, so it goes.") for number in range(50)]}):
            assert has_begun.wait(30)
        eventually(lambda: guard.metric("disconnects_total") == 1)
        threads = guard.service.scorer._local
        assert len(threads._ending) == 1  # its slot is still taken
        may_go_on.set()
        eventually(lambda: not threads._ending)
    assert len(blocks) == 1 and is_guarded(guard)
