import errno
import signal
import subprocess
import sys

import pytest

from probes.atomic import new_folder, write_file
from probes.errors import UserError

# A real SIGKILL, at the last moment: everything has been written, and nothing renamed.
KILLED = """
import os, signal, sys
from pathlib import Path
from probes.atomic import new_folder, write_file
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
target = Path(sys.argv[1])
"""


def killed(code, target):
    assert subprocess.run([sys.executable, "-c", KILLED + code, target]).returncode == -signal.SIGKILL


def test_a_kill_leaves_the_old_file(tmp_path):
    write_file(tmp_path / "file", b"old")
    killed("write_file(target, b'new')", tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == b"old"


def test_a_kill_leaves_no_folder_and_the_next_run_clears_up(tmp_path):
    killed("with new_folder(target) as folder: (folder / 'first').touch()", tmp_path / "out")
    assert not (tmp_path / "out").exists() and list(tmp_path.rglob("first"))
    with new_folder(tmp_path / "out") as folder:
        (folder / "second").touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["out", "second"]


def test_a_second_writer_is_refused_and_harms_nothing(tmp_path):
    with new_folder(tmp_path / "out") as folder:
        (folder / "first").touch()
        with pytest.raises(UserError, match="Another run is writing"), new_folder(tmp_path / "out"):
            pass
    assert (tmp_path / "out" / "first").exists()


def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "file").touch(0o600)
    write_file(tmp_path / "file", b"new")
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o600


def test_a_folders_files_follow_the_umask(tmp_path):
    with new_folder(tmp_path / "out") as folder:
        (folder / "weights").touch(0o600)
        (folder / "config").touch()
    assert len({file.stat().st_mode for file in (tmp_path / "out").iterdir()}) == 1


def test_a_failure_names_the_folder_unless_it_is_about_another_file(tmp_path):
    with pytest.raises(OSError) as raised, new_folder(tmp_path / "out"):
        raise Exception("I/O error: No space left on device (os error 28)")
    assert (raised.value.errno, raised.value.filename) == (errno.ENOSPC, str(tmp_path / "out"))
    with pytest.raises(OSError, match="absent"), new_folder(tmp_path / "out"):
        (tmp_path / "absent").read_bytes()
    assert not list(tmp_path.iterdir())
