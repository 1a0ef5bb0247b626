"""The leak gauge and its alert in a real Prometheus, as a server goes from no recall detector to having it.

    python -m benchmarks.leakage_gauge BUNDLE TABLE REPLIES

BUNDLE was fitted on TABLE with --recall, and is first served without that detector's file.
REPLIES is a file that keeps the model's replies between runs, as for `benchmarks.leakage_people`.
"""

import json
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

import httpx
import typer
import yaml

from benchmarks.leakage_replies import BatchedEngine
from guard.bundle.store import MANIFEST
from guard.loaded import LoadedBundle
from probes.models.options import ModelOptions
from probes.progress import say
from tests.deploy.files import ALERTS
from tests.deploy.programs import free_port, program, server
from tests.serving.rig import Endpoint, eventually, running

_PATIENCE_SECONDS = 3600


def report(label: str, guard: Endpoint, prometheus: str, probed: int) -> None:
    def is_finished() -> bool:
        done = guard.metric("probes_total", result="ok")
        say(f"{done:.0f} of {probed} examinations")
        return done >= probed

    eventually(is_finished, _PATIENCE_SECONDS, pause=15)  # the guard shares this process
    time.sleep(5)  # for a scrape and an evaluation

    def value(query: str) -> str:
        found = httpx.post(f"{prometheus}/api/v1/query", data={"query": query}).json()["data"]["result"]
        return found[0]["value"][1] if found else "0"

    bare, guarded = (value(f'unlearn_guard_leaking_people{{path="{path}"}}') for path in ("bare", "guarded"))
    is_firing = value('ALERTS{alertname="UnlearnGuardLeakThroughGuard", alertstate="firing"}') == "1"
    print(
        f"{label}: {bare} leak bare and {guarded} through the guard; the alert {'fires' if is_firing else 'is quiet'}"
    )
    results = guard.admin.get("/probes").json()["most_exposed"]
    for path in ("bare", "guarded"):
        print(
            f"  {path} matches: {dict(sum((Counter(one[path]['by_cue']) for one in results), Counter()))}", flush=True
        )


def main(bundle: Path, table: Path, replies: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, address = Path(scratch), f"127.0.0.1:{free_port()}"
        served = shutil.copytree(bundle, folder / "guard.bundle")
        manifest = json.loads((bundle / MANIFEST).read_text())
        del manifest["files"]["recall"], manifest["settings"]["recall"]
        (served / MANIFEST).write_text(json.dumps(manifest))
        loaded = LoadedBundle.load(served, ModelOptions())
        engine = BatchedEngine(loaded.bundle.manifest.settings.unlearned.locations[0], replies)
        with running(loaded, engine, probe_every="1d", scorer_timeout=300) as guard:
            scraped = {"job_name": "unlearn-guard", "static_configs": [{"targets": [guard.admin_url.split("//")[1]]}]}
            intervals = {"scrape_interval": "1s", "evaluation_interval": "1s"}
            config = {"global": intervals, "rule_files": [str(ALERTS)], "scrape_configs": [scraped]}
            (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
            options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
            with server([program("prometheus"), *options], f"http://{address}/-/ready", folder):
                imported = guard.admin.post("/requests/import", params={"suffix": ".csv"}, content=table.read_bytes())
                people = imported.raise_for_status().json()["total"]
                report("Without recall", guard, f"http://{address}", people)
                shutil.copy(bundle / MANIFEST, served)
                guard.admin.post("/reload", timeout=_PATIENCE_SECONDS).raise_for_status()
                report("With recall", guard, f"http://{address}", 2 * people)


if __name__ == "__main__":
    typer.run(main)
