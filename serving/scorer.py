"""Scoring for many requests at once: shared batches, taken in turns, with a cache of probabilities."""

import asyncio
import hashlib
import secrets
from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from guard.loaded import LoadedBundle
from guard.outcomes import ScoringError
from guard.readers import Reader, Reading, Span
from guard.scoring import score_windows
from guard.windows import Window
from serving.config import Config
from serving.errors import ApiError
from serving.metrics import Metrics
from serving.worker import Worker

_BATCH_CHARACTERS = 3000  # small, because a short prompt waits for the batch under way
_CUT_INLINE_CHARACTERS = 5000


@dataclass
class _Job:
    reader: Reader
    waiting: deque[Window]
    done: asyncio.Future[None]
    scores: list[np.ndarray] = field(default_factory=list)


class Scorer:
    def __init__(self, config: Config, metrics: Metrics) -> None:
        self._config, self._metrics = config, metrics
        self._jobs: deque[_Job] = deque()
        self._cache: OrderedDict[bytes, np.ndarray] = OrderedDict()
        self._cache_key = secrets.token_bytes(32)
        self._worker = Worker()
        self._draining: asyncio.Task[None] | None = None
        metrics.queue_depth.set_function(lambda: sum(len(job.waiting) for job in list(self._jobs)))

    async def read(self, loaded: LoadedBundle, texts: Sequence[str]) -> list[Reading]:
        """A prompt's readings. Windows that were scored before, such as a chat's earlier turns, cost nothing."""

        def cut() -> list[tuple[list[Span], list[Window], list[bytes]]]:
            cuts, words = [], 0
            for text in texts:
                spans, windows = loaded.reader.cut(text)
                if (words := words + len(spans)) > self._config.max_prompt_words:
                    limit = f"The prompt is over the guard's limit of {self._config.max_prompt_words} words."
                    raise ApiError(400, limit, code="context_length_exceeded")
                cuts.append((spans, windows, [self._key(loaded, window) for window in windows]))
            return cuts

        cuts = cut() if sum(map(len, texts)) <= _CUT_INLINE_CHARACTERS else await asyncio.to_thread(cut)
        windows = {key: window for _, some, keys in cuts for key, window in zip(keys, some, strict=True)}
        scores = {key: self._cache[key] for key in windows if key in self._cache}
        missing = [key for key in windows if key not in scores]
        self._metrics.cache.labels("hit").inc(len(scores))
        self._metrics.cache.labels("miss").inc(len(missing))
        scores.update(zip(missing, await self.score(loaded.reader, [windows[key] for key in missing]), strict=True))
        for key, rows in scores.items():
            self._cache[key] = rows
            self._cache.move_to_end(key)
        while len(self._cache) > self._config.cache_windows:
            self._cache.popitem(last=False)
        return [Reading.of(spans, [scores[key] for key in keys]) for spans, _, keys in cuts]

    async def score(self, reader: Reader, windows: Sequence[Window]) -> list[np.ndarray]:
        if not windows:
            return []
        job = _Job(reader, deque(windows), asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        await job.done
        return job.scores

    def close(self) -> None:
        self._worker.stop(wait_seconds=2)

    async def _drain(self) -> None:
        while self._jobs:
            if not (batch := self._next_batch()):
                continue
            try:
                results = await self._run(batch[0][0].reader, [window for _, window in batch])
            except ScoringError as error:
                for job, _ in batch:
                    if not job.done.done():
                        job.done.set_exception(ScoringError(*error.args))
                continue
            for (job, _), rows in zip(batch, results, strict=True):
                job.scores.append(rows)
            for job, _ in batch:
                if not job.waiting and not job.done.done():
                    job.done.set_result(None)

    def _next_batch(self) -> list[tuple[_Job, Window]]:
        """One window from each request in turn, so that a huge prompt does not stall the others."""
        batch: list[tuple[_Job, Window]] = []
        size = 0
        while self._jobs and size < _BATCH_CHARACTERS and (not batch or self._jobs[0].reader is batch[0][0].reader):
            job = self._jobs.popleft()
            if job.done.done():  # its caller has left, or it has failed
                continue
            batch.append((job, job.waiting.popleft()))
            size += 40 + sum(map(len, batch[-1][1].words))
            if job.waiting:
                self._jobs.append(job)
        return batch

    async def _run(self, reader: Reader, windows: list[Window]) -> list[np.ndarray]:
        try:
            async with asyncio.timeout(self._config.scorer_timeout):
                return await self._worker.run(lambda: score_windows(reader, windows))
        except TimeoutError:
            self._worker.stop()
            self._worker = Worker()
            raise ScoringError("The scorer did not answer in time.") from None

    def _key(self, loaded: LoadedBundle, window: Window) -> bytes:
        text = repr((loaded.decoders_fingerprint, window.context, window.words))
        return hashlib.blake2b(text.encode(), key=self._cache_key, digest_size=16).digest()
