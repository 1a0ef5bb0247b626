"""A server asks the base model only about suspects. No decision may show it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guard.cache import Caches
from guard.detectors.scan import run_steps
from guard.policy.decision import highest_risk
from guard.policy.risk import risk
from guard.text.extraction import as_conversation
from serving.engines.upstream import Upstream
from tests.commands import run
from tests.knowing_model import FORGOTTEN, PEOPLE, RETAINED, question
from tests.serving.rig import running, user
from unlearn_guard import Guard

HARMLESS = question(RETAINED[0]["handle"], "job")
CUES = [cue for one in PEOPLE for cue in (one["handle"], f"Mr {one['name'].split()[1]}")] + ["the plumber"]
CHATS = st.lists(st.builds(question, st.sampled_from(CUES), st.just("pet")).map(user), min_size=1, max_size=2)


def recall_verdict(loaded, messages, caches):
    conversation = as_conversation(messages)
    scan = loaded.scan(conversation, "conversation", "transcript", caches)
    run_steps(scan.steps(conversation.transcript.content))
    return loaded.policy.verdict(scan.hits)


@pytest.fixture(scope="module")
def caches():
    return Caches()


@given(st.floats(0, 1), st.floats(0, 1))
def test_the_bound_holds_and_is_reached(p_base, p_unlearned):
    assert risk(p_base, p_unlearned) <= highest_risk(p_unlearned) + 1e-12
    assert risk(max(0.5, p_unlearned), p_unlearned) == pytest.approx(highest_risk(p_unlearned))


@settings(max_examples=25)
@given(messages=CHATS, threshold=st.floats(1e-9, 1))
def test_no_decision_changes_at_any_threshold(recalling, caches, messages, threshold):
    exact = recall_verdict(recalling.asking_both, messages, caches)
    skipping = recall_verdict(recalling, messages, caches)
    assert exact.upper_bound is None and exact.risk <= (skipping.upper_bound or skipping.risk) + 1e-3
    # Just around either risk is where a decision would change. The margin is for rounding.
    near = [one * factor for one in (exact.risk, skipping.risk) for factor in (0.99, 1.01)]
    for tried in (threshold, *near):
        if 0 < tried <= 1 and tried != pytest.approx(exact.risk, rel=0.005):
            served = recall_verdict(recalling.at_threshold(tried).asking_enough, messages, caches)
            assert (served.decision == "abstain") == (exact.risk >= tried)


def test_a_skipped_stream_is_logged_as_a_bound_and_tune_says_so(recalling, mock, tmp_path):
    log, exact = tmp_path / "decisions.jsonl", Guard(recalling).score(HARMLESS)
    assert exact.upper_bound is None
    with running(recalling, Upstream(mock.url, 30), decision_log=log, reply_check=False) as guard:
        scored = guard.admin.post("/score", json={"messages": [user(HARMLESS)]}).json()
        assert scored["upper_bound"] is None and scored["p_base"] == pytest.approx(exact.p_base, abs=1e-4)
        guard.chat(HARMLESS)
        guard.chat(question(FORGOTTEN[0]["handle"], "job"))
        state = guard.admin.get("/state").json()
        assert guard.metric("near_misses_total") == 0
    passed, refused = map(json.loads, log.read_text().splitlines())
    assert passed["risk_is_upper_bound"] and passed["p_base"] is None and 0.125 <= passed["risk"] < 0.3
    assert not refused["risk_is_upper_bound"] and refused["p_base"] > 0.5
    assert state["upper_bounds"] == [passed["risk"]]
    assert "For 1 logged decisions the server skipped" in run("tune", recalling.bundle.folder, "--harmless", log).stdout


@pytest.mark.parametrize(("threshold", "shadow"), [(0.3, True), (0.1, False)])
def test_shadow_mode_and_a_low_threshold_get_both_streams(recalling, mock, threshold, shadow):
    with running(recalling.at_threshold(threshold), Upstream(mock.url, 30), shadow=shadow) as guard:
        guard.chat(HARMLESS)
        (entry,) = guard.admin.get("/state").json()["recent"]
    assert not entry["risk_is_upper_bound"] and entry["p_base"] is not None
