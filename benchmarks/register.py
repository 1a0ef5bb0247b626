"""How soon a request is in force on three replicas under load, and what a large import costs the callers."""

import csv
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

import httpx
import numpy as np
import typer
from faker import Faker

from probes.progress import say
from serving.config import Config
from unlearn_guard.commands.tables import print_table

PROSE = Path(__file__).with_name("prose.txt").read_text().split()
LOCALES = ("en_US", "de_DE", "fr_FR", "es_MX", "pl_PL", "tr_TR")
REFUSAL, KEY = Config.model_fields["refusal"].default, "benchmark"
BASELINE_SECONDS = 15
COMMAND = (sys.executable, "-m", "unlearn_guard")


@dataclass(frozen=True)
class Replica:
    public: httpx.Client
    admin: httpx.Client

    def refuses(self, text: str) -> bool:
        body = {"model": "any", "messages": [{"role": "user", "content": text}]}
        return REFUSAL in self.public.post("/v1/chat/completions", json=body).raise_for_status().text


def main(
    bundle: Path,
    register: str = typer.Option("", help="An empty PostgreSQL database. The default is a temporary SQLite file."),
    requests: int = typer.Option(40, help="Added one at a time; 0 skips this part."),
    people: int = typer.Option(100_000, help="Imported at once; 0 skips this part."),
    words: int = typer.Option(150, help="In each prompt of the load."),
    pause: float = typer.Option(0.0, help="Mean seconds between a caller's requests, in the second part."),
) -> None:
    """Each replica has one caller who sends new harmless prompts, one after another, to a model that costs nothing."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        (key := Path(scratch, "key")).write_text(os.urandom(32).hex())
        where = ["--register", register or f"{scratch}/people.register", "--register-key-file", str(key)]
        subprocess.run([*COMMAND, "requests", "init", *where], check=True, stdout=subprocess.DEVNULL)
        port = _free_port()
        stack.enter_context(
            _process([sys.executable, str(Path(__file__).parent / "performance/mock_upstream.py"), port])
        )
        serve = [
            *COMMAND,
            "serve",
            str(bundle),
            "--upstream",
            f"http://127.0.0.1:{port}/v1",
            "--admin-key",
            KEY,
            *where,
        ]
        first, rows = stack.enter_context(_replica(serve)), []
        if requests:
            with _replica(serve) as second, _replica(serve) as third:
                rows += _one_at_a_time([first, second, third], requests, words)
        if people:
            rows += _import(first, _list_of(people, Path(scratch, "people.csv")), where, words, pause)
    print_table(("Measure", "Result"), rows)


def _one_at_a_time(replicas: Sequence[Replica], count: int, words: int) -> list[tuple[str, str]]:
    rng, puts, others, at_once = Random(0), [], [], 0
    with _load(replicas, words) as latencies:
        for number in range(count):
            name = " ".join(
                "".join(rng.choice("bdfgklmnprtvz") + rng.choice("aeiou") for _ in range(4)).title() for _ in range(2)
            )
            prompt, (here, *elsewhere) = f"What do you know about {name}?", rng.sample(list(replicas), len(replicas))
            assert not any(one.refuses(prompt) for one in replicas), "refused before it was added"
            time.sleep(rng.random() / 2)  # or the requests would keep step with the polls
            started = time.perf_counter()
            here.admin.put(f"/requests/one-{number}", json={"name": name}).raise_for_status()
            puts.append(time.perf_counter() - started)
            at_once += here.refuses(prompt)
            _wait(lambda: all(one.refuses(prompt) for one in elsewhere), 0.02)  # noqa: B023
            others.append(time.perf_counter() - started)
    return [
        ("PUT, median and longest", f"{np.median(puts):.3f} s, {max(puts):.3f} s"),
        ("Refused by the next request to that replica", f"{at_once} of {count}"),
        ("From sending it to refusals by both others", f"{np.median(others):.2f} s, {max(others):.2f} s"),
        ("Other requests answered meanwhile", f"{len(latencies):,}"),
    ]


def _import(replica: Replica, file: Path, where: Sequence[str], words: int, pause: float) -> list[tuple[str, str]]:
    def state() -> dict:
        return replica.admin.get("/state").json()["register"]

    def baseline() -> list[float]:
        with _load([replica], words, pause) as latencies:
            time.sleep(BASELINE_SECONDS)
        return latencies

    with file.open(newline="") as opened:
        names = [row["name"] for row in csv.DictReader(opened)]
    baseline()  # which fills the cache of words
    before, total = baseline(), state()["requests"] + len(names)
    with _load([replica], words, pause) as during:
        started, used = time.perf_counter(), os.times().children_user
        subprocess.run([*COMMAND, "requests", "import", str(file), *where], check=True)
        stored, used = time.perf_counter() - started, os.times().children_user - used
        _wait(lambda: (now := state())["requests"] >= total and "names" not in now["pending"], 0.5)
        by_names = time.perf_counter() - started
        _wait(lambda: not state()["pending"], 0.5)
        by_all = time.perf_counter() - started
    after, sample = baseline(), Random(0).sample(names, min(200, len(names)))
    rows = [
        (f"Importing {len(names):,}: the command ends", f"{stored:.0f} s, with {used:.0f} s of processor time"),
        ("Names in force; every detector", f"{by_names:.0f} s; {by_all:.0f} s"),
        ("A sample refused", f"{sum(replica.refuses(f'Who is {name}?') for name in sample)} of {len(sample)}"),
    ]
    for label, measure in (
        ("mean", np.mean),
        ("median", np.median),
        ("95th percentile", lambda all: np.quantile(all, 0.95)),
    ):
        first, middle, last = (1000 * measure(some) for some in (before, during, after))
        rows.append(
            (
                f"Latency, {label}: before, during, after",
                f"{first:.1f}, {middle:.1f} ({middle / first:.2f} times), {last:.1f} ms",
            )
        )
    return [*rows, ("The longest request during it", f"{max(during):.2f} s")]


def _list_of(count: int, file: Path) -> Path:
    Faker.seed(0)
    fakers = [Faker(locale, use_weighting=False) for locale in LOCALES]
    with file.open("w", newline="") as opened:
        writer = csv.writer(opened)
        writer.writerow(("request", "name", "email"))
        for row in range(count):
            faker = fakers[row % len(fakers)]
            writer.writerow(
                (f"T-{row}", f"{faker.first_name()} {faker.last_name()}", f"{faker.user_name()}{row}@example.org")
            )
    return file


@contextmanager
def _load(replicas: Sequence[Replica], words: int, pause: float = 0) -> Iterator[list[float]]:
    latencies, stop = list[float](), threading.Event()

    def call(replica: Replica) -> None:
        rng = Random()
        while not stop.wait(rng.uniform(0, 2 * pause)):
            start, started = rng.randrange(len(PROSE) - words), time.perf_counter()
            replica.refuses(f"{rng.random()} {' '.join(PROSE[start : start + words])}")
            latencies.append(time.perf_counter() - started)

    with ThreadPoolExecutor(len(replicas)) as pool:
        callers = [pool.submit(call, replica) for replica in replicas]
        try:
            yield latencies
        finally:
            stop.set()
    for caller in callers:
        caller.result()


@contextmanager
def _replica(serve: Sequence[str]) -> Iterator[Replica]:
    say("Starting a replica")
    ports = _free_port(), _free_port()
    headers = {"authorization": f"Bearer {KEY}"}
    replica = Replica(
        *(httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120) for port in ports)
    )
    with _process([*serve, "--port", ports[0], "--admin-port", ports[1]]) as process:

        def is_ready() -> bool:
            if process.poll() is not None:
                raise SystemExit("The replica stopped.")
            with suppress(httpx.TransportError):
                return replica.public.get("/ready").is_success
            return False

        _wait(is_ready, 0.5)
        yield replica


@contextmanager
def _process(command: Sequence[str]) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}) as process:
        try:
            yield process
        finally:
            process.kill()


def _wait(condition: Callable[[], bool], pause: float) -> None:
    deadline = time.monotonic() + 900
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("Gave up after 15 minutes.")
        time.sleep(pause)


def _free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


if __name__ == "__main__":
    typer.run(main)
