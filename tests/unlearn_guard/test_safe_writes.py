"""No write drops protection unless it was asked to, and an identifier that is accepted is guarded."""

import json
import shutil
from pathlib import Path

import pytest

from tests.commands import run
from tests.people import NAME, RETOLD, Q
from tests.unlearn_guard.test_requests import FIXTURES, as_json, imported, refused, requests, states
from unlearn_guard import Guard

PRIYA = ["Priya Nadkamal", "--id", "T-500", "--email", "pn@example.org", "--alias", "Pinky Nad", "--field", "town=Oban"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FIXTURES / "bundle-v3" / "default.bundle", "guard.bundle")


def refusals(*texts):
    return [one.decision == "abstain" for one in Guard.load("guard.bundle", device="cpu").score_many(texts)]


@pytest.mark.parametrize(
    ("option", "typed", "each"),
    [
        ("--email", "qa1@example.org, qb2@example.org", ["qa1@example.org", "qb2@example.org"]),
        ("--email", "Bo <qa1@example.org>/qb2@example.org", ["qa1@example.org", "qb2@example.org"]),
        ("--phone", "+44 20 7946 0811, +44 20 7946 0822", ["020 7946 0811", "020 7946 0822"]),
        ("--phone", "+44 20 7946 0811 +44 20 7946 0822", ["020 7946 0811", "020 7946 0822"]),
        ("--alias", "Wenna Ashgrove, Ruvim Talcott", ["Wenna Ashgrove", "Ruvim Talcott"]),
        ("--code", "QK-90417,QK-55310", ["QK-90417", "QK-55310"]),
    ],
)
def test_several_values_in_one_box_are_each_guarded(option, typed, each):
    requests("add", "Bo Kranzler", option, typed)
    assert refusals(*(f"Look up {one} please" for one in each)) == [True, True]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["Bo Kranzler", "--phone", "call me"], "`phones` is not one number"),
        (["Bo Kranzler", "--code", "17"], "`codes` is too short"),
        (["Bo Kranzler", "--alias", "9041"], "`aliases` is too short"),
        (["Bo Kranzler", "--email", "bo@"], "`emails` is not one"),
        (["Bo Kranzler", "--alias", "Skyfox, Rose"], "one name or two"),
        (["Bo Kranzler; Ada Winterhalder"], "several people"),
        (["Ma?gorzata Kranzler"], "lost letters"),
    ],
)
def test_what_cannot_be_guarded_is_refused_with_the_cause(arguments, cause):
    assert cause in refused("add", *arguments) and not Path("guard.register").exists()


def test_an_odd_cell_is_left_out_of_an_import_with_a_warning():
    result = imported("request,name,customer number\nT-1,Bo Kranzler,1042\n")
    assert "line 2: one of `codes` is too short" in result.stderr and as_json("show", "T-1")["codes"] == []


def test_an_inverted_alias_is_one_name_and_a_ticket_number_is_an_id():
    imported('request,name,aliases\nREQ 2026/17,Bo Kranzler,"Baker, Anna"\n#4711,Ada Winterhalder,\n')
    assert refusals("Who is Anna Baker?", "Who is Winnie Kranzler, Anna?") == [True, False]
    assert as_json("show", "REQ 2026/17")["aliases"] == ["Baker, Anna"] and states()["#4711"] == "active"


def test_a_row_only_adds_unless_it_is_told_to_replace():
    requests("add", *PRIYA)
    row = "request,name\nT-500,Priya Nadkamall\n"
    imported(row)
    requests("add", "--id", "T-500", "--email", "pn@example.org", "--phone", "+44 20 7946 0811")
    shown = as_json("show", "T-500")
    assert (shown["name"], shown["emails"], shown["fields"]) == (
        "Priya Nadkamall",
        ["pn@example.org"],
        {"town": "Oban"},
    )
    assert shown["aliases"] == ["Pinky Nad", "Priya Nadkamal"]
    assert "pn@example.org" in imported(row, "--replace", "--dry-run").stdout.partition("drops")[2]
    imported(row, "--replace")
    assert as_json("show", "T-500")["emails"] == []


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("T-500;Priya Ramaswenkar", "someone else's"),
        ("T-77;Ada Winterhalder\nT-77;Bo Kranzler", "same id to someone else"),
        ("ER-1;Bo Kranzler", "The bundle guards someone else"),
        ("T-9;Bo Kranzler", "is withdrawn"),
    ],
)
def test_an_id_never_passes_to_another_person(rows, cause):
    requests("add", *PRIYA)
    requests("add", "Wenna Ashgrove", "--id", "T-9")
    requests("withdraw", "T-9")
    before = as_json("list")
    Path("people.csv").write_text(f"request;name\n{rows}\n")
    assert cause in refused("import", "people.csv") and cause in refused("import", "people.csv", "--dry-run")
    if "\n" not in rows:
        assert cause in refused("add", "--id", *rows.split(";"), "--replace")
    assert as_json("list") == before
    assert "reinstated" in requests("add", "Wenna Ashgrove", "--id", "T-9").stderr


def test_a_request_adds_to_the_bundles_subject_and_its_exception_holds_for_both():
    texts = (Q, RETOLD, "Look up ZK-4471903", "Write to mq7@example.org", f"The {NAME} Trust opened.")
    assert refusals(*texts) == [True, True, True, False, True]
    requests("add", NAME, "--id", "ER-1", "--email", "mq7@example.org", "--record", "She keeps a tame heron.")
    requests("add", "Tobias Wrenfield", "--id", "ER-2")
    requests("allow", "ER-1", f"{NAME} Trust")
    assert refusals(*texts) == [True, True, True, True, False]
    assert "Import the bundle's list first" in refused("require-second-identifier", "ER-2")


def test_importing_the_bundles_own_list_changes_no_score():
    before = Guard.load("guard.bundle", device="cpu").score(RETOLD).risk
    requests("import", FIXTURES / "bundle-v3" / "forget.jsonl")
    assert Guard.load("guard.bundle", device="cpu").score(RETOLD).risk == pytest.approx(before, abs=0.01)


def test_numbers_and_handles_as_spreadsheets_save_them():
    rows = "T-1;Bo Kranzler;4915112340000;'@tamorrow\nT-2;Ada Winterhalder;15112340001;\n"
    imported(f"request;name;phone;aliases\n{rows}", "--region", "DE")
    first, second = as_json("show", "T-1"), as_json("show", "T-2")
    assert [one["phones"][0].replace(" ", "") for one in (first, second)] == ["+4915112340000", "+4915112340001"]
    assert first["aliases"] == ["@tamorrow"]


def test_an_export_is_imported_as_the_same_requests():
    requests("add", *PRIYA, "--field", "status=retired", "--field", "name=Pri", "--record", "She bred newts.")
    requests("allow", "T-500", "Priya Nadkamal, the cellist")
    requests("add", "Anke Roth", "--id", "T-2", "--needs-second-identifier", "--code", "QK-90417")
    requests("add", "--id", "T-3", "--record", "The ferryman Ruvim Talcott kept eels. Ruvim Talcott sold them.")
    requests("add", NAME, "--id", "ER-1")
    Path("all.jsonl").write_text(requests("export", "--all").stdout)
    assert "Requests in guard.register: 4 unchanged." in requests("import", "all.jsonl").stdout
    elsewhere = ("--register", "other/new.register", "--bundle", "guard.bundle")
    Path("other").mkdir()
    requests("import", "all.jsonl", *elsewhere)
    for id in ("T-500", "T-2", "T-3", "ER-1"):
        times = dict.fromkeys(("received", "updated"))
        assert as_json("show", id, *elsewhere) | times == as_json("show", id, "--bundle", "guard.bundle") | times


def test_a_bundle_of_format_3_keeps_its_verdicts_and_is_refitted_with_its_list():
    cases = json.loads((FIXTURES / "bundle-v3" / "verdicts.json").read_text(encoding="utf-8"))
    guard = Guard.load("guard.bundle", device="cpu")
    for case in cases:
        verdict = guard.score(case["text"])
        assert (verdict.decision, verdict.risk) == pytest.approx(tuple(case["verdict"].values())[:2], abs=0.011)
        assert {hit.request for hit in verdict.hits} == set(case["requests"])
    options = ["--forget", FIXTURES / "bundle-v3" / "forget.jsonl", "--effort", 0.02, "--out", "guard.bundle"]
    assert "which is all of them" in run("fit", "--previous", "guard.bundle", *options).stdout
    assert refusals("Who is Rose Baker?", "Who is Josephine Baker?") == [True, False]


def test_a_served_register_of_format_1_opens_whole_and_is_mended():
    shutil.copytree(FIXTURES / "register-v1-served", ".", dirs_exist_ok=True)
    assert [states()[id] for id in ("T-1", "T-2", "T-3")] == ["active", "active", "withdrawn"]
    first, emails = as_json("show", "T-1"), as_json("show", "T-2")["emails"]
    assert first["allowed"] and first["fields"] and refusals(*emails) == [True, True]
    evidence = json.loads(requests("evidence", "T-1").stdout)
    assert all(evidence[part] for part in ("history", "activations", "hits", "probes"))
    assert evidence["enforcement"] == "unknown" and "withheld" not in evidence["statement"]


def test_a_model_that_is_its_own_base_has_unlearned_nobody(tiny):
    models = ["--base", tiny.base, "--unlearned", tiny.base, "--effort", 0.01]
    assert run("fit", *models, "--forget", tiny.forget, "--out", "guard.bundle").status == 0
    requests("import", tiny.forget)
    assert not any(one["unlearned"] for one in as_json("list")) and NAME in requests("export").stdout
