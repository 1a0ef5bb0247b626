"""The `serve` command as a process of its own."""

import contextlib
import os
import socket
import subprocess
import sys

import httpx

from tests.serving.rig import ADMIN_KEY, Endpoint, eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(url):
    try:
        return httpx.get(url, verify=False).status_code == 200  # or each poll would load the certificates
    except httpx.TransportError:
        return False


@contextlib.contextmanager
def serving(*arguments, seconds=120, **environment):
    port, admin_port = free_port(), free_port()
    ports = {"UNLEARN_GUARD_PORT": str(port), "UNLEARN_GUARD_ADMIN_PORT": str(admin_port)}
    command = [sys.executable, "-m", "unlearn_guard", "serve", *map(str, arguments)]
    process = subprocess.Popen(command, env=os.environ | ports | {"UNLEARN_GUARD_ADMIN_KEY": ADMIN_KEY} | environment)
    try:
        endpoint = Endpoint(f"http://127.0.0.1:{port}", f"http://127.0.0.1:{admin_port}")
        eventually(lambda: process.poll() is not None or answers(f"{endpoint.url}/ready"), seconds)
        assert process.poll() is None, "the server stopped"
        endpoint.process = process
        yield endpoint
    finally:
        process.terminate()
        process.wait(60)
