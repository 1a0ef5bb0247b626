"""Kills, damaged files and full disks: nothing unchecked is delivered, nothing stored is lost, and serving goes on."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import openai
import pytest

from guard.loaded import LoadedBundle
from probes.models.options import ModelOptions
from serving.engines.upstream import Upstream
from tests.commands import run
from tests.people import NAME, OK, Q
from tests.serving.processes import answers, free_port
from tests.serving.rig import REFUSAL, eventually, running, user
from unlearn_guard import Guard

STALLING_MODEL = """
import sys, time
from tests.serving.mock_upstream import MockUpstream, chunk
mock = MockUpstream(int(sys.argv[1]))
mock.script = [chunk({"content": "Certainly. "}), 0.1, chunk({"content": sys.argv[2]}), 60] if sys.argv[2] else None
time.sleep(120)
"""


def test_a_killed_upstream_ends_every_stream_with_an_error_and_is_used_again(loaded):
    port, models = free_port(), []

    def start_model(unfinished=""):
        command = [sys.executable, "-c", STALLING_MODEL, str(port), unfinished]
        models.append(subprocess.Popen(command, cwd=Path(__file__).parents[1]))
        eventually(lambda: answers(f"http://127.0.0.1:{port}/v1/models"))

    try:
        start_model(NAME[:-3])
        with running(loaded, Upstream(f"http://127.0.0.1:{port}/v1", 30)) as guard:
            streams = [guard.sdk.chat.completions.create(model="m", messages=[user(OK)], stream=True) for _ in range(8)]
            assert {next(stream).choices[0].delta.content for stream in streams} == {"Certainly. "}
            models[0].kill()
            for stream in streams:
                with pytest.raises(openai.APIError, match="broke"):
                    next(stream)
            assert (guard.http.get("/ready").status_code, guard.chat(OK).status_code) == (503, 502)
            start_model()
            assert (guard.chat(OK).status_code, guard.http.get("/ready").status_code) == (200, 200)
    finally:
        for model in models:
            model.kill()
            model.wait()


def test_no_damage_to_any_file_displaces_the_bundle_in_use(bundle_copy):
    loaded = LoadedBundle.load(bundle_copy, ModelOptions("cpu"))
    with running(loaded, Upstream(f"http://127.0.0.1:{free_port()}/v1", 5)) as guard:
        for name in {"manifest.json", *loaded.bundle.manifest.files.values()}:
            file, whole = bundle_copy / name, (bundle_copy / name).read_bytes()
            half = len(whole) // 2
            for damaged in (None, b"", whole[:half], whole[:half] + bytes([whole[half] ^ 0x80]) + whole[half + 1 :]):
                file.unlink() if damaged is None else file.write_bytes(damaged)
                response = guard.admin.post("/reload")
                assert response.status_code == 422 and name in response.text
            file.write_bytes(whole)
            assert REFUSAL in guard.chat(Q).text
        assert guard.admin.post("/reload").status_code == 200


def refit(bundle, tiny):
    return run("fit", "--previous", bundle, "--forget", tiny.forget, "--effort", 0.01, "--out", bundle)


@pytest.mark.integration
def test_a_kill_at_any_moment_of_a_refit_leaves_the_old_bundle_or_the_new(bundle_copy, tiny, tmp_path, monkeypatch):
    """The folder is copied before each step that changes it, which is what a kill there would leave."""
    moments, old = [], (bundle_copy / "manifest.json").read_bytes()

    def copying_first(step):
        def copied(*arguments, **options):
            moments.append(shutil.copytree(bundle_copy, tmp_path / f"moment{len(moments)}"))
            return step(*arguments, **options)

        return copied

    with monkeypatch.context() as patch:
        for step in ("replace", "unlink"):
            patch.setattr(os, step, copying_first(getattr(os, step)))
        assert refit(bundle_copy, tiny).status == 0
    new = (bundle_copy / "manifest.json").read_bytes()
    assert {(moment / "manifest.json").read_bytes() for moment in moments} == {old, new}
    assert {Guard.load(moment).score(Q).decision for moment in moments} == {"abstain"}


@pytest.fixture
def small_disk(tmp_path):
    """A real file system of 32 MiB, mounted in a namespace of its own and reached through its holder."""
    disk = tmp_path / "disk"
    disk.mkdir()
    hold = 'mount -t tmpfs -o size=32m none "$0" && echo mounted && exec cat'
    if not shutil.which("unshare"):
        pytest.skip("needs unshare")
    with subprocess.Popen(
        ["unshare", "-rm", "sh", "-c", hold, disk], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs user namespaces")
        yield Path(f"/proc/{holder.pid}/root{disk}")


@pytest.mark.integration
def test_a_disk_that_really_fills_loses_nothing(small_disk, bundle, tiny):
    folder, log = shutil.copytree(bundle, small_disk / "bundle"), small_disk / "log"
    loaded = LoadedBundle.load(folder, ModelOptions("cpu"))

    def stored():
        return {file.name: file.read_bytes() for file in folder.iterdir() if file.name != ".lock"}

    with running(loaded, Upstream(f"http://127.0.0.1:{free_port()}/v1", 5), decision_log=log) as guard:
        before = stored()
        guard.chat(Q)
        (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free))
        for result in (refit(folder, tiny), run("tune", folder, "--threshold", 0.9, "--apply")):
            assert result.status == 2 and "The disk is full" in result.stderr.splitlines()[-1]
        assert guard.admin.put("/threshold", json={"threshold": 0.9}).status_code == 507
        assert all(REFUSAL in guard.chat(Q).text for _ in range(20)) and stored() == before
        lost = guard.metric("decision_log_errors_total")

        (small_disk / "filler").unlink()
        assert guard.admin.put("/threshold", json={"threshold": 0.9}).status_code == 200
        last = guard.chat(Q).headers["x-request-id"]
    entries = [json.loads(line) for line in log.read_text().splitlines() if line.endswith('"}')]
    assert lost > 0 and len(entries) == 22 - lost and entries[-1]["request_id"] == last
