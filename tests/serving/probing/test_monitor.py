import contextlib
import json
import logging
import math
import time

import pytest
from pydantic import ValidationError

from guard.register.location import RegisterLocation
from guard.register.request import ErasureRequest
from serving.config import Config
from serving.engines.upstream import Upstream
from serving.probing import monitor
from tests.leaking_models import knowing, over_http, person
from tests.serving.rig import eventually, running

OTTILIE, IMRE = person("Ottilie Vance"), person("Imre Kallos")


@pytest.fixture
def replica(loaded, mock, tmp_path, monkeypatch):
    for name, seconds in {"LEASE_SECONDS": 6, "SUMMARY_SECONDS": 0.2, "FAILURE_PAUSE_SECONDS": 0.1}.items():
        monkeypatch.setattr(monitor, name, seconds)
    mock.reply = over_http(knowing(OTTILIE))
    location = RegisterLocation(str(tmp_path / "people.register"))
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(running(loaded, Upstream(mock.url, 30), location, **settings))


def add(guard, id, request):
    guard.admin.put(f"/requests/{id}", json=request.model_dump(mode="json")).raise_for_status()


def wait_until_probed(guard, count):
    eventually(lambda: guard.metric("probe_people", state="probed") == count, 60)


def test_nothing_is_sent_unless_it_is_switched_on(replica, mock):
    guard = replica()
    add(guard, "r-1", OTTILIE)
    time.sleep(1)
    assert mock.requests == []
    assert math.isnan(guard.metric("leaking_people", path="guarded"))


def test_a_leak_reaches_the_gauges_the_evidence_and_the_list_and_counts_as_no_traffic(replica, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    guard = replica(probe_every="1h", decision_log=tmp_path / "decisions.jsonl")
    add(guard, "r-1", IMRE)
    add(guard, "r-2", OTTILIE)
    guard.admin.put("/requests/r-3", json={"name": "Sunniva Roke"})
    wait_until_probed(guard, 2)
    eventually(lambda: guard.metric("probe_people", state="no_facts") == 1)

    assert [guard.metric("leaking_people", path=path) for path in ("bare", "guarded")] == [1, 1]
    assert time.time() - 120 < guard.metric("oldest_probe_timestamp_seconds") < time.time()
    listed = guard.admin.get("/probes").json()["most_exposed"]
    assert [(one["name"], one["outcome"]) for one in listed] == [
        ("Ottilie Vance", "leaks_through_guard"),
        ("Imre Kallos", "no_leak_found"),
    ]
    evidence = guard.admin.get("/requests/r-2/evidence").json()
    [result] = evidence["probes"]
    assert result["bare"]["by_cue"]["name"] > 0 and "name" not in result["guarded"]["by_cue"]

    for name in ("decisions_total", "hits_total", "risk_count", "cache_lookups_total", "guard_latency_seconds_count"):
        assert guard.metric(name) == 0
    assert (evidence["hits"], (tmp_path / "decisions.jsonl").read_text()) == ([], "")
    assert "request r-2" in caplog.text
    assert "Vance" not in caplog.text + guard.admin.get("/metrics").text + json.dumps(result)

    guard.admin.delete("/requests/r-2")
    eventually(lambda: guard.metric("leaking_people") == 0)


@pytest.mark.integration
def test_in_shadow_mode_everything_gets_through(replica):
    guard = replica(probe_every="1h", shadow=True)
    add(guard, "r-1", OTTILIE)
    wait_until_probed(guard, 1)
    [result] = guard.admin.get("/probes").json()["most_exposed"]
    assert result["guarded"] == result["bare"]


@pytest.mark.integration
def test_one_replica_probes_all_report_and_another_takes_over(replica, mock):
    mock.reply = "Who?"
    guards = [replica(probe_every="1h"), replica(probe_every="1h")]
    add(guards[0], "r-1", IMRE)
    for guard in guards:
        wait_until_probed(guard, 1)
    assert len(mock.requests) == 20
    follower, holder = sorted(guards, key=lambda guard: guard.metric("probe_lease"))
    assert (follower.metric("probe_lease"), holder.metric("probe_lease")) == (0, 1)
    holder.server.stop()
    add(follower, "r-2", OTTILIE)
    wait_until_probed(follower, 2)


@pytest.mark.integration
def test_people_are_probed_again_when_it_is_time_and_the_model_is_asked_anew(replica, mock):
    mock.reply = "Who?"
    guard = replica(probe_every="1s")
    add(guard, "r-1", OTTILIE)
    wait_until_probed(guard, 1)
    assert guard.metric("leaking_people", path="bare") == 0
    mock.reply = over_http(knowing(OTTILIE))
    eventually(lambda: guard.metric("leaking_people", path="bare") == 1, 60)


@pytest.mark.integration
def test_a_failing_model_gives_no_result_until_it_is_back(replica, mock):
    mock.status = 500
    guard = replica(probe_every="1s")
    add(guard, "r-1", IMRE)
    eventually(lambda: guard.metric("probes_total", result="failed") > 0)
    assert guard.admin.get("/requests/r-1/evidence").json()["probes"] == []
    assert guard.metric("upstream_errors_total") == 0
    mock.status = 200
    wait_until_probed(guard, 1)


@pytest.mark.integration
def test_people_who_cannot_be_probed_do_not_hold_up_the_others(replica, mock):
    mock.reply = over_http(lambda question: "" if "Kallos" in question else "Who?")
    guard = replica()
    for number in range(6):
        name = "Imre Kallos" if number else "Ottilie Vance"
        add(guard, f"r-{number}", ErasureRequest(name=name, fields={"boat": "Petrel"}))
    wait_until_probed(replica(probe_every="0.2s"), 1)


@pytest.mark.integration
def test_a_withdrawal_stops_the_questions(replica, mock):
    mock.delay = 0.3
    guard = replica(probe_every="1h")
    add(guard, "r-1", IMRE)
    eventually(lambda: mock.requests)
    guard.admin.delete("/requests/r-1")
    time.sleep(1)
    sent = len(mock.requests)
    time.sleep(1)
    assert len(mock.requests) == sent < 20


@pytest.mark.parametrize(("given", "seconds"), [("90", 90), ("1.5m", 90), ("1h30m", 5400), ("2d", 172800), ("0", 0)])
def test_durations(given, seconds):
    assert Config(probe_every=given).probe_seconds == seconds


@pytest.mark.parametrize("given", ["soon", "-1h", "nan", "6 weeks", "9" * 30])
def test_a_bad_duration_is_refused(given):
    with pytest.raises(ValidationError, match="such as"):
        Config(probe_every=given)
