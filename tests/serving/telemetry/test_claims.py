"""Evidence, statuses and metrics claim only what happened."""

import json

import pytest

from guard.policy.decision import DecisionPolicy
from guard.policy.verdict import Hit, Place
from guard.register.location import RegisterLocation
from serving.telemetry.metrics import Metrics
from tests.commands import run
from tests.people import OK
from tests.serving.rig import connect, eventually, user


@pytest.mark.parametrize(
    ("shadow", "more", "status", "enforcement"),
    [
        (False, {}, "in_force", "enforced"),
        (True, {}, "shadow", "shadow"),
        (False, {"needs_second_identifier": True}, "not_covered", "nothing_to_refuse"),
    ],
)
def test_evidence_says_what_was_enforced(shadow, more, status, enforcement, start, bundle_copy):
    guard = start(register=RegisterLocation.of(bundle_copy), shadow=shadow)
    added = guard.admin.post("/requests", json={"id": "REQ 2026/17", "name": "Anke Roth"} | more)
    assert added.json()["status"]["names"] == status
    page = guard.admin.get(f"{added.headers['location']}/evidence?format=html").text
    printed, shown = (
        json.loads(run("requests", command, "REQ 2026/17", "--json", "--bundle", bundle_copy).stdout)
        for command in ("evidence", "show")
    )
    assert printed["enforcement"] == enforcement
    assert {"withheld" in page, "withheld" in printed["statement"], bool(shown["in_force_since"])} == {
        status == "in_force"
    }


def test_a_request_that_no_server_has_taken_up_is_not_called_withheld(bundle_copy):
    run("requests", "add", "Anke Roth", "--id", "T-1", "--bundle", bundle_copy)
    assert json.loads(run("requests", "evidence", "T-1", "--bundle", bundle_copy).stdout)["enforcement"] == "unreported"


def test_only_the_models_that_were_read_are_exported():
    metrics, place = Metrics(), Place("text", 0, 1)
    for hits in ([], [Hit("names", None, 1.0, place, listed=True)], [Hit("recall", None, 0.01, place, None, 0.01)]):
        metrics.observe("prompt", DecisionPolicy(0.3).verdict(hits), 0.3)

    def count(name, **labels):
        return metrics.registry.get_sample_value(f"unlearn_guard_{name}_count", {"stage": "prompt"} | labels)

    assert [count("decoder_probability", stream=one) for one in ("base", "unlearned")] == [0, 1]
    assert (count("decoder_disagreement"), count("risk")) == (0, 3)


def test_failures_and_callers_who_leave_are_no_answers(start, mock):
    guard = start(upstream_timeout=0.5)
    for mock.status in (500, 429):
        guard.chat(OK)
    mock.status, mock.delay = 200, 30
    guard.chat(OK)
    with connect(guard.url, {"messages": [user(OK)]}):
        eventually(lambda: len(mock.requests) == 4, pause=0.001)
    eventually(lambda: guard.metric("decisions_total") == 4)
    counts = [guard.metric("decisions_total", decision=one) for one in ("answer", "upstream_error", "disconnect")]
    assert counts == [0, 3, 1]


def test_tune_gives_no_recall_without_prompts_to_refuse(bundle_copy):
    printed = run("tune", bundle_copy).stdout
    assert "Recall" not in printed and "catches" not in printed and "was not measured" in printed
