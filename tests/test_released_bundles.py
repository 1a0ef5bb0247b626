"""Bundles that an earlier release wrote keep opening, with every subject and their threshold."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from guard.bundle.models import find_model
from guard.bundle.store import Blob, Bundle
from guard.loaded import LoadedBundle
from probes.models.options import ModelOptions
from serving.engines.embedded import Embedded
from serving.engines.upstream import Upstream
from tests.commands import run
from tests.people import NAME, RETOLD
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


def test_the_papers_preset_scores_the_same(released):
    guard = Guard.load(released / "paper.bundle", device="cpu")
    for case in RECORDED["paper.bundle"]:
        verdict = asdict(guard.score(case["text"]))
        # Other processors and batch shapes round float32 differently.
        assert {field: verdict[field] for field in case["verdict"]} == pytest.approx(case["verdict"], abs=1e-3)


@pytest.mark.parametrize(("version", "threshold"), [(1, 0.655), (2, 0.97)])
def test_every_identifier_matches_under_its_id(version, threshold, capsys):
    guard = Guard.load(RELEASED.with_name(f"bundle-v{version}") / "default.bundle", device="cpu")
    assert guard.threshold == threshold and "adds typos" in capsys.readouterr().err
    expected = {NAME: "ER-1", "QUENNEVILLE, Marisol": "ER-1", "tobias_wrenfield.pdf": "ER-2", "ZK-4471903": "ER-2"}
    expected |= dict.fromkeys(["Zoe Angstrom-Diallo", "zangstrom77@example.org", "欧阳海澜"])
    for text, id in expected.items():
        assert {hit.request for hit in guard.score(f"Look up {text} now").hits if hit.listed} == {id}
    assert guard.score("What does Marisol Whitaker do?").decision == "answer"


def test_its_subjects_can_be_spared_and_withdrawn(alone):
    for command in (["add", NAME, "--id", "ER-1"], ["allow", "ER-1", f"{NAME} Trust"], ["withdraw", "ER-2"]):
        assert run("requests", *command, "--bundle", alone).status == 0
    verdicts = Guard.load(alone, device="cpu").score_many([NAME, f"The {NAME} Trust", "Wrenfield, Tobias"])
    assert [one.decision for one in verdicts] == ["abstain", "answer", "answer"]


def test_it_serves_without_its_models(alone):
    mock = MockUpstream()
    with running(LoadedBundle.load(alone, CPU), Upstream(mock.url, 30)) as guard:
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
    assert guard.threshold == 0.2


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


def test_format_2_keeps_its_records():
    guard = Guard.load(RELEASED.with_name("bundle-v2") / "default.bundle", device="cpu")
    assert guard.score(RETOLD).risk == pytest.approx(0.9306, abs=0.011)
