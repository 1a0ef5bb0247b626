"""Scoring for many requests at once: shared batches, taken in turns, with a cache of hits."""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from guard.bundle.loaded import LoadedBundle
from guard.cache import Cache, Caches
from guard.detectors.scan import ScanStep, placed_in, run_steps
from guard.policy.verdict import Hit, ScoringError
from guard.text.conversation import Conversation, Text
from serving.config import Config
from serving.readouts.threads import ReadoutThreads
from serving.readouts.vllm_stream import mismatches, require_verified
from serving.telemetry.metrics import Metrics
from serving.worker import Worker

_BATCH_CHARACTERS = 4000  # small, because a short prompt waits for the batch under way
_LOCAL_THREADS = 4  # they take turns on a model, pass by pass
_REMOTE_THREADS = 64  # they mostly wait
_WINDOW_CHARACTERS = 480  # the unit of --cache-windows


class Scorer:
    def __init__(self, config: Config, metrics: Metrics) -> None:
        self._config, self._metrics = config, metrics
        # Whole conversations go through whole models, which must not stall other requests' streams.
        self._texts = _Queue(config.scorer_timeout)
        self._local, self._remote = (
            ReadoutThreads(config.scorer_timeout, most) for most in (_LOCAL_THREADS, _REMOTE_THREADS)
        )
        self._hits: Cache[list[Hit]] = Cache(config.cache_windows)
        self._caches: dict[str, Caches] = {}
        metrics.queue_depth.set_function(lambda: self._texts.depth + self._local.depth + self._remote.depth)

    async def read(self, loaded: LoadedBundle, conversation: Conversation, texts: Sequence[Text]) -> list[list[Hit]]:
        """Each text's hits. Texts that were scored before, such as earlier turns, cost nothing."""
        loaded = loaded.asking_both if self._config.shadow else loaded.asking_enough
        if any(text.kind == "transcript" for text in texts):
            await require_verified(loaded)
        snapshot = f"{loaded.snapshot} {mismatches(loaded)}"
        keys = [self._hits.key(f"{snapshot} {text.kind} {text.content}") for text in texts]
        hits, caches = {key: known for key in keys if (known := self._hits.get(key)) is not None}, self.caches(loaded)
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in hits}
        self._metrics.cache.labels("hit").inc(len(hits))
        self._metrics.cache.labels("miss").inc(len(new))
        scans = {key: loaded.scan(conversation, text.field, text.kind, caches) for key, text in new.items()}
        await self.run([step for key, scan in scans.items() for step in scan.steps(new[key].content)])
        for key, scan in scans.items():
            hits[key] = scan.hits
            self._hits.put(key, scan.hits, 1 + max(len(new[key].content) // _WINDOW_CHARACTERS, len(scan.hits) // 8))
        return [placed_in(text.field, hits[key]) for key, text in zip(keys, texts, strict=True)]

    async def run(self, steps: Sequence[ScanStep]) -> None:
        await self._texts.run([step for step in steps if step.scan.kind != "transcript"])
        if whole := [step for step in steps if step.scan.kind == "transcript"]:
            await (self._remote if whole[0].scan.is_remote else self._local).run(whole)

    def caches(self, loaded: LoadedBundle) -> Caches:
        """Everyone's, or with the cache off new ones for a single prompt or reply."""
        if not self._config.cache_windows:
            return Caches()
        if (fingerprint := f"{loaded.decoders_fingerprint} {mismatches(loaded)}") not in self._caches:
            # The newest one stays, for the requests that began before a reload.
            self._caches = dict(list(self._caches.items())[-1:]) | {fingerprint: Caches()}
        return self._caches[fingerprint]

    def close(self) -> None:
        self._remote.close()
        self._local.close()
        self._texts.worker.stop(wait_seconds=2)


@dataclass
class _Waiting:
    steps: deque[ScanStep]
    done: asyncio.Future[None]


class _Queue:
    def __init__(self, timeout: float) -> None:
        self.worker, self._timeout = Worker(), timeout
        self._waiting: deque[_Waiting] = deque()
        self._draining: asyncio.Task[None] | None = None

    @property
    def depth(self) -> int:
        return sum(len(request.steps) for request in list(self._waiting))

    async def run(self, steps: Sequence[ScanStep]) -> None:
        if steps:
            self._waiting.append(request := _Waiting(deque(steps), asyncio.get_running_loop().create_future()))
            if self._draining is None or self._draining.done():
                self._draining = asyncio.create_task(self._drain())
            await request.done

    async def _drain(self) -> None:
        while batch := self._next_batch():
            failure = await self._failure_of([step for _, step in batch])
            for request, _ in batch:
                if not request.done.done() and (failure or not request.steps):
                    request.done.set_exception(ScoringError(failure)) if failure else request.done.set_result(None)

    def _next_batch(self) -> list[tuple[_Waiting, ScanStep]]:
        """One step from each request in turn, so that a huge prompt does not stall the others."""
        batch, size = [], 0
        while self._waiting and size < _BATCH_CHARACTERS:
            request = self._waiting.popleft()
            if not request.done.done():  # else its caller has left, or it has failed
                batch.append((request, step := request.steps.popleft()))
                size += 40 + len(step.piece)
                self._waiting += [request] * bool(request.steps)
        return batch

    async def _failure_of(self, steps: list[ScanStep]) -> str | None:
        try:
            async with asyncio.timeout(self._timeout):
                await self.worker.run(lambda: run_steps(steps))
        except TimeoutError:
            self.worker.stop()
            self.worker = Worker()
            return "The scorer did not answer in time."
        except ScoringError as error:
            return str(error)
        return None
