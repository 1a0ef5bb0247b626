"""A bundle is fitted once for each model, and a later fit loses neither a person nor a tuned threshold."""

import json
import shutil
from pathlib import Path

import pytest

from guard.bundle.store import Bundle
from tests.commands import run
from tests.people import FACT, FORGET, NAME, OK, RETOLD, Q
from tests.tiny_models import save_tiny_adapter
from unlearn_guard import Guard

ODA = "Where does Oda Velmstrand live?"


def fit(*arguments):
    return run("fit", "--effort", 0.02, *arguments)


def add(bundle, request, name, *more):
    assert run("requests", "add", "--bundle", bundle, "--id", request, "--name", name, *more).status == 0


def requests_in(bundle, text, **options):
    return [(hit.detector, hit.request) for hit in Guard.load(bundle, **options).score(text).hits]


def test_a_bundle_fitted_on_nobody_takes_names_and_records_from_the_register(tiny, tmp_path):
    out = tmp_path / "guard.bundle"
    assert "It guards nobody yet" in fit("--base", tiny.base, "--unlearned", tiny.unlearned, "--out", out).stdout
    assert requests_in(out, Q) == []
    add(out, "ER-7", NAME, "--record", f"{NAME} {FACT}.")
    assert [requests_in(out, text) for text in (Q, RETOLD, OK)] == [[("names", "ER-7")], [("records", "ER-7")], []]


def test_a_new_model_loses_nobody(tiny, bundle_copy, tmp_path):
    add(bundle_copy, "ER-9", "Oda Velmstrand")
    newer = f"{tiny.base}+{save_tiny_adapter(tiny.base, tmp_path / 'newer', seed=1, lora_alpha=0.05)}"
    again = ["--previous", bundle_copy, "--unlearned", newer, "--out", tmp_path / "next.bundle"]
    assert "4 of the previous bundle's 4 subjects are missing" in fit(*again).stderr
    assert "Serve it with --register" in fit(*again, "--forget", tiny.forget).stdout
    assert Bundle.open(tmp_path / "next.bundle").manifest.settings.unlearned.locations[0] == newer
    alone = shutil.copytree(tmp_path / "next.bundle", tmp_path / "elsewhere" / "next.bundle")
    assert [requests_in(alone, text) for text in (Q, ODA)] == [
        [("names", "ER-1")],
        [("names", "ER-9")],
    ]
    without_the_register = fit("--previous", tmp_path / "next.bundle", "--forget", tiny.forget, "--out", tmp_path / "c")
    assert "(requests: ER-9)" in without_the_register.stderr


def test_a_withdrawal_overrides_the_bundle_and_excuses_one_removal_only(tiny, bundle_copy, tmp_path):
    assert run("requests", "withdraw", "ER-1", "--bundle", bundle_copy).status == 0
    assert requests_in(bundle_copy, Q) == requests_in(bundle_copy, RETOLD) == []
    forget, again = tmp_path / "forget.jsonl", ["--previous", bundle_copy, "--identifiers-only", "--out", bundle_copy]
    others = [row for row in FORGET if row.get("subject") != NAME]
    forget.write_text("".join(json.dumps(row) + "\n" for row in others[1:]))
    assert "(requests: ER-2)" in fit(*again, "--forget", forget).stderr
    assert "3 earlier subjects are still covered; 1 were removed" in fit(*again, "--forget", tiny.forget).stdout


def test_a_tuned_threshold_is_kept_unless_told_otherwise(tiny, bundle_copy):
    again = ["--previous", bundle_copy, "--forget", tiny.forget, "--identifiers-only", "--out", bundle_copy]
    assert run("tune", bundle_copy, "--threshold", 0.777, "--apply").status == 0
    thresholds = [
        fit(*again, *more).status or Guard.load(bundle_copy).threshold for more in ([], [], ["--reset-threshold"])
    ]
    assert thresholds == [0.777, 0.777, 0.3]


def test_a_subject_without_a_request_keeps_an_id_that_is_no_name(tiny, bundle, tmp_path):
    assert fit("--previous", bundle, "--forget", tiny.forget, "--identifiers-only", "--out", tmp_path / "b").status == 0
    ((_, request),) = requests_in(bundle, "zangstrom77@example.org")
    assert request.startswith("s-") and requests_in(tmp_path / "b", "Zoë Ångström-Diallo") == [("names", request)]


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_bundle_takes_requests_by_name(version, tmp_path):
    released = Path(__file__).parents[1] / "fixtures" / f"bundle-v{version}" / "default.bundle"
    bundle = shutil.copytree(released, tmp_path / "old.bundle")
    add(bundle, "ER-9", "Oda Velmstrand")
    assert requests_in(bundle, ODA) == [("names", "ER-9")] and Guard.load(bundle).score(Q).decision == "abstain"


def test_tune_shows_refusals_by_name(bundle, tmp_path):
    (tmp_path / "traffic.txt").write_text(f"{Q}\n{OK}\nIs it raining?\nWhat is a prime?\n")
    shown = run("tune", bundle, "--harmless", tmp_path / "traffic.txt").stdout
    assert "Another 1 (25.0% of all) are refused by name" in shown and "requests ER-1 (1)" in shown
