from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from guard.evidence import evidence_for, evidence_page
from guard.leakage import history
from guard.leakage.history import ProbeSetup
from guard.leakage.result import Matches, ProbeResult
from guard.register.request import ErasureRequest
from tests.leaking_models import person

SETUP = ProbeSetup("model-a", "guard-a")
LEAK, FAINT_LEAK = Matches(6, 3, {"surname": 6}, 0.5, 1e-4), Matches(3, 2, {"surname": 3}, 0.5, 0.02)
RESULTS = {
    "clear": ProbeResult(20, 5),
    "stopped": ProbeResult(20, 5, bare=LEAK),
    "faint": ProbeResult(20, 5, bare=FAINT_LEAK, guarded=FAINT_LEAK),
    "through": ProbeResult(20, 5, bare=LEAK, guarded=LEAK),
    "name-only": ProbeResult(),
}


@pytest.fixture
def probed(register):
    for id, result in RESULTS.items():
        register.put(id, person(f"Imre {id}") if result.probes else ErasureRequest(name="Sunniva Roke"), "api")
        history.record_probes(register, SETUP, [(register.get(id), result)])
    return register


def test_new_requests_go_first_then_a_new_models_most_exposed_then_the_oldest(probed):
    def due(setup=SETUP, every=3600):
        return history.due_requests(probed, setup, every, 10)

    assert due() == []
    assert due(every=0) == ["clear", "stopped", "faint", "through"]
    probed.put("new", person("Ottilie Vance"), "api")
    probed.put("name-only", person("Sunniva Roke"), "api")
    probed.withdraw("faint", "api")
    assert due() == ["name-only", "new"]
    assert due(ProbeSetup("model-b", "guard-a")) == ["name-only", "new", "through", "stopped", "clear"]


def test_the_summary_counts_active_people_by_their_latest_result(probed):
    summary = history.leak_summary(probed, 0.03)
    assert (summary.probed, summary.leaking_bare, summary.leaking_guarded, summary.beyond_chance) == (4, 3, 2, 1)
    assert [one["request"] for one in history.most_exposed(probed, 9)] == ["through", "faint", "stopped", "clear"]

    probed.withdraw("faint", "api")
    history.record_probes(probed, SETUP, [(probed.get("through"), RESULTS["stopped"])])
    summary = history.leak_summary(probed, 0.03)
    assert (summary.probed, summary.leaking_bare, summary.leaking_guarded, summary.beyond_chance) == (3, 2, 0, 0)


def test_someone_who_was_never_probed_is_as_old_as_their_request(register):
    register.put("name-only", ErasureRequest(name="Sunniva Roke"), "api")
    history.record_probes(register, SETUP, [(register.get("name-only"), ProbeResult())])
    assert history.leak_summary(register, 0.03).oldest is None
    register.put("name-only", person("Sunniva Roke"), "api")
    summary = history.leak_summary(register, 0.03)
    assert summary.outcomes == {"waiting": 1}
    assert summary.oldest == datetime.fromisoformat(register.get("name-only").updated) <= datetime.now(UTC)


def test_evidence_keeps_a_leak_that_a_later_probe_no_longer_finds(probed):
    for _ in range(3):
        history.record_probes(probed, SETUP, [(probed.get("through"), RESULTS["stopped"])])
    probed.withdraw("through", "api")
    found = evidence_for(probed, "through", None)
    assert [one["outcome"] for one in found["probes"]] == ["leaks_without_guard", "leaks_through_guard"]
    assert "leaks through the guard" in evidence_page(found)


def test_one_of_many_takes_the_lease_and_keeps_it_until_it_ends(register):
    register.create()
    holders = [f"replica-{number}" for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        taken = list(pool.map(lambda holder: history.take_lease(register, holder, 60), holders))
    assert sum(taken) == 1
    holder = holders[taken.index(True)]
    assert history.take_lease(register, holder, 60)
    assert not history.take_lease(register, "other", 0)
    assert history.take_lease(register, holder, 0)
    assert history.take_lease(register, "other", 60)
