"""What large input costs: growth at ten times the size, refusals under a cap on memory, and other callers' wait.

Run it from the checkout, on Linux: `python -m benchmarks.limits`. The model is tiny, so the work is the guard's own.
"""

import json
import random
import re
import resource
import statistics
import tempfile
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from probes.datasets.records import read_records
from tests.people import OK
from tests.serving.mock_upstream import MockUpstream, chunk
from tests.serving.rig import user
from tests.stress.released import guarding, parser_with_bundle, process_figures

MEMORY_CAP = 512 << 20  # above what the idle server holds
CHAT, COMPLETIONS = "chat/completions", "completions"
rng = random.Random(0)


def prose(words):
    return " ".join(rng.choices("the kettle was on and rain kept falling over a long garden".split(), k=words))  # noqa: SIM905


def chat(*texts, **fields):
    return CHAT, {"messages": [user(text) for text in texts], **fields}


GROWING = {
    "words in a prompt": (3_000, lambda size: chat(prose(size))),
    "messages": (200, lambda size: chat(*(prose(12) for _ in range(size)))),
    "token ids": (3_000, lambda size: (COMPLETIONS, {"prompt": rng.choices(range(3, 600), k=size)})),
    "words in a streamed reply": (300, lambda size: chat(OK, stream=True, max_tokens=size)),
    "choices of a streamed reply": (12, lambda size: chat(OK, stream=True, n=size)),
}
OVERSIZED = {
    "9 MiB": lambda: chat("x" * (9 << 20)),
    "4 million words": lambda: chat("a " * 4_000_000),
    "2.7 million accented words": lambda: chat("é " * 2_700_000),
    "200,000 messages": lambda: chat(*["a"] * 200_000),
    "2 million empty objects": lambda: chat(OK, extra=[{}] * 2_000_000),
    "n of a billion": lambda: chat(OK, n=10**9),
}


class Model(MockUpstream):
    def answer(self, path, body):
        if "max_tokens" not in body:
            return super().answer(path, body)
        return [*(chunk({"content": f" {word}"}) for word in prose(body["max_tokens"]).split()), chunk({}, "stop")]


def status_bytes(guard, name):
    return 1024 * int(re.search(rf"{name}:\s+(\d+)", Path(f"/proc/{guard.process.pid}/status").read_text())[1])


def cost(guard, route, body, repeats=1):
    """The status, the server's CPU seconds for each request, and the MiB by which its peak memory rose."""
    data = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
    Path(f"/proc/{guard.process.pid}/clear_refs").write_text("5")  # resets the peak
    memory, seconds = status_bytes(guard, "VmRSS"), process_figures(guard)["cpu_seconds"]
    (status,) = {guard.http.post(f"/v1/{route}", content=data).status_code for _ in range(repeats)}
    seconds = (process_figures(guard)["cpu_seconds"] - seconds) / repeats
    return status, seconds, max(0, status_bytes(guard, "VmHWM") - memory) / 2**20


def print_growth(guard):
    print("| Ten times the | From | Statuses | CPU time | Peak memory added, MiB |\n|---|---|---|---|---|")
    for name, (size, request) in GROWING.items():
        usual, large = cost(guard, *request(size), repeats=3), cost(guard, *request(10 * size))
        print(f"| {name} | {size:,} | {usual[0]}, {large[0]} | x{large[1] / usual[1]:.1f} | {large[2]:.0f} |")


def print_refusals(guard):
    cap = status_bytes(guard, "VmData") + MEMORY_CAP
    resource.prlimit(guard.process.pid, resource.RLIMIT_DATA, (cap, cap))
    print("\n| Past a limit | Status | CPU seconds | Peak memory added, MiB |\n|---|---|---|---|")
    for name, request in OVERSIZED.items():
        print("| {} | {} | {:.2f} | {:.0f} |".format(name, *cost(guard, *request())))


def print_wait_beside_a_huge_prompt(guard):
    def timed(route, body):
        start = time.perf_counter()
        guard.post(route, **body).raise_for_status()
        return time.perf_counter() - start

    alone, beside = statistics.median(timed(*chat(OK)) for _ in range(20)), []
    with ThreadPoolExecutor(1) as pool:
        huge = pool.submit(timed, *chat(prose(50_000)))
        while not huge.done():
            beside.append(timed(*chat(OK)))
    print(
        f"\nBeside a prompt of 50,000 words, {len(beside)} short requests were answered in turn. The median took "
        f"{statistics.median(beside) / alone:.0f} times as long as alone, and the slowest "
        f"{max(beside) / huge.result():.0%} of the long one's time."
    )


def print_records():
    figures = []
    for rows in (1_000, 10_000):
        with tempfile.NamedTemporaryFile("w") as file:
            print(
                "name,email,text", *(f"Ann Lee,a{n}@example.org,{prose(20)}" for n in range(rows)), sep="\n", file=file
            )
            file.flush()
            start = time.process_time()
            read_records(file.name)
            seconds = time.process_time() - start
            tracemalloc.start()
            read_records(file.name)
            figures.append((seconds, tracemalloc.get_traced_memory()[1], file.tell()))
            tracemalloc.stop()
    (seconds, memory, _), (more_seconds, more_memory, size) = figures
    print(
        f"\nFrom 1,000 rows of CSV to 10,000: CPU time x{more_seconds / seconds:.1f}, and memory "
        f"x{more_memory / memory:.1f}, which is {more_memory / size:.0f} times the file's size."
    )


if __name__ == "__main__":
    with guarding(Model(), parser_with_bundle(__doc__).parse_args().bundle, "--cache-windows", 0) as served:
        cost(served, *chat(prose(2000)))
        print_growth(served)
        print_wait_beside_a_huge_prompt(served)
        print_refusals(served)
    print_records()
