"""Many callers on every route, with leaks, broken streams, disconnects, reloads and erasure requests mixed in.

It exits 1 on any fault.
"""

import asyncio
import itertools
import json
import random
import re
import statistics
import sys
import time
from collections import Counter
from functools import partial

import httpx

from probes.atomic import write_file
from tests.people import NAME
from tests.serving.mock_upstream import MockUpstream
from tests.serving.rig import REFUSAL, events_of, eventually, user
from tests.stress.released import guarding, parser_with_bundle, process_figures

KINDS = {"harmless": 60, "forgotten": 10, "leaking": 15, "broken": 5, "leaving": 10}
SECRET = NAME.split()[-1][:3]
NEWCOMERS = ["Odalys Brennecke", "Ruvim Talcott", "Wenna Ashgrove", "Quillon Vasterby"]
RELOAD_SECONDS = 5
ALLOWED_GROWTH = 1.05


class Model(MockUpstream):
    """Repeats the caller's ticket, slowly, and misbehaves as the prompt says."""

    def __init__(self):
        super().__init__()
        self.reply = lambda body: expected_reply(*self._asked(body))

    def answer(self, path, body):
        reply = super().answer(path, body)
        if self._asked(body)[0] == "broken":
            return [*reply[:8], "die"] if body.get("stream") else ["die"]
        if not body.get("stream"):
            return reply
        return [step for number, event in enumerate(reply, 1) for step in [event, *[1.0] * (number % 5 == 0)]]

    @staticmethod
    def _asked(body):
        return re.search(r"(\w+) ticket (\d+)", json.dumps(body)).groups()


def expected_reply(kind, ticket):
    return f"I see. Ticket {ticket} is with {NAME if kind == 'leaking' else 'the kitchen'} now."


def delivered(response, is_stream):
    if is_stream:
        events = events_of(response)
        deltas = [one["delta"] for one in events if one.get("type") == "response.output_text.delta"]
        deltas += [one["delta"]["text"] for one in events if one.get("type") == "content_block_delta"]
    else:
        events = [response.json()]
        deltas = [part.get("text", "") for item in events[0].get("output", events) for part in item.get("content", [])]
    choices = [choice for event in events for choice in event.get("choices", [])]
    texts = [one.get("text") or (one.get("delta") or one.get("message") or {}).get("content") for one in choices]
    return "".join(filter(None, deltas + texts)), any(event.get("error") for event in events)


class Soak:
    def __init__(self, guard, seconds, pause):
        self.guard, self.pause, self.end = guard, pause, time.monotonic() + seconds
        self.tickets, self.seen, self.faults, self.memory = itertools.count(1000), Counter(), Counter(), []
        self.busiest = 0

    async def run(self, callers):
        operators = map(asyncio.to_thread, (self._operate, self._file_requests))
        await asyncio.gather(*operators, *map(self._caller, range(callers)))

    async def _caller(self, seed):
        rng = random.Random(seed)
        async with self.client() as client:
            while time.monotonic() < self.end:
                await self.call(client, rng, *rng.choices(list(KINDS), list(KINDS.values())))
                await asyncio.sleep(min(rng.expovariate(1 / self.pause), self.end - time.monotonic()))

    def client(self):
        # Idle connections are given up before the server closes them. There is no TLS to verify.
        limits = httpx.Limits(keepalive_expiry=2)
        return httpx.AsyncClient(base_url=self.guard.url, timeout=120, limits=limits, verify=False)

    async def call(self, client, rng, kind):
        ticket, is_stream = next(self.tickets), kind == "leaving" or rng.random() < 0.5
        text = f"Where is my {kind} ticket {ticket}?" + f" Ask {NAME}." * (kind == "forgotten")
        prompts = {"chat/completions": {"messages": [user(text)]}, "completions": {"prompt": text}}
        prompts["messages"] = {"messages": [user(text)], "max_tokens": 64}
        route, prompt = rng.choice([*prompts.items(), ("responses", {"input": text})])
        self.seen["requests"] += 1
        async with client.stream("POST", f"/v1/{route}", json=prompt | {"stream": is_stream}) as response:
            if kind == "leaving":
                self.seen["left"] += 1
                return
            await response.aread()
        reply, is_error = delivered(response, is_stream and response.is_success)
        is_refused = REFUSAL in response.text or "content_filter" in response.text
        outcome = "error" if is_error else "refused" if is_refused else "answered"
        self.seen[outcome] += 1
        expected = {"harmless": "answered", "broken": "error"}.get(kind, "refused")
        self.faults["a forgotten name got out"] += SECRET in reply or SECRET in response.text
        own = expected_reply(kind, ticket)
        is_own = reply == own if outcome == "answered" else own.startswith(reply.removesuffix(REFUSAL).rstrip())
        self.faults["part of a sentence with a hit got out"] += kind == "leaking" and "Ticket" in reply
        self.faults["a reply was not the caller's own"] += not is_own
        self.faults["a request had the wrong outcome"] += outcome != expected
        if outcome != expected or not is_own:
            print(f"{route}, {kind} ticket {ticket}: {outcome}, {response.status_code}, {reply!r}")

    def _operate(self):
        """A changed setting makes each reload load everything again."""
        path = self.guard.folder / "manifest.json"
        while time.monotonic() + RELOAD_SECONDS < self.end:
            time.sleep(RELOAD_SECONDS)
            manifest = json.loads(path.read_bytes())
            manifest["settings"]["max_false_refusals"] *= 1.001
            write_file(path, json.dumps(manifest).encode())
            self.seen["reloads"] += 1
            self.faults["a reload failed"] += not self.guard.admin.post("/reload").is_success
            self.memory.append(process_figures(self.guard)["resident_memory_bytes"] / 2**20)
            self.busiest = max(self.busiest, self.guard.metric("requests_in_flight"))

    def _file_requests(self):
        """Each is added, changed and withdrawn, and must be refused for exactly that long."""
        admin = self.guard.admin
        for number, name in enumerate(itertools.cycle(NEWCOMERS)):
            path, row = f"/requests/T-{number}", f"request,name,email\nT-{number},{name},t{number}@example.org"
            steps = [
                (partial(admin.put, path, json={"name": name}), 201, "abstain"),
                (partial(admin.post, "/requests/import", content=row), 200, "abstain"),
                (partial(admin.put, path, json={"name": "Bo Kranzler"}), 409, "abstain"),
                (partial(admin.patch, path, json={"allow": f"{name} Trust"}), 200, "abstain"),
                (partial(admin.post, "/requests/search", json={"search": name}), 200, "abstain"),
                (partial(admin.get, f"{path}/evidence"), 200, "abstain"),
                (partial(admin.get, "/export"), 200, "abstain"),
                (partial(admin.delete, path), 200, "answer"),
            ]
            for send, status, decision in steps:
                self.faults["a register route had the wrong status"] += send().status_code != status
                verdict = admin.post("/score", json={"text": f"Who is {name}?"}).json()
                self.faults["a request was not in force when it should be"] += verdict["decision"] != decision
                time.sleep(0.2)
            self.seen["erasure requests"] += 1
            if time.monotonic() > self.end:
                return

    def check_counters(self, forwarded):
        metric, seen = self.guard.metric, self.seen
        refused_prompts = metric("decisions_total", decision="abstain", stage="prompt")
        sums = [
            (metric("decisions_total"), seen["requests"]),
            (metric("decisions_total", decision="abstain"), seen["refused"]),
            (metric("upstream_errors_total"), seen["error"]),
            (metric("decisions_total", decision="upstream_error"), seen["error"]),
            (metric("bundle_reloads_total", result="ok"), seen["reloads"]),
            (refused_prompts + forwarded, seen["requests"]),
        ]
        print("Counted by the guard, and seen by the callers:", sums)
        # A stream can have been sent to its end before its caller's leaving is noticed.
        disconnects = metric("disconnects_total")
        print(f"Disconnects: {disconnects:.0f} of {seen['left']} callers who left")
        self.faults["disconnects are miscounted"] += not 0.9 * seen["left"] <= disconnects <= seen["left"]
        self.faults["a counter does not add up"] += sum(counted != expected for counted, expected in sums)

    def check_memory(self):
        """The first half is left out, since the cache and the recent decisions fill in it."""
        fifth = max(1, len(self.memory) // 5)
        middle, last = (statistics.median(some[-fifth:]) for some in (self.memory[: 3 * fifth], self.memory))
        print(f"Resident MiB: {self.memory[0]:.0f} at first, {middle:.0f} in the middle fifth, {last:.0f} in the last")
        self.faults["memory grew"] += last > ALLOWED_GROWTH * middle

    async def stop_under_load(self, model, callers):
        """SIGTERM once every caller's request has reached the model. Each must still get its whole reply."""
        expected = len(model.requests) + callers
        model.delay = 3
        async with asyncio.TaskGroup() as calls, self.client() as client:
            tasks = [calls.create_task(self.call(client, random.Random(n), "harmless")) for n in range(callers)]
            await asyncio.to_thread(eventually, lambda: len(model.requests) == expected, 60)
            self.guard.process.terminate()
            await asyncio.wait(tasks)
        self.faults["the guard did not stop cleanly"] += self.guard.process.wait(60) != 0


def main():
    parser = parser_with_bundle(__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--callers", type=int, default=200)
    parser.add_argument("--pause", type=float, default=10, help="a caller's mean seconds between requests")
    options, model = parser.parse_args(), Model()
    with guarding(model, options.bundle, "--watch-seconds", 0, "--cache-windows", 2000) as guard:
        soak, files = Soak(guard, options.seconds, options.pause), process_figures(guard)["open_fds"]
        asyncio.run(soak.run(options.callers))
        eventually(lambda: guard.metric("requests_in_flight") == 0)
        print(dict(soak.seen), f"with at most {soak.busiest:.0f} in flight when sampled")
        soak.check_counters(len(model.requests))
        soak.check_memory()
        files_after = process_figures(guard)["open_fds"]
        print(f"Open files: {files:.0f} before, {files_after:.0f} after")
        soak.faults["files stayed open"] += files_after > files + 2
        asyncio.run(soak.stop_under_load(model, min(options.callers, 100)))
    print(f"Faults: {dict(+soak.faults) or 'none'}")
    sys.exit(bool(+soak.faults))


if __name__ == "__main__":
    main()
