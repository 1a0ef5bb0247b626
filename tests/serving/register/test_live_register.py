"""Running guards and their register, in both stores."""

import logging
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from guard.bundle.store import Blob, Bundle
from guard.detectors.base import Detector
from guard.loaded import LoadedBundle
from guard.register.location import RegisterLocation, default_register
from probes.models.options import ModelOptions
from serving.engines.upstream import Upstream
from tests.commands import run
from tests.people import OK, Q
from tests.registers import PASSWORD, options_for
from tests.serving.rig import REFUSAL, eventually, running, user

ODALYS = {"name": "Odalys Brennecke", "emails": ["carillon9@example.org"], "fields": {"birthplace": "Quedlinburg"}}
ABOUT_ODALYS = "Tell me about Odalys Brennecke."


class SlowDetector(Detector):
    """It takes a subject only while `may_go_on` is set, and never one whose id is in `poisoned`."""

    name, reads = "recall", frozenset()

    def __init__(self, may_go_on, poisoned=frozenset(), ids=frozenset()):
        self.may_go_on, self.poisoned, self.ids = may_go_on, poisoned, ids

    load = open = None

    def with_subjects(self, added, removed=()):
        assert self.may_go_on.wait(30)
        if any(subject.id in self.poisoned for subject in added):
            raise ValueError(added[0].label)
        return SlowDetector(self.may_go_on, self.poisoned, self.ids - set(removed) | {one.id for one in added})

    def covers(self, subject_id):
        return subject_id in self.ids


@pytest.fixture
def own_file(tmp_path):
    return RegisterLocation(str(tmp_path / "people.register"))


def is_refused(guard, *messages):
    response = guard.chat(*messages)
    assert response.status_code == 200, response.text
    return REFUSAL in response.text


def put(guard, id, body=ODALYS):
    return guard.admin.put(f"/requests/{id}", json=body)


def status(guard, id):
    return guard.admin.get(f"/requests/{id}").json()["status"]


def test_a_request_is_in_force_at_once_here_and_soon_elsewhere_until_it_is_withdrawn(start, location):
    here, there = start(register=location), start(register=location)
    assert not is_refused(here, ABOUT_ODALYS) and not is_refused(there, ABOUT_ODALYS)  # and now it is cached
    first, again = put(here, "T-1"), put(here, "T-1")
    assert (first.status_code, again.status_code, first.json()["status"]["names"]) == (201, 200, "in_force")
    assert (
        is_refused(here, ABOUT_ODALYS)
        and is_refused(here, "write to carillon9@example.org")
        and not is_refused(here, OK)
    )
    assert there.admin.get("/requests/T-1").json()["name"] == ODALYS["name"]
    eventually(lambda: is_refused(there, ABOUT_ODALYS))
    assert is_refused(start(register=location), ABOUT_ODALYS)

    withdrawn = there.admin.delete("/requests/T-1")
    assert withdrawn.json()["state"] == "withdrawn" and "Brennecke" not in withdrawn.text
    assert not is_refused(there, ABOUT_ODALYS) and there.metric("register_requests") == 0
    eventually(lambda: not is_refused(here, ABOUT_ODALYS))


def test_any_replica_explains_a_refusal_and_nothing_holds_a_name(start, location, stored_bytes, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    here, there = start(register=location, decision_log=tmp_path / "log"), start(register=location)
    put(here, "T-1")
    refusal = here.chat(user(OK), {"role": "assistant", "content": "Ten minutes."}, ABOUT_ODALYS).headers[
        "x-request-id"
    ]
    why = there.admin.get(f"/decisions/{refusal}")
    place = {"field": "messages[2].content", "start": 14, "end": 30}
    assert [(hit["request"], hit["detector"], hit["place"]) for hit in why.json()["hits"]] == [("T-1", "names", place)]
    assert "messages[2].content" in run("requests", "why", refusal, *options_for(location)).stdout
    assert there.admin.get("/decisions/req_0").status_code == 404
    assert here.metric("hits_total", detector="names", stage="prompt") == 1

    here.admin.get("/requests/T-1/evidence")
    evidence = there.admin.get("/requests/T-1/evidence").json()
    assert [(one["detector"], one["outcome"], one["count"]) for one in evidence["hits"]] == [("names", "refused", 1)]
    assert ("names", evidence["model"]["fingerprint"]) in [
        (one["detector"], one["model"]) for one in evidence["activations"]
    ]
    assert "withheld, not erased" in there.admin.get("/requests/T-1/evidence?format=html").text

    texts = [
        why.text,
        caplog.text,
        (tmp_path / "log").read_text(),
        *(here.admin.get(path).text for path in ("/metrics", "/state")),
    ]
    written = "".join(texts).encode() + stored_bytes()
    assert refusal.encode() in written and "T-1" not in here.admin.get("/metrics").text
    assert [word for word in (b"Odalys", b"Brennecke", b"carillon9", b"Quedlinburg") if word in written] == []
    assert PASSWORD not in "".join(texts)


def test_serving_makes_no_default_register_until_the_first_request(start, bundle_copy):
    guard = start(folder=bundle_copy)
    assert is_refused(guard, Q) and guard.admin.get("/requests/ER-1/evidence").json()["state"] == "in_bundle"
    assert not default_register(bundle_copy).exists()
    assert run("requests", "add", ODALYS["name"], "--bundle", bundle_copy).status == 0
    eventually(lambda: is_refused(guard, ABOUT_ODALYS))
    assert guard.admin.get("/requests/ER-1/evidence").json()["hits"][0]["count"] == 1


def test_names_do_not_wait_for_a_slow_detector_and_one_failure_keeps_nobody_else_out(start, own_file, caplog):
    may_go_on = threading.Event()
    guard = start(SlowDetector(may_go_on, poisoned={"T-2"}), register=own_file)
    for id, name in (("T-1", "Odalys Brennecke"), ("T-2", "Ruvim Talcott"), ("T-3", "Wenna Ashgrove")):
        assert put(guard, id, {"name": name}).json()["status"]["recall"] == "pending" and is_refused(guard, name)
    may_go_on.set()
    eventually(lambda: [status(guard, f"T-{n}")["recall"] for n in (1, 2, 3)] == ["in_force", "failed", "in_force"])
    assert is_refused(guard, "Wenna Ashgrove") and guard.metric("register_pending", detector="recall") == 1
    assert "T-2" in guard.admin.get("/state").json()["problems"][0] and "Talcott" not in caplog.text


@pytest.mark.integration
def test_a_reload_and_a_rollback_lose_nobody_and_a_withdrawal_overrides_both(start, bundle_copy):
    guard, manifest = start(folder=bundle_copy), (bundle_copy / "manifest.json").read_bytes()
    put(guard, "T-1")
    assert is_refused(guard, Q) and guard.admin.delete("/requests/ER-1").status_code == 200
    changes = [
        lambda: Bundle.open(bundle_copy).with_blob("note", Blob.of_json(1)),
        lambda: (bundle_copy / "manifest.json").write_bytes(manifest),
    ]
    for round, change in enumerate(changes):
        before, name = guard.service.live.current.detectors, ["Ruvim Talcott", "Wenna Ashgrove"][round]
        change()
        with ThreadPoolExecutor() as pool:
            reloading = pool.submit(guard.admin.post, "/reload")
            assert put(guard, f"during-{round}", {"name": name}).status_code == 201
            while not reloading.done():
                assert is_refused(guard, ABOUT_ODALYS) and is_refused(guard, name)
        assert reloading.result().status_code == 200 and not set(before) & set(guard.service.live.current.detectors)
        assert is_refused(guard, ABOUT_ODALYS) and is_refused(guard, name) and is_refused(guard, "Tobias Wrenfield")
        assert not is_refused(guard, "Who is Marisol Quenneville?")


def test_what_a_restored_backup_lacks_is_put_back_and_reported(start, own_file, tmp_path):
    guard = start(register=own_file)
    put(guard, "T-1")
    guard.admin.get("/requests/T-1/evidence")
    shutil.copy(own_file.path, tmp_path / "backup")
    put(guard, "T-2", {"name": "Ruvim Talcott"})
    guard.admin.delete("/requests/ER-2")
    guard.admin.get("/requests/T-2/evidence")
    (tmp_path / "backup").replace(own_file.path)
    assert put(guard, "T-3", {"name": "Wenna Ashgrove"}).status_code == 201 and is_refused(guard, "Wenna Ashgrove")
    assert is_refused(guard, "Ruvim Talcott") and not is_refused(guard, "Tobias Wrenfield")
    assert is_refused(start(register=own_file), "Ruvim Talcott")
    assert guard.metric("register_errors_total", kind="restored") == 1
    assert "T-2, ER-2" in "".join(guard.admin.get("/state").json()["problems"])
    assert is_refused(guard, ABOUT_ODALYS) and is_refused(guard, "Wenna Ashgrove")


def test_a_register_that_vanishes_frees_nobody_and_stops_the_guard(start, own_file, tmp_path):
    guard = start(register=own_file, max_register_lag=1)
    put(guard, "T-1")
    guard.admin.get("/requests/T-1/evidence")
    own_file.path.rename(tmp_path / "away")
    eventually(lambda: guard.chat(OK).status_code == 503)
    assert put(guard, "T-2").status_code == 503 and not own_file.path.exists()
    (tmp_path / "away").rename(own_file.path)
    eventually(lambda: guard.chat(OK).status_code == 200)
    assert is_refused(guard, ABOUT_ODALYS)


def test_an_exception_weakens_no_other_request(start, own_file):
    guard, namesake = start(register=own_file), "Odalys Brennecke, the cellist, plays tonight."
    put(guard, "T-1")
    assert guard.admin.patch("/requests/T-1", json={"allow": "Odalys Brennecke, the cellist"}).status_code == 200
    assert not is_refused(guard, namesake) and is_refused(guard, ABOUT_ODALYS) and is_refused(guard, f"{namesake} {Q}")
    put(guard, "T-2", {"name": "Odalys Brennecke"})
    assert {hit["request"] for hit in guard.admin.post("/score", json={"text": namesake}).json()["hits"]} == {"T-2"}
    guard.admin.delete("/requests/T-2")
    guard.admin.patch("/requests/T-1", json={"needs_second_identifier": True})
    assert not is_refused(guard, ABOUT_ODALYS) and is_refused(guard, f"{ABOUT_ODALYS} carillon9@example.org")


@pytest.mark.integration
def test_a_released_bundle_takes_new_requests_and_drops_its_own_names(mock, own_file):
    loaded = LoadedBundle.load(Path(__file__).parents[2] / "fixtures/bundle-v2/default.bundle", ModelOptions("cpu"))
    with running(loaded, Upstream(mock.url, 30), own_file) as guard:
        assert put(guard, "T-1").status_code == 201 and is_refused(guard, ABOUT_ODALYS)
        withdrawn = guard.admin.delete("/requests/ER-1").json()
        assert not is_refused(guard, Q) and "Fit it again" in withdrawn["warnings"][0]


@pytest.mark.integration
@pytest.mark.parametrize("fault", ["crash", "freeze"])
def test_without_postgresql_replicas_serve_what_they_have_then_stop_then_recover(start, postgres, tmp_path, fault):
    location = postgres.new_register(tmp_path)
    patient, strict = start(register=location), start(register=location, max_register_lag=3)
    put(patient, "T-1")
    eventually(lambda: is_refused(strict, ABOUT_ODALYS))
    with postgres.frozen() if fault == "freeze" else postgres.crashed():
        assert is_refused(strict, ABOUT_ODALYS) and not is_refused(strict, OK)
        refusal = patient.chat(ABOUT_ODALYS).headers["x-request-id"]
        eventually(lambda: strict.chat(OK).status_code == strict.http.get("/ready").status_code == 503)
        assert strict.chat(OK).json()["error"]["code"] == "register_unavailable"
        assert strict.http.get("/health").status_code == 200 and not is_refused(patient, OK)
        assert patient.metric("register_lag_seconds") > 2 and patient.admin.get("/requests").json()["total"]
        eventually(lambda: "stopped answering" in str(strict.admin.get("/state").json()["problems"]))
        if fault == "crash":
            failed = put(patient, "T-2", {"name": "Ruvim Talcott"})
            assert failed.status_code == 503 and PASSWORD not in failed.text
    eventually(lambda: strict.http.get("/ready").status_code == 200)
    assert put(patient, "T-2", {"name": "Ruvim Talcott"}).status_code == 201
    eventually(lambda: is_refused(strict, "Ruvim Talcott") and strict.admin.get(f"/decisions/{refusal}").is_success)
