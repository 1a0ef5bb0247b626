"""Running other programs, and servers on loopback."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import httpx
import pytest


def program(name):
    return shutil.which(name) or pytest.fail(f"{name} is not on PATH. Run .ci/install-deploy-tools.", pytrace=False)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, seconds=30):
    """Repeat `check` until its assertions hold."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return check()
        except (AssertionError, httpx.TransportError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


@contextmanager
def server(command, ready_url, folder, env=None):
    log = folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(list(map(str, command)), cwd=folder, env=env, stdout=output, stderr=output)

    def is_ready():
        if process.poll() is not None:
            pytest.fail(f"{command[0]} stopped:\n{log.read_text()}", pytrace=False)
        assert httpx.get(ready_url).status_code == 200, log.read_text()

    try:
        eventually(is_ready, seconds=180)
        yield
    finally:
        process.kill()
        process.wait()
