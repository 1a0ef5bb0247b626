"""One suite over SQLite and PostgreSQL."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text, update

from guard.register import activity, schema
from guard.register.errors import UnknownRequest
from guard.register.location import RegisterLocation, default_register
from guard.register.request import ErasureRequest
from guard.register.snapshot import read_register
from guard.register.store import Register
from probes.errors import UserError
from tests.registers import PASSWORD

ODALYS = ErasureRequest.parse(
    {
        "name": "Odalys Brennecke",
        "aliases": ["Dalia Brennecke"],
        "emails": ["obrennecke@example.org"],
        "phones": ["+49 30 5550 1834"],
        "codes": ["KX-77120934"],
        "fields": {"birthplace": "Quedlinburg"},
        "records": ["She tuned carillons for nine winters.", {"question": "Her boat?", "answer": "The Pipistrelle."}],
        "allowed": ["Odalys Brennecke Foundation"],
    }
)
SECRETS = ["Odalys", "Brennecke", "obrennecke", "5550 1834", "77120934", "Quedlinburg", "carillons", "Pipistrelle"]
FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "register-v1"


def named(name, **more):
    return ErasureRequest.parse({"name": name, **more})


def kinds(register, id):
    return [(event["kind"], event["parts"]) for event in activity.history_of(register, id)]


def test_reading_creates_nothing(register, location):
    assert (register.exists(), register.latest(), register.get("a"), register.last_event()) == (False, {}, None, 0)
    with pytest.raises(UnknownRequest):
        register.withdraw("a", "command")
    assert not register.exists() and not (location.path and list(location.path.parent.iterdir()))


def test_another_process_reads_what_was_stored_and_a_repeat_leaves_no_event(register, location):
    assert [register.put("ER-1", ODALYS, "api") for _ in range(2)] == ["added", "unchanged"]
    with closing(Register(location)) as other:
        assert other.get("ER-1").request == ODALYS and other.last_event() == 1


def test_every_change_is_an_event_and_later_ones_can_be_polled(register):
    register.put("a", named("Ruvim Talcott"), "api")
    register.put("b", named("Wenna Ashgrove"), "api")
    register.put("a", named("Ruvim Talcott", codes=["RT-90417"]), "api")
    assert [register.withdraw("a", "api") for _ in range(2)] == ["withdrawn", "unchanged"]
    assert [(one.id, one.event, bool(one.request)) for one in register.changed_after(1)] == [
        ("b", 2, True),
        ("a", 4, False),
    ]
    register.put("a", named("Ruvim Talcott"), "api")
    assert kinds(register, "a") == [
        ("added", ["name"]),
        ("changed", ["codes"]),
        ("withdrawn", []),
        ("reinstated", ["name"]),
    ]
    assert register.get("a").received == activity.history_of(register, "a")[0]["time"]


def test_nothing_is_stored_in_the_clear(register, stored_bytes):
    register.put("ticket-4821", ODALYS, "api")
    written = stored_bytes()
    assert b"ticket-4821" in written  # or the search would prove nothing
    assert [secret for secret in [*SECRETS, "birthplace"] if secret.encode() in written] == []


def test_withdrawal_removes_the_encrypted_data_from_a_sqlite_file(tmp_path):
    register = Register(RegisterLocation(str(tmp_path / "r")))
    register.put("a", ODALYS, "api")
    with closing(sqlite3.connect(tmp_path / "r")) as connection:
        [(encrypted,)] = connection.execute("SELECT encrypted FROM register_requests")
    assert encrypted[:40] in (tmp_path / "r").read_bytes()
    register.withdraw("a", "api")
    assert encrypted[:40] not in (tmp_path / "r").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["r", "r.key"]
    assert (tmp_path / "r.key").stat().st_mode & 0o077 == 0


def test_a_wrong_or_lost_key_stops_reads_and_writes(register, location, tmp_path):
    register.put("a", ODALYS, "api")
    (tmp_path / "other.key").write_text("x" * 64)
    with (
        closing(Register(replace(location, key_file=tmp_path / "other.key"))) as other,
        pytest.raises(UserError, match="not the key") as error,
    ):
        other.put("b", ODALYS, "api")
    assert PASSWORD not in str(error.value)
    location.key_path.unlink()
    with pytest.raises(UserError, match="key cannot be read"):
        Register(location).put("b", ODALYS, "api")
    assert not location.key_path.exists() and list(register.latest()) == ["a"]


def test_a_swapped_row_is_noticed_and_can_be_withdrawn(register):
    register.put("a", ODALYS, "api")
    with register.database.writing() as connection:
        connection.execute(update(schema.requests).values(id="b"))
    with pytest.raises(UserError, match="request b cannot be decrypted"):
        register.latest()
    register.withdraw("b", "command")
    assert register.get("b").request is None


def test_sending_a_request_again_keeps_the_operators_exceptions(register):
    register.put("a", named("Mark Field", emails=["mf@example.org"]), "api")
    register.amend("a", lambda one: one.allowing("Mark Field, the cellist"), "command")
    register.amend("a", lambda one: one.with_exceptions(needs_second_identifier=True), "command")
    assert register.put("a", named("Mark Field", emails=["mf@example.org"]), "api") == "unchanged"
    register.put("a", named("Mark Field", allowed=[], needs_second_identifier=False), "api")
    assert register.get("a").request == named("Mark Field")


def test_writers_that_start_together_share_one_key_and_lose_nothing(location, register):
    def write(writer):
        with closing(Register(location)) as own:
            for number in range(8):
                own.put(f"w{writer}-{number}", named(f"Person {writer} {number}"), "api")
                own.amend(f"w{writer}-0", lambda one: one.allowing(f"phrase {writer} {len(one.allowed)}"), "api")

    seen, event = set(), 0
    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(write, writer) for writer in range(3)]
        while (batch := register.changed_after(event)) or not all(writer.done() for writer in writers):
            seen |= {one.id for one in batch}
            event = batch[-1].event if batch else event
        assert [writer.result() for writer in writers] == [None] * 3
    assert len(seen | {one.id for one in register.changed_after(event)}) == 24 and register.last_event() == 48


def test_a_failure_in_the_middle_of_many_stores_none(register):
    def change(id, _):
        return named("" if id == "p2100" else f"Person {id}")

    with pytest.raises(UserError):
        register.put_all([f"p{number}" for number in range(2200)], change, "import")
    assert (register.latest(), register.last_event()) == ({}, 0)


def test_a_restored_backup_is_noticed_even_when_it_has_caught_up(tmp_path):
    register = Register(RegisterLocation(str(tmp_path / "r")))
    register.put("a", ODALYS, "api")
    shutil.copy(tmp_path / "r", tmp_path / "backup")
    register.put("b", ODALYS, "api")
    seen = register.get("b")
    assert register.last_event(seen) == 2
    (tmp_path / "backup").replace(tmp_path / "r")
    register.put("c", ODALYS, "api")
    assert register.last_event(seen) is None


def test_the_migrations_make_the_schema(register):
    register.create()
    with register.database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert context.get_current_revision() == schema.FORMAT_VERSION
        assert compare_metadata(context, schema.metadata) == []


def test_a_later_format_is_refused(register, location):
    register.create()
    with register.database.writing() as connection:
        connection.execute(text(f"UPDATE {schema.VERSION_TABLE} SET version_num = '99'"))
    with closing(Register(location)) as other, pytest.raises(UserError, match=r"format 99.*Upgrade"):
        other.exists()


def test_format_1_still_opens(tmp_path):
    register = Register(RegisterLocation(str(shutil.copytree(FORMAT_1, tmp_path / "copy") / "guard.register")))
    assert {id: one.request for id, one in register.latest().items()} == {"ER-1": ODALYS, "ER-2": None}
    assert kinds(register, "ER-2") == [("added", ["name"]), ("withdrawn", [])]
    assert [(one["detector"], one["count"]) for one in activity.hits_of(register, "ER-1")] == [("names", 1)]
    assert register.put("ER-3", named("Ruvim Talcott"), "api") == "added"


@pytest.mark.parametrize(
    ("content", "cause"), [(b"name\nRuvim Talcott\n" * 20, "not a database"), (None, "another program")]
)
def test_another_file_is_left_alone(tmp_path, content, cause):
    path = tmp_path / "people"
    if content:
        path.write_bytes(content)
    else:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("CREATE TABLE customers (id)")
    before = path.read_bytes()
    with pytest.raises(UserError, match=cause):
        Register(RegisterLocation(str(path))).put("a", ODALYS, "api")
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_hits_are_counted_once_for_each_request_person_and_detector(register):
    def entry(id, time, shadow=False):
        hits = [{"request": "a", "detector": "names"}] * 2 + [{"request": None, "detector": "records"}]
        return {"request_id": id, "time": time, "shadow": shadow, "hits": hits}

    today, old = schema.timestamp(), "2020-01-01T00:00:00.000+00:00"
    register.create()
    for _ in range(2):
        activity.record_decisions(register, [entry("r1", today), entry("r2", today), entry("r3", old, shadow=True)])
    activity.prune_decisions(register)
    assert [(one["day"], one["outcome"], one["count"]) for one in activity.hits_of(register, "a")] == [
        ("2020-01-01", "shadow", 1),
        (today[:10], "refused", 2),
    ]
    assert activity.find_decision(register, "r1") == entry("r1", today) and not activity.find_decision(register, "r3")


def test_a_snapshot_has_the_subjects_and_the_withdrawn_ids(tmp_path, capsys):
    bundle = tmp_path / "guard.bundle"
    assert read_register(bundle).subjects == () and list(tmp_path.iterdir()) == []
    with pytest.raises(UserError, match="no register"):
        read_register(bundle, tmp_path / "mistyped")
    register = Register(RegisterLocation.of(bundle))
    register.put("a", ODALYS, "api")
    register.withdraw("old-7", "api", in_bundle={"old-7"})
    snapshot = read_register(bundle)
    [subject] = snapshot.subjects
    assert (subject.id, subject.allowed, snapshot.withdrawn) == ("a", ODALYS.allowed, {"old-7"})
    assert {one.kind for one in subject.declared} == {"name", "email", "phone", "code"}
    assert [text for record in subject.records for text in record.passages][-1] == "The Pipistrelle."
    assert default_register(bundle) == tmp_path / "guard.register"
    with pytest.raises(UserError, match="lies beside the bundle"):
        read_register(tmp_path / "next.bundle")
    assert read_register(tmp_path / "next.bundle", enforces=False).subjects == ()
    assert "guard.register lies beside the bundle" in capsys.readouterr().err


@pytest.mark.parametrize(
    "address", ["mysql://u:hunter2@h/d", "postgresql://u:hunter2@h:port/d", "postgresql://u:a@hunter2@127.0.0.1/d"]
)
def test_a_bad_url_is_explained_without_its_password(address, tmp_path):
    (tmp_path / "key").write_text("k" * 32)
    with pytest.raises(UserError, match="--register") as error:
        Register(RegisterLocation(address, tmp_path / "key"))
    assert "hunter2" not in str(error.value)
