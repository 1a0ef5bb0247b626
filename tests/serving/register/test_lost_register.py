"""Losing the list is never quiet."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from guard.register.location import RegisterLocation, default_register
from tests.commands import run
from tests.registers import options_for
from tests.serving.register.test_live_register import ABOUT_ODALYS, is_refused, put
from tests.serving.rig import eventually
from unlearn_guard import Guard, UserError


@pytest.fixture
def served(bundle_copy):
    assert run("requests", "add", "Odalys Brennecke", "--id", "T-1", "--bundle", bundle_copy).status == 0
    return bundle_copy


def failed_start(*arguments):
    result = run("serve", *arguments, "--port", 0, "--admin-port", 0, "--upstream", "http://127.0.0.1:9/v1")
    assert result.status == 2
    return result.stderr


def without_rows(path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("DELETE FROM register_requests")


@pytest.mark.parametrize("lose", [lambda path: path.unlink(), lambda path: path.write_bytes(b""), without_rows])
def test_a_key_without_its_register_stops_everything_but_init(served, lose):
    lose(default_register(served))
    assert "requests init" in failed_start(served)
    with pytest.raises(UserError, match="requests init"):
        Guard.load(served)
    for command in (["add", "Ruvim Talcott"], ["init", "--once"], ["list"]):
        assert run("requests", *command, "--bundle", served).status == 2
    assert "Made the empty register" in run("requests", "init", "--bundle", served).stdout
    assert Guard.load(served).score(ABOUT_ODALYS).decision == "answer"


def test_init_leaves_a_register_as_it_is(served):
    assert "exists already" in run("requests", "init", "--bundle", served).stdout
    assert Guard.load(served).score(ABOUT_ODALYS).decision == "abstain"


def test_a_mistyped_register_or_a_renamed_bundle_does_not_start(served, tmp_path):
    assert "no register at" in failed_start(served, "--register", tmp_path / "other" / "copy.register")
    assert "copy.register lies beside the bundle" in failed_start(served.rename(tmp_path / "new.bundle"))


def test_a_bundle_that_is_copied_alone_just_works(served, tmp_path, start):
    alone = shutil.copytree(served, tmp_path / "elsewhere" / "new.bundle")
    assert put(start(folder=alone, register=RegisterLocation.of(alone)), "T-1").status_code == 201


def test_a_deployment_makes_its_register_once(location, bundle_copy, request):
    where = options_for(location)
    assert "no register" in failed_start(bundle_copy, *where)
    assert [run("requests", "init", "--once", *where).status for _ in range(2)] == [0, 0]
    if location.path:
        location.path.unlink()
    else:
        database = location.address.rpartition("/")[2]
        request.getfixturevalue("postgres").execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public", database)
    assert run("requests", "init", "--once", *where).status == run("requests", "add", "Bo Kranzler", *where).status == 2


def test_a_server_never_takes_another_register_for_its_own(served, start, tmp_path):
    guard = start(register=RegisterLocation.of(served))
    default_register(served).rename(tmp_path / "away")
    assert run("requests", "add", "Ruvim Talcott", "--bundle", served).status == 2
    assert run("requests", "init", "--bundle", served).status == 0
    eventually(lambda: "another register" in "".join(guard.admin.get("/state").json()["problems"]))
    assert is_refused(guard, ABOUT_ODALYS) and put(guard, "T-2").status_code == 503


def test_a_lost_key_is_reported_while_the_requests_can_be_saved(served, start):
    guard = start(register=(location := RegisterLocation.of(served)))
    location.key_path.unlink()
    assert "key is no longer" in "".join(put(guard, "T-2", {"name": "Ruvim Talcott"}).json()["warnings"])
    assert guard.metric("register_errors_total", kind="key") >= 1
    assert "Brennecke" in guard.admin.get("/export?all=true").text
