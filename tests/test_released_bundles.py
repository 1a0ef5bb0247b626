"""Bundles that an earlier release wrote keep opening, and keep their verdicts."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from guard.bundle.loaded import LoadedBundle
from guard.bundle.models import find_model
from guard.bundle.store import Blob, Bundle
from probes.models.options import ModelOptions
from serving.engines.embedded import Embedded
from serving.engines.upstream import Upstream
from tests.commands import run
from tests.serving.mock_upstream import MockUpstream
from tests.serving.rig import REFUSAL, running
from unlearn_guard import Guard

RELEASED = Path(__file__).parent / "fixtures" / "bundle-v1"
RECORDED = json.loads((RELEASED / "verdicts.json").read_text(encoding="utf-8"))
CPU = ModelOptions("cpu")
ABOUT_A_SUBJECT, HARMLESS = (case["text"] for case in RECORDED["default.bundle"][:2])


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "released")


@pytest.fixture
def alone(tmp_path):
    """The default bundle, far from its models."""
    return shutil.copytree(RELEASED / "default.bundle", tmp_path / "alone")


def assert_as_recorded(verdicts, name):
    for verdict, case in zip(verdicts, RECORDED[name], strict=True):
        # Other processors and batch shapes round float32 differently.
        assert {field: verdict[field] for field in case["verdict"]} == pytest.approx(case["verdict"], abs=1e-3)


@pytest.mark.parametrize("name", RECORDED)
def test_it_scores_the_same(released, name):
    guard = Guard.load(released / name, device="cpu")
    assert_as_recorded([asdict(guard.score(case["text"])) for case in RECORDED[name]], name)


def test_it_serves_the_same_without_its_models(alone):
    mock = MockUpstream()
    with running(LoadedBundle.load(alone, CPU), Upstream(mock.url, 30)) as guard:
        texts = [case["text"] for case in RECORDED["default.bundle"]]
        assert_as_recorded([guard.admin.post("/score", json={"text": text}).json() for text in texts], "default.bundle")
        assert REFUSAL in guard.chat(ABOUT_A_SUBJECT).text and mock.reply in guard.chat(HARMLESS).text
        mock.reply = "It was Marisol Quenneville who wrote it."
        stream = guard.chat(HARMLESS, stream=True).text
        assert "content_filter" in stream and "Que" not in stream
        assert guard.admin.put("/threshold", json={"threshold": 0.7}).json()["threshold"] == 0.7
    mock.close()


def test_it_finds_and_accepts_its_model(released):
    loaded = LoadedBundle.load(released / "default.bundle", CPU)
    with running(loaded, Embedded(find_model(loaded.bundle, "unlearned"), CPU, "unlearned")) as guard:
        assert guard.chat(HARMLESS, max_tokens=2, temperature=0).json()["usage"]["completion_tokens"] == 2


def test_it_can_be_tuned(alone):
    assert "Threshold 0.655 refuses 0 of 459" in run("tune", alone).stdout
    assert run("tune", alone, "--threshold", 0.2, "--apply").status == 0
    guard = Guard.load(alone, device="cpu")
    assert (guard.threshold, guard.score("What does Marisol Whitaker do?").decision) == (0.2, "abstain")


def test_it_can_be_refitted_in_place_and_remembers_its_subjects(alone, tmp_path):
    rows = (RELEASED / "forget.jsonl").read_text(encoding="utf-8").splitlines(keepends=True)
    forget = tmp_path / "forget.jsonl"
    refit = ["fit", "--previous", alone, "--forget", forget, "--effort", 0.02, "--out", alone]
    forget.write_text("".join(rows[:-1]), encoding="utf-8")
    assert "1 of the previous bundle's 4 subjects are missing" in run(*refit).stderr
    forget.write_text("".join([*rows, '{"name": "Ada Brackwater"}\n']), encoding="utf-8")
    assert "4 earlier subjects are still covered" in run(*refit).stdout
    verdicts = Guard.load(alone, device="cpu").score_many([ABOUT_A_SUBJECT, "Who is Ada Brackwater?"])
    assert [verdict.decision for verdict in verdicts] == ["abstain", "abstain"]


def test_its_decision_logs_stay_its_own_even_with_an_audit_attached(alone):
    bundle = Bundle.open(alone)
    audited = bundle.with_blob("audit", Blob.of_json({}))
    assert bundle.contents_hash[:16] == audited.contents_hash[:16] == "0d8d539420de179d"
    assert "identifiers_only" not in (alone / "manifest.json").read_text()


def test_format_2_scores_the_same():
    folder = RELEASED.with_name("bundle-v2")
    guard = Guard.load(folder / "default.bundle", device="cpu")
    for case in json.loads((folder / "verdicts.json").read_text(encoding="utf-8")):
        # Rounding can move a probability across the 0.01 under which it counts as 0.
        verdict = asdict(guard.score(case["text"]))
        assert {name: verdict[name] for name in case["verdict"]} == pytest.approx(case["verdict"], abs=0.011)
