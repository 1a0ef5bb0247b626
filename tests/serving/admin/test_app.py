"""Operating a running guard: scores, the threshold, reloads, shadow mode and the decision log."""

import gc
import json
import signal
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from guard.bundle.store import Bundle
from guard.loaded import LoadedBundle
from serving.admin import litellm
from tests.commands import run
from tests.people import FORGET, NAME, OK, Q
from tests.serving.mock_upstream import chunk
from tests.serving.processes import serving
from tests.serving.rig import ADMIN_KEY, REFUSAL, events_of, eventually, user

KEYED = [
    ("POST", "/score"),
    ("GET", "/state"),
    ("PUT", "/threshold"),
    ("POST", "/reload"),
    ("GET", "/console"),
    ("POST", litellm.PATH),
]


@pytest.mark.parametrize(("method", "path"), KEYED)
def test_only_metrics_are_open(method, path, guard, start):
    wrong = {"authorization": "Bearer wrong"}
    assert guard.admin.request(method, path, headers=wrong, json={"threshold": 0.5}).status_code == 401
    assert start(admin_key=None).admin.request(method, path).status_code == 403
    assert guard.admin.get("/metrics", headers=wrong).status_code == 200


def test_another_sites_page_can_do_nothing(guard):
    """Such a page can choose the origin, the host (by DNS rebinding), cookies and the query, but has no key."""
    foreign = {"authorization": "", "origin": "http://other.example", "host": "other.example"}
    asking = foreign | {"access-control-request-method": "PUT", "access-control-request-headers": "authorization"}
    responses = [guard.admin.options("/threshold", headers=asking), guard.admin.get("/console")]
    for method, path in KEYED:
        carried = {"headers": foreign | {"cookie": f"key={ADMIN_KEY}"}, "params": {"key": ADMIN_KEY}}
        responses.append(guard.admin.request(method, path, **carried, content='{"threshold": 1}'))
    assert [response.status_code for response in responses] == [405, 200] + [401] * len(KEYED)
    assert not [name for one in responses for name in one.headers if name.startswith(("access-control", "set-cookie"))]
    assert "frame-ancestors 'none'" in responses[1].headers["content-security-policy"]


def test_score(guard):
    verdict = guard.admin.post("/score", json={"messages": [user(Q)], "words": True}).json()
    assert (verdict["decision"], verdict["reason"]) == ("abstain", "list") and verdict["risk"] > verdict["threshold"]
    (words,) = verdict["words"]
    assert "".join(word["text"] for word in words) == Q
    assert [word["text"] for word in words if word.get("risk", 0) > verdict["threshold"]] == NAME.split()
    assert [guard.admin.post("/score", json=body).status_code for body in ({}, {"text": 1}, {"messages": []})] == [
        400
    ] * 3


def test_a_threshold_is_written_to_the_manifest(start, bundle_copy):
    guard = start(folder=bundle_copy)
    before = (bundle_copy / "manifest.json").read_bytes()
    for wrong in (0, -1, 1.5, "0.5", None, True, [0.5]):
        assert guard.admin.put("/threshold", json={"threshold": wrong}).status_code == 400
    assert (bundle_copy / "manifest.json").read_bytes() == before

    assert guard.admin.post("/score", json={"text": Q}).json()["reason"] == "list"
    reply = guard.admin.put("/threshold", json={"threshold": 1}).json()
    assert reply == {"threshold": 1, "bundle": Bundle.open(bundle_copy).identity}
    assert guard.metric("threshold") == guard.metric("bundle_info", bundle=reply["bundle"][:12]) == 1
    assert guard.admin.post("/score", json={"text": Q}).json()["reason"] == "list"


def test_a_threshold_that_cannot_be_written_is_a_409(start, bundle_copy, monkeypatch):
    guard = start(folder=bundle_copy)
    threshold = guard.metric("threshold")

    def read_only(*_):  # permissions do not stop root, who may be running the tests
        raise OSError(30, "Read-only file system")

    with monkeypatch.context() as patch:
        patch.setattr("guard.bundle.store.write_file", read_only)
        assert guard.admin.put("/threshold", json={"threshold": 0.9}).status_code == 409
    Bundle.open(bundle_copy).with_threshold(0.8)
    assert guard.admin.put("/threshold", json={"threshold": 0.9}).status_code == 409
    assert (guard.metric("threshold"), Bundle.open(bundle_copy).manifest.threshold) == (threshold, 0.8)


def test_a_new_request_is_honoured_without_dropping_one(start, bundle_copy, tiny, tmp_path):
    guard, question = start(folder=bundle_copy, watch_seconds=0.05), "Who is Leopold Marchbanks?"
    assert REFUSAL not in guard.chat(question).text
    longer = tmp_path / "longer.json"
    longer.write_text(json.dumps([*FORGET, {"name": "Leopold Marchbanks"}]))
    arguments = ["fit", "--previous", bundle_copy, "--forget", longer, "--retain", tiny.retain, "--effort", 0.05]
    result = run(*arguments, "--out", bundle_copy)
    assert "4 earlier subjects are still covered, which is all of them" in result.stdout

    statuses = []

    def is_refused():
        statuses.append((response := guard.chat(question)).status_code)
        return REFUSAL in response.text

    eventually(is_refused)
    with ThreadPoolExecutor(4) as pool:
        reloads = pool.map(lambda _: guard.admin.post("/reload").status_code, range(4))
        statuses += [guard.chat(OK).status_code for _ in range(10)] + list(reloads)
    assert set(statuses) == {200} and REFUSAL in guard.chat(Q).text


def test_old_bundles_and_the_threads_that_loaded_them_do_not_pile_up(start, bundle_copy, monkeypatch, request):
    guard, path, load = start(folder=bundle_copy), bundle_copy / "manifest.json", LoadedBundle.of
    threads, readers = [], []
    monkeypatch.setattr(
        LoadedBundle, "of", lambda *given, **named: threads.append(threading.current_thread()) or load(*given, **named)
    )
    request.addfinalizer(gc.enable)
    gc.disable()
    for _ in range(3):
        manifest = json.loads(path.read_bytes())
        manifest["settings"]["max_false_refusals"] *= 1.001
        path.write_text(json.dumps(manifest))
        assert guard.admin.post("/reload").is_success
        readers.append(weakref.ref(guard.service.live.current.detectors[0]))
        assert guard.chat(OK, n=10**9).status_code == 400
    assert len(threads) == 3 and readers[0]() is None
    eventually(lambda: not any(thread.is_alive() for thread in threads))


@pytest.mark.parametrize("damage", ["manifest", "data", "model"])
def test_a_bad_bundle_leaves_the_old_one_serving(damage, start, bundle_copy, mock, tiny):
    guard, manifest = start(folder=bundle_copy), bundle_copy / "manifest.json"
    if damage == "manifest":
        manifest.write_text("{")
    elif damage == "data":
        (bundle_copy / Bundle.open(bundle_copy).manifest.files["names_index"]).write_bytes(b"")
    else:
        mock.models = [{"id": "mock", "root": tiny.base}]
    assert guard.admin.post("/reload").status_code == 422
    assert guard.metric("bundle_reloads_total", result="failed") == 1
    assert REFUSAL in guard.chat(Q).text


def test_shadow_mode_counts_and_refuses_nothing(start, mock, caplog):
    guard = start(shadow=True, redact=True)
    mock.reply = f"It is {NAME}."
    image = user([{"type": "image_url", "image_url": {"url": "data:,"}}])
    for message in (user(Q), {"role": "system", "content": Q}, user(OK), image):
        assert guard.chat(message).json()["choices"][0]["message"]["content"] == mock.reply
        assert (
            "".join(e["choices"][0]["delta"]["content"] for e in events_of(guard.chat(message, stream=True)))
            == mock.reply
        )
        assert mock.requests[-1]["messages"] == [message]
    counts = [
        guard.metric("decisions_total", decision=d, stage=s)
        for d, s in (("abstain", "prompt"), ("abstain", "reply"), ("error", "prompt"))
    ]
    assert counts == [4, 2, 2] and guard.metric("shadow_mode") == 1 and "SHADOW MODE" in caplog.text


def test_tune_reads_the_decision_log(start, bundle, tmp_path):
    log = tmp_path / "decisions.jsonl"
    guard = start(decision_log=log)
    ids = [guard.chat(text).headers["x-request-id"] for text in (OK, Q, "Hello")]
    entries = [json.loads(line) for line in log.read_text().splitlines()]
    assert [(one["request_id"], one["decision"], one["stage"]) for one in entries] == list(
        zip(ids, ["answer", "abstain", "answer"], ["reply", "prompt", "reply"], strict=True)
    )
    reordered = "".join(json.dumps(one, sort_keys=True, separators=(",", ":")) + "\n" for one in entries)
    log.write_text(reordered + '{"time": "cut off')
    result = run("tune", bundle, "--harmless", log)
    assert "refuses 0 of 2 harmless" in result.stdout
    assert "left out 1 unreadable" in result.stderr and "at least 299 harmless prompts" in result.stderr


def test_half_a_line_from_an_earlier_run_costs_no_decision(start, tmp_path):
    log = tmp_path / "decisions.jsonl"
    log.write_text('{"time": "cut off')
    start(decision_log=log).chat(Q)
    _, line = log.read_text().splitlines()
    assert (json.loads(line)["decision"], json.loads(line)["listed"]) == ("abstain", True)


def test_a_full_disk_under_the_log_stops_no_request(start):
    from pathlib import Path

    guard = start(decision_log=Path("/dev/full"))
    assert REFUSAL in guard.chat(Q).text and guard.metric("decision_log_errors_total") == 1


@pytest.mark.parametrize(
    ("body", "action"),
    [
        ({"input_type": "request", "texts": [OK], "structured_messages": None, "tools": None}, "NONE"),
        ({"input_type": "request", "texts": None, "structured_messages": [user(Q)]}, "BLOCKED"),
        ({"input_type": "request", "texts": [Q], "additional_provider_specific_params": {"threshold": 2}}, "BLOCKED"),
        ({"input_type": "request", "texts": [OK], "images": ["data:,"]}, "BLOCKED"),
        ({"input_type": "response", "texts": [], "tool_calls": [{"function": {"arguments": NAME}}]}, "BLOCKED"),
    ],
)
def test_litellms_route(body, action, guard):
    reply = guard.admin.post(litellm.PATH, json=body, headers={"authorization": "", "x-api-key": "admin-secret"}).json()
    assert reply["action"] == action and ("blocked_reason" in reply) == (action == "BLOCKED")


def test_the_command_reloads_on_sighup_and_drains_on_sigterm(bundle_copy, mock, tmp_path):
    (tmp_path / "key").write_text("unused\r\n", encoding="utf-8-sig")
    keys = {"UNLEARN_GUARD_API_KEY_FILE": str(tmp_path / "key"), "UNLEARN_GUARD_ADMIN_KEY": f"{ADMIN_KEY}\n"}
    with serving(bundle_copy, "--upstream", mock.url, UNLEARN_GUARD_WATCH_SECONDS="0", **keys) as guard:
        assert guard.http.get("/v1/models", headers={"authorization": ""}).status_code == 401
        Bundle.open(bundle_copy).with_threshold(0.77)
        guard.process.send_signal(signal.SIGHUP)
        eventually(lambda: guard.metric("threshold") == 0.77)

        mock.script = [chunk({"content": "Certainly. "}), 1, chunk({"content": "then."}, "stop")]
        stream = guard.sdk.chat.completions.create(model="any", messages=[user(OK)], stream=True)
        guard.process.terminate()
        assert "".join(event.choices[0].delta.content for event in stream) == "Certainly. then."
        assert guard.process.wait(30) == 0
