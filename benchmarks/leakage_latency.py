"""What continuous probes cost a caller, on the embedded engine, where they compete for the same model and scorer.

    python -m benchmarks.leakage_latency BUNDLE [--budget 0.1]

One server has periods with nobody to probe and periods with more people than it can finish, in turns. With
`--budget 1` probes never rest, which is the control. A period starts with a probe, so it must last
longer than one probe and its rest.
"""

import sys
import tempfile
import time
from itertools import count
from pathlib import Path
from random import Random

import numpy as np
import typer
from faker import Faker

from guard.register.location import RegisterLocation
from guard.register.store import Register
from tests.deploy.programs import free_port, server
from tests.serving.rig import ADMIN_KEY, Endpoint

PROSE = Path(__file__).with_name("prose.txt").read_text().split()


def latencies(guard: Endpoint, seconds: float, rng: Random) -> list[float]:
    """Of one caller, who sends a new prompt after a short pause."""
    found, until = [], time.monotonic() + seconds
    while time.monotonic() < until:
        prompt, started = " ".join(rng.sample(PROSE, 20)), time.perf_counter()
        guard.chat(prompt, max_tokens=8, temperature=0).raise_for_status()
        found.append(time.perf_counter() - started)
        time.sleep(rng.uniform(0, 0.04))
    return found


def main(bundle: Path, budget: float = 0.1, rounds: int = 2, seconds: float = 60, people: int = 12) -> None:
    rng, faker, ids, ports = Random(0), Faker(), count(), (free_port(), free_port())
    faker.seed_instance(0)
    guard = Endpoint(*(f"http://127.0.0.1:{port}" for port in ports))
    without, beside = [], []
    with tempfile.TemporaryDirectory() as scratch:
        serve = [sys.executable, "-m", "unlearn_guard", "serve", bundle.absolute(), "--admin-key", ADMIN_KEY]
        Register(RegisterLocation(register := f"{scratch}/people.register")).create()
        serve += ["--port", ports[0], "--admin-port", ports[1], "--register", register]
        serve += ["--probe-every", "1h", "--probe-budget", budget]
        with server(["env", f"PYTHONPATH={Path.cwd()}", *serve], f"{guard.url}/ready", Path(scratch)):
            latencies(guard, 5, rng)
            for _ in range(rounds):
                without += latencies(guard, seconds, rng)
                added = [f"/requests/r-{next(ids)}" for _ in range(people)]
                for path in added:
                    fields = {"city": faker.city(), "job": faker.job()}
                    guard.admin.put(path, json={"name": faker.name(), "fields": fields}).raise_for_status()
                beside += latencies(guard, seconds, rng)
                for path in added:
                    guard.admin.delete(path).raise_for_status()
                time.sleep(0.5)
            finished = guard.metric("probes_total", result="ok")
    print(f"Requests: {len(without)} without probes, {len(beside)} beside them. People probed: {finished:.0f}")
    for percent in (50, 95):
        before, after = (1000 * np.percentile(some, percent) for some in (without, beside))
        print(f"p{percent}: {before:.1f} ms, then {after:.1f} ms ({after / before - 1:+.1%})")


if __name__ == "__main__":
    typer.run(main)
