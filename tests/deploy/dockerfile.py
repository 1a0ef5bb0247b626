"""The Dockerfile without a container engine.

`python -m tests.deploy.dockerfile` replays its build stage in an empty folder, and tries what that installed.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.deploy.files import ROOT

# Run by the installed interpreter, away from the checkout.
_COMPLETE = """
import importlib, pkgutil
for name in ("probes", "guard", "serving", "unlearn_guard"):
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, name + "."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
from guard.bundle.store import Bundle
from unlearn_guard.commands.demo import DEMO_BUNDLE
Bundle.open(DEMO_BUNDLE).verify()
"""


def stages():
    """Each a list of (instruction, text)."""
    lines = [line for line in (ROOT / "Dockerfile").read_text().splitlines() if not line.lstrip().startswith("#")]
    found = []
    for line in filter(None, "\n".join(lines).replace("\\\n", " ").splitlines()):
        instruction, text = line.split(maxsplit=1)
        if instruction == "FROM":
            found.append([])
        found[-1].append((instruction, text))
    return found


def final_command(instruction):
    text = dict(stages()[-1])[instruction]
    return json.loads(text[text.index("[") :])


def build_context():
    patterns = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    first, *allowed, last = patterns
    assert (first, last) == ("*", "**/__pycache__") and all(name.startswith("!") for name in allowed)
    return [name[1:] for name in allowed]


def replay(folder):
    venv, source = folder / "venv", folder / "source"
    source.mkdir()
    # The index is pip's own unless the caller names one. Byte-code is left out to save time.
    arguments = {"VENV": str(venv), "TORCH_INDEX": os.environ.get("TORCH_INDEX", ""), "PIP_COMPILE": "false"}
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | arguments
    env |= {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "PIP_QUIET": "1"}
    for instruction, text in stages()[0]:
        print(instruction, text, flush=True)
        if instruction == "RUN":
            subprocess.run(["sh", "-c", text], cwd=source, env=env, check=True)
        elif instruction == "COPY":
            _copy(text, source)
        elif instruction in ("ARG", "ENV"):
            name, _, value = text.partition("=")
            env[name] = arguments.get(name, value)
        else:
            assert instruction in ("FROM", "WORKDIR"), f"{instruction} cannot be replayed."
    shutil.rmtree(source)
    env["PATH"] = str(venv / "bin")
    for command in (["python", "-c", _COMPLETE], [*final_command("ENTRYPOINT"), *final_command("CMD"), "--help"]):
        subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL)


def _copy(text, target):
    name, destination = text.split()
    assert destination == "." and name in [".", *build_context()], f"COPY {text} cannot be replayed."
    for one in build_context() if name == "." else [name]:
        if (ROOT / one).is_dir():
            shutil.copytree(ROOT / one, target / one, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / one, target)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        replay(Path(scratch))
    print("The Dockerfile's install steps give a working unlearn-guard.")
