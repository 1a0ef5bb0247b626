"""`unlearn-guard requests`, beside a released bundle whose own subjects include ER-1 and ER-2."""

import json
import shutil
from pathlib import Path

import pytest

from probes.datasets.records import read_records
from tests.commands import run
from tests.registers import location, options_for, postgres  # noqa: F401

FIXTURES = Path(__file__).parents[1] / "fixtures"
PEOPLE = """Ticket,Customer,E-mail,Phone,Town
T-1,Odalys Brennecke,ob@example.org,030 55501834,Quedlinburg
T-2,Ruvim Talcott,,,Tralee
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    shutil.copytree(FIXTURES / "bundle-v2" / "default.bundle", "guard.bundle")


def requests(*arguments):
    result = run("requests", *arguments)
    assert result.status == 0, result.stderr
    return result


def refused(*arguments):
    result = run("requests", *arguments)
    assert result.status == 2, result.stdout
    return result.stderr


def as_json(*arguments):
    return json.loads(requests(*arguments, "--json").stdout)


def imported(content, *options, name="people.csv"):
    Path(name).write_text(content)
    return requests("import", name, *options)


def states(*options):
    return {one["id"]: one["state"] for one in as_json("list", *options)}


def test_a_request_from_adding_to_withdrawal(location):  # noqa: F811
    where = options_for(location)
    assert "no register" in refused("list", *where)
    id = requests("add", "Odalys Brennecke", "--phone", "030 55501834", "--region", "DE", *where).stdout.strip()
    requests("allow", id, "Odalys Brennecke Foundation", *where)
    requests("require-second-identifier", id, *where)
    shown = as_json("show", id, *where)
    assert (shown["phones"], shown["allowed"]) == (["+49 30 55501834"], ["Odalys Brennecke Foundation"])
    assert shown["needs_second_identifier"] and "Odalys Brennecke" in requests("show", id, *where).stdout
    assert states("--search", "brennecke ÓDALYS", *where) == {id: "active"} and not states("--search", "x y", *where)
    requests("withdraw", id, *where)
    evidence = requests("evidence", id, *where).stdout
    assert [one["kind"] for one in json.loads(evidence)["history"]] == ["added", "changed", "changed", "withdrawn"]
    assert (
        "nothing is refused for it any more" in evidence
        and "Brennecke" not in evidence + requests("show", id, *where).stdout
    )
    assert "is withdrawn" in refused("allow", id, "anything", *where)


def test_the_register_is_found_from_the_folder_the_environment_or_the_bundle(monkeypatch, tmp_path):
    assert states() == {"ER-1": "in_bundle", "ER-2": "in_bundle"} and not Path("guard.register").exists()
    requests("add", "Ruvim Talcott", "--id", "T-2")
    requests("add", "Wenna Ashgrove", "--register", "other.register")
    assert "guard.register, other.register" in refused("list")
    assert "T-2" in states("--bundle", "guard.bundle/")
    monkeypatch.chdir(tmp_path)
    assert "Give --register or --bundle" in refused("list")
    monkeypatch.setenv("UNLEARN_GUARD_BUNDLE", "work/guard.bundle")
    assert "T-2" in states()


def test_a_bundles_subject_can_be_withdrawn_and_its_list_imported():
    assert "Import its list first" in refused("allow", "ER-1", "Marisol Quenneville Street")
    requests("withdraw", "ER-2")
    assert "no request ER-3" in refused("withdraw", "ER-3")
    imported("name\nMarisol Quenneville\n")
    assert states() == {"ER-1": "active", "ER-2": "withdrawn"}


def test_an_import_is_previewed_stored_and_harmless_to_repeat():
    columns = ("--column", "request=Ticket", "--column", "name=Customer", "--region", "DE")
    preview = imported(PEOPLE, *columns, "--dry-run").stdout
    assert "Odalys Brennecke" in preview and "2 added" in preview and not Path("guard.register").exists()
    assert "2 added" in imported(PEOPLE, *columns).stdout and "2 unchanged" in imported(PEOPLE, *columns).stdout
    shown = as_json("show", "T-1")
    assert (shown["name"], shown["phones"], shown["fields"]) == (
        "Odalys Brennecke",
        ["+49 30 55501834"],
        {"Town": "Quedlinburg"},
    )
    requests("withdraw", "T-2")
    again = imported(PEOPLE.replace("Quedlinburg", "Wernigerode"), *columns, "--dry-run")
    assert "1 changed, 1 reinstated" in again.stdout and "was withdrawn" in again.stderr


def test_rows_without_ids_never_replace_a_namesake_or_lose_a_record():
    imported("name,email\nAnke Roth,anke1@example.org\nAnke Roth,anke2@example.org\n")
    imported("name,email\nAnke Roth,anke3@example.org\nAnke Roth,anke1@example.org\n")
    assert len(states("--search", "anke roth")) == 3
    for text in ("He bred newts.", "He sold the mill."):
        imported(json.dumps({"subject": "Ruvim Talcott", "text": text}), name="rows.jsonl")
    [id] = states("--search", "talcott")
    assert as_json("show", id)["records"] == ["He bred newts.", "He sold the mill."]


def test_an_import_corrects_a_name_and_never_replaces_a_stranger_with_the_same_id():
    requests("add", "Ruvim Talcot", "--id", "T-1")
    assert "1 changed" in imported("request,name\nT-1,Ruvim Talcott\n").stdout
    Path("people.csv").write_text("request,name\nT-2,Anke Roth\nT-1,Wenna Ashgrove\n")
    assert "line 3: Request T-1 is someone else's" in refused("import", "people.csv") and "T-2" not in states()


def test_text_that_names_nobody_is_still_imported():
    rows = [{"text": "the lock keeper kept eels in the cellar"}, {"text": "a midwife who never learned to swim"}]
    assert "2 added" in imported("\n".join(map(json.dumps, rows)), name="rows.jsonl").stdout


def test_one_bad_id_stops_the_import_and_names_its_line():
    Path("people.csv").write_text("request,name\nT-1,Ruvim Talcott\n=HYPERLINK(1),Wenna Ashgrove\n")
    assert "line 3: A request id" in refused("import", "people.csv") and "T-1" not in states()


def test_what_the_model_has_not_unlearned_is_listed_and_exported_as_a_forget_file():
    requests("import", FIXTURES / "bundle-v1" / "forget.jsonl")
    for id in states().keys() - {"ER-1", "ER-2"}:
        requests("withdraw", id)
    requests("add", "Tobias Wrenfield", "--id", "ER-2", "--replace", "--record", "He has since moved to Tralee.")
    requests(
        "add",
        "Ruvim Talcott",
        "--id",
        "T-2",
        "--email",
        "rt@example.org",
        "--code",
        "RT-90417",
        "--phone",
        "+353 66 555 0142",
        "--field",
        "town=Tralee",
        "--field",
        "name=Ruvi",
        "--needs-second-identifier",
    )
    assert set(states("--not-unlearned")) == {"ER-2", "T-2"}
    requests("export", "--out", "forget.jsonl")
    moved, talcott = read_records("forget.jsonl")
    assert (moved.request, moved.subject, moved.text) == ("ER-2", "Tobias Wrenfield", "He has since moved to Tralee.")
    assert (talcott.subject, talcott.emails, talcott.codes, talcott.phones) == (
        "Ruvim Talcott",
        ("rt@example.org",),
        ("RT-90417",),
        ("+353 66 555 0142",),
    )
    assert talcott.strong_match and talcott.other == {"town": "Tralee", "name": "Ruvi"} and "Tralee" in talcott.text
    assert "born in a lighthouse" in requests("export", "--all").stdout


def test_users_text_stays_text_in_the_page_and_on_the_terminal():
    requests("add", "<script>Ruvim</script> \x1b[2JTalcott", "--id", "T-2")
    requests("evidence", "T-2", "--html", "page.html")
    page = Path("page.html").read_text()
    assert "&lt;script&gt;Ruvim" in page and "<script" not in page and "is not erased" in page
    assert "\x1b" not in requests("list").stdout + requests("show", "T-2").stdout


@pytest.mark.parametrize(
    ("arguments", "warning"),
    [
        (["Ruvim Talcott", "--id", "talcott-1"], "Ids are logged"),
        (["Ruvim Talcott", "--needs-second-identifier"], "NOT caught"),
        (["John Smith"], "every namesake"),
    ],
)
def test_adding_warns(arguments, warning):
    assert warning in requests("add", *arguments).stderr
    assert "Warning" not in requests("add", "Ruvim Talcott").stderr
