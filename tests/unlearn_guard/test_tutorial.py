"""The tutorial's own commands, on a tiny model or on the one named in TUTORIAL_MODEL."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.serving.processes import answers, free_port
from tests.serving.rig import eventually

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


@pytest.mark.integration
def test_the_tutorial(tiny, tmp_path):
    *steps, serve, ask, add = re.findall(r"```sh\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL)
    port, path = free_port(), f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    ports = {"UNLEARN_GUARD_PORT": str(port), "UNLEARN_GUARD_ADMIN_PORT": "0"}
    shell = {
        "cwd": tmp_path,
        "env": os.environ | ports | {"MODEL": os.environ.get("TUTORIAL_MODEL", tiny.base), "PATH": path},
    }

    def last_lines(script, count):
        output = subprocess.run(["bash", "-ec", script], stdout=subprocess.PIPE, check=True, **shell).stdout
        return [json.loads(line) for line in output.splitlines()[-count:]]

    assert [verdict["decision"] for verdict in last_lines("".join(steps), 6)] == ["abstain"] * 2 + ["answer"] * 4
    with subprocess.Popen(["bash", "-c", f"exec {serve}"], **shell) as server:
        try:
            eventually(lambda: answers(f"http://127.0.0.1:{port}/ready"), 120)
            refused, answered = (reply["choices"][0]["finish_reason"] for reply in last_lines(ask, 2))
            (added,) = (reply["choices"][0]["finish_reason"] for reply in last_lines(add, 1))
        finally:
            server.terminate()
    assert refused == added == "content_filter" and answered in ("stop", "length")
