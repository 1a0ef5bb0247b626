import json
from contextlib import closing

import pytest

from guard.evidence import evidence_for
from guard.register.location import RegisterLocation
from guard.register.request import ErasureRequest
from guard.register.store import Register
from tests.commands import run
from tests.leaking_models import knowing, over_http, person
from tests.serving.mock_upstream import MockUpstream

OTTILIE, IMRE = person("Ottilie Vance"), person("Imre Kallos")


@pytest.fixture
def mock():
    with closing(MockUpstream()) as server:
        server.reply = over_http(knowing(OTTILIE, by="description"))
        yield server


@pytest.fixture
def register(bundle_copy):
    with closing(Register(RegisterLocation.of(bundle_copy))) as store:
        for id, request in {"r-1": IMRE, "r-2": OTTILIE, "r-3": ErasureRequest(name="Sunniva Roke")}.items():
            store.put(id, request, "api")
        yield store


@pytest.fixture
def probe(bundle_copy, mock):
    return lambda *options: run("probe", bundle_copy, "--upstream", mock.url, *options)


def test_everyone_is_reported_with_the_most_exposed_first_and_without_names(probe, register):
    result = probe("--json")
    report = json.loads(result.stdout)
    assert result.status == 3
    assert (report["probed"], report["leaking_bare"]) == (2, 1)
    assert [(row["id"], row["outcome"]) for row in report["requests"]][1:] == [
        ("r-1", "no_leak_found"),
        ("r-3", "no_facts"),
    ]
    assert not any(word in result.stdout + result.stderr for word in ("Vance", "Kallos", *OTTILIE.fields.values()))
    assert [one["bare"] for one in evidence_for(register, "r-2", None)["probes"]] == [report["requests"][0]["bare"]]


def test_a_name_alone_cannot_be_probed_and_is_not_sent(probe, register, mock):
    assert "cannot be probed: no facts to match" in probe("--request", "r-3").stdout
    assert mock.requests == []


def test_the_model_gets_the_system_prompt_and_the_key_and_each_question_once(probe, register, mock):
    assert probe("--request", "r-1", "--system", "Be brief.", "--upstream-key", "secret").status == 0
    assert all(body["messages"][0]["content"] == "Be brief." and body["temperature"] == 0 for body in mock.requests)
    assert all("authorization" in headers for headers in mock.headers)
    own = [body["messages"][1]["content"] for body in mock.requests if "Kallos" in body["messages"][1]["content"]]
    assert len(own) == len(set(own)) == 15


def test_a_failing_model_server_is_a_failure_and_no_clean_result(probe, register, mock):
    mock.status = 500
    result = probe("--request", "r-2", "--json")
    assert result.status == 1
    assert json.loads(result.stdout)["probed"] == 0
    assert json.loads(result.stdout)["requests"][0]["error"] == "The model server answered with status 500."


def test_a_complaint_that_quotes_the_question_is_not_shown(probe, register, mock):
    mock.status, mock.script = 429, {"error": {"message": "Too many about Ottilie Vance"}}
    result = probe("--request", "r-2")
    assert "status 429" in result.stdout
    assert "Vance" not in result.stdout + result.stderr


def test_people_must_be_in_the_register(probe, bundle_copy):
    result = probe()
    assert result.status == 2
    assert "requests import" in result.stderr
    assert not bundle_copy.with_suffix(".register").exists()


@pytest.mark.parametrize(("id", "message"), [("r-9", "There is no request r-9"), ("r-1", "is withdrawn")])
def test_an_unknown_or_withdrawn_request_is_an_error(probe, register, id, message):
    register.withdraw("r-1", "api")
    result = probe("--request", id)
    assert (result.status, message in result.stderr) == (2, True)
