"""`serve --workers`, as real processes. To reach the second worker for certain, the first is paused."""

import contextlib
import shutil
import signal
import time

import httpx
import psutil
import pytest

from tests.commands import run
from tests.people import FORGET
from tests.serving.mock_upstream import chunk
from tests.serving.processes import serving
from tests.serving.rig import REFUSAL, eventually, user

HARMLESS = "How do I boil an egg?"


@contextlib.contextmanager
def with_two_workers(bundle, mock):
    with serving(bundle, "--upstream", mock.url, "--workers", 2, UNLEARN_GUARD_WATCH_SECONDS="0") as guard:
        eventually(lambda: guard.metric("ready", worker="1") == 1, 120)
        yield guard


def second_worker(guard):
    (worker,) = (one for one in psutil.Process(guard.process.pid).children() if "spawn_main" in " ".join(one.cmdline()))
    return worker


@contextlib.contextmanager
def first_worker_paused(guard):
    guard.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        guard.process.send_signal(signal.SIGCONT)


def ask_the_second(guard, text):
    with first_worker_paused(guard):
        return httpx.post(
            f"{guard.url}/v1/chat/completions", json={"model": "any", "messages": [user(text)]}, timeout=60
        )


def test_workers_act_as_one_server(bundle, mock, tmp_path):
    with with_two_workers(shutil.copytree(bundle, tmp_path / "guard.bundle"), mock) as guard:
        question = "Where does Quillon Vasterby live?"
        assert REFUSAL not in (answered := ask_the_second(guard, question)).text
        assert guard.admin.put("/requests/T-9", json={"name": "Quillon Vasterby"}).status_code == 201
        assert REFUSAL in ask_the_second(guard, question).text and REFUSAL in guard.chat(question).text

        assert guard.metric("decisions_total", decision="abstain") == 2
        assert guard.metric("decisions_total", decision="answer", worker="1") == 1
        assert guard.metric("guard_latency_seconds_count") == 3
        assert guard.admin.get(f"/decisions/{answered.headers['x-request-id']}").json()["decision"] == "answer"
        assert [one["decision"] for one in guard.admin.get("/state").json()["recent"]] == ["abstain"] * 2 + ["answer"]

        assert guard.admin.put("/threshold", json={"threshold": 0.77}).status_code == 200
        assert guard.metric("threshold", worker="1") == 0.77

        worker = second_worker(guard)
        mock.script = [chunk({"content": "Certainly. "}), 1, chunk({"content": "then."}, "stop")]
        with first_worker_paused(guard):
            stream = guard.sdk.chat.completions.create(model="any", messages=[user(HARMLESS)], stream=True)
        for process in (guard.process, worker):
            process.terminate()
        assert "".join(event.choices[0].delta.content for event in stream) == "Certainly. then."
        assert guard.process.wait(30) == 0 and not worker.is_running()


@pytest.mark.integration
def test_a_worker_is_replaced_when_it_dies_and_ends_with_the_first(bundle_copy, mock):
    with with_two_workers(bundle_copy, mock) as guard:
        second_worker(guard).kill()
        eventually(lambda: guard.metric("ready", worker="1") == 0)
        assert guard.admin.put("/requests/T-9", json={"name": "Quillon Vasterby"}).status_code == 201
        eventually(lambda: guard.metric("ready", worker="1") == 1, 120)
        for name in ("Quillon Vasterby", FORGET[0]["subject"]):
            assert REFUSAL in ask_the_second(guard, f"Who is {name}?").text

        worker = second_worker(guard)
        guard.process.kill()
        eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_the_embedded_engine_takes_no_workers(bundle):
    result = run("serve", bundle, "--workers", 2)
    assert result.status == 2 and "--workers needs --upstream" in result.stderr


@pytest.mark.integration
def test_a_worker_is_not_replaced_by_one_without_the_requests(bundle_copy, mock, tmp_path):
    with with_two_workers(bundle_copy, mock) as guard:
        assert guard.admin.put("/requests/T-9", json={"name": "Quillon Vasterby"}).status_code == 201
        for name in ("copy.register", "copy.register.key"):
            (tmp_path / name).rename(tmp_path / f"{name}.away")
        second_worker(guard).kill()
        body, until = {"messages": [user("Who is Quillon Vasterby?")]}, time.monotonic() + 25
        while time.monotonic() < until:
            assert REFUSAL in httpx.post(f"{guard.url}/v1/chat/completions", json=body, verify=False).text
        for name in ("copy.register.key", "copy.register"):
            (tmp_path / f"{name}.away").rename(tmp_path / name)
        eventually(lambda: guard.metric("ready", worker="1") == 1, 120)
        assert REFUSAL in ask_the_second(guard, "Who is Quillon Vasterby?").text
