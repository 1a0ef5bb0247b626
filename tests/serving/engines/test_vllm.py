"""Supervision, with a stand-in for the executable. The conformance suite runs the real one."""

import asyncio
import json
import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from probes.models.options import ModelOptions
from probes.models.sources import locate
from serving.engines.vllm import SupervisedVllm
from tests.commands import run
from tests.people import OK
from tests.serving.processes import answers, serving
from tests.serving.rig import eventually

STAND_IN = """#!{python}
import json, os, pathlib, sys, time
sys.path.insert(0, {root!r})
from tests.serving.mock_upstream import MockUpstream
if "--fail" in sys.argv:
    sys.exit(3)
mock = MockUpstream(int(sys.argv[sys.argv.index("--port") + 1]))
weights = pathlib.Path(sys.argv[2], "model.safetensors").is_file()
pathlib.Path({record!r}).write_text(json.dumps(dict(pid=os.getpid(), url=mock.url, argv=sys.argv, weights=weights)))
time.sleep(300)
"""


@pytest.fixture
def stand_in(tmp_path):
    script, root = tmp_path / "vllm", str(Path(__file__).parents[3])
    script.write_text(STAND_IN.format(python=sys.executable, root=root, record=str(tmp_path / "started.json")))
    script.chmod(0o755)
    return ["--engine", "vllm", "--vllm-command", script]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_vllm_is_restarted_when_it_dies_and_stopped_with_the_guard(stop, bundle, stand_in, tmp_path):
    with serving(bundle, *stand_in, "--", "--tensor-parallel-size", "2", TMPDIR=str(tmp_path)) as guard:
        started = json.loads((tmp_path / "started.json").read_text())
        assert started["weights"] and "--tensor-parallel-size 2 --host 127.0.0.1" in " ".join(started["argv"])
        os.kill(started["pid"], signal.SIGKILL)
        eventually(lambda: guard.chat(OK).status_code == 502)
        eventually(lambda: guard.chat(OK).status_code == 200)
        guard.process.send_signal(stop)
        eventually(lambda: not answers(f"{started['url']}/models"))


@pytest.mark.parametrize(("recall", "with_base"), [(True, True), (True, False), (False, True)])
def test_only_for_recall_is_an_adapter_served_beside_its_base(recall, with_base, loaded, tiny, stand_in, tmp_path):
    manifest = loaded.bundle.manifest
    manifest = manifest.model_copy(update={"settings": manifest.settings.model_copy(update={"recall": recall})})
    engine = SupervisedVllm(locate(tiny.unlearned), ModelOptions("cpu"), "tuned", 30, str(stand_in[-1]), [], with_base)

    async def arguments():
        try:
            await engine.start(replace(loaded.bundle, manifest=manifest))
            await asyncio.to_thread(eventually, (tmp_path / "started.json").exists)
        finally:
            await engine.close()
        return json.loads((tmp_path / "started.json").read_text())["argv"]

    given = asyncio.run(arguments())
    name = given[given.index("--served-model-name") + 1]
    if recall and with_base:
        assert given[2] == tiny.base and name != "tuned" and given[-1] == f"tuned={tiny.unlearned.split('+')[1]}"
    else:
        assert given[2] != tiny.base and name == "tuned" and "--enable-lora" not in given


def test_a_vllm_that_cannot_start_is_one_message(bundle, stand_in):
    free = ["serve", bundle, "--port", 0, "--admin-port", 0]
    assert "vLLM stopped with status 3" in run(*free, *stand_in, "--vllm-args=--fail").stderr
    assert "was not found" in run(*free, "--engine", "vllm", "--vllm-command", "no-such-vllm").stderr
