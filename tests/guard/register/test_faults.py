"""Real kills and a real full disk: no acknowledged request is lost, and none is half applied."""

import random
import subprocess
import sys
from contextlib import closing

import pytest

from guard.register import activity
from guard.register.errors import RegisterFull, RegisterUnavailable
from guard.register.location import RegisterLocation
from guard.register.request import ErasureRequest
from guard.register.store import Register
from probes.errors import UserError
from tests.registers import PASSWORD, small_disk

pytestmark = pytest.mark.integration

# Each writer is a fork, so that a round does not pay for the imports. It acknowledges a batch by printing its name.
WRITERS = """
import os, signal, sys, time
from pathlib import Path
import alembic.command, psycopg
from guard.register.location import RegisterLocation
from guard.register.request import ErasureRequest
from guard.register.store import Register

def write(name):
    register = Register(RegisterLocation(sys.argv[1], Path(sys.argv[2]) if sys.argv[2] else None))
    for batch in range(10**6):
        size = 300 if batch % 3 == 2 else 1
        ids = [f"{name}.{batch}.{size}:{row}" for row in range(size)]
        register.put_all(ids, lambda id, _: ErasureRequest(name=f"Name {id}", records=(id * 20,)), "import")
        os.write(1, f"{name}.{batch}.{size}\\n".encode())

for round, seconds in enumerate(map(float, sys.argv[3:])):
    children = [os.fork() or write(f"r{round}w{writer}") for writer in range(2)]
    time.sleep(seconds)
    for child in children:
        os.kill(child, signal.SIGKILL)
    assert [os.waitpid(child, 0)[1] for child in children] == [signal.SIGKILL] * 2
"""


def test_two_writers_killed_at_any_moment_lose_nothing_that_was_acknowledged(location, register):
    moments = random.Random(0)
    # The first kills fall into the making of the register and its key.
    seconds = [0.01 * round for round in range(10)] + [moments.uniform(0.05, 0.4) for _ in range(20)] + [1.5]
    command = [sys.executable, "-c", WRITERS, location.address, location.key_file or "", *map(str, seconds)]
    acknowledged = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
    stored, batches = register.latest(), {}
    for id, one in stored.items():
        assert one.request == ErasureRequest(name=f"Name {id}", records=(id * 20,))
        batches.setdefault(id.partition(":")[0], []).append(id)
    assert any(name.endswith(".300") for name in acknowledged) and set(acknowledged) <= set(batches)
    assert [name for name, ids in batches.items() if len(ids) != int(name.rpartition(".")[2])] == []
    assert [one.event for one in stored.values()] == list(range(1, register.last_event() + 1))


def test_a_full_disk_refuses_a_write_and_keeps_the_rest(tmp_path):
    script = f"""
from pathlib import Path
from tests.guard.register.test_faults import fill_the_disk
fill_the_disk(Path({str(tmp_path / "disk")!r}))
"""
    with small_disk(tmp_path / "disk", "1m") as inside:
        subprocess.run([*inside, sys.executable, "-c", script], check=True)


def fill_the_disk(disk):
    register, request = (
        Register(RegisterLocation(str(disk / "r"))),
        ErasureRequest(name="Ruvim Talcott", records=("x" * 9000,)),
    )

    def fill():
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(2 << 20))

    fill()
    with pytest.raises(UserError, match="disk is full"):
        register.put("first", request, "api")
    (disk / "filler").unlink()
    register.put("kept", request, "api")
    with pytest.raises(RegisterFull):
        register.put_all([f"p{number}" for number in range(500)], lambda *_: request, "import")
    fill()
    with pytest.raises(RegisterFull):
        register.put("lost", request, "api")
    assert list(Register(register.location).latest()) == ["kept"]
    (disk / "filler").unlink()
    assert register.put("lost", request, "api") == "added" and activity.history_of(register, "lost")[0]["event"] == 2


def test_postgresql_keeps_what_it_acknowledged_through_a_crash_and_is_used_again(postgres, tmp_path):
    with closing(Register(postgres.new_register(tmp_path))) as register:
        register.put("kept", ErasureRequest(name="Ruvim Talcott"), "api")
        with postgres.crashed(), pytest.raises(RegisterUnavailable, match="cannot be written") as error:
            register.put("lost", ErasureRequest(name="Wenna Ashgrove"), "api")
        assert PASSWORD not in str(error.value) and list(register.latest()) == ["kept"]
