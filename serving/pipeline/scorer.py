"""Scoring for many requests at once: shared batches, taken in turns, with a cache of probabilities."""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from guard.bundle.loaded import LoadedBundle
from guard.cache import Cache
from guard.detectors.legacy.windows import Window
from guard.notes import Note, new_memory
from guard.policy.verdict import ScoringError
from guard.readers import Reader
from guard.readings import Cut, Reading
from guard.scoring import score_windows
from guard.text.turn_boundaries import Seam
from serving.config import Config
from serving.errors import over_the_limit
from serving.telemetry.metrics import Metrics
from serving.worker import Worker

_BATCH_CHARACTERS = 8000  # small, because a short prompt waits for the batch under way
_CUT_INLINE_CHARACTERS = 5000


@dataclass
class _Job:
    reader: Reader
    waiting: deque[Window]
    done: asyncio.Future[None]
    scores: list[np.ndarray] = field(default_factory=list)


@dataclass(frozen=True)
class _Caches:
    """Of one set of decoders."""

    texts: Cache[tuple[Reading, int]]  # with the number of its windows
    windows: Cache[np.ndarray]
    words: Cache[Note]


class Scorer:
    def __init__(self, config: Config, metrics: Metrics) -> None:
        self._config, self._metrics = config, metrics
        self._jobs: deque[_Job] = deque()
        self._caches: dict[str, _Caches] = {}
        self._worker = Worker()
        self._draining: asyncio.Task[None] | None = None
        metrics.queue_depth.set_function(lambda: sum(len(job.waiting) for job in list(self._jobs)))

    async def read(self, loaded: LoadedBundle, texts: Sequence[str]) -> list[Reading]:
        """A prompt's readings. Texts and windows that were scored before, such as earlier turns, cost nothing."""
        caches = self._caches_of(loaded)
        keys = [caches.texts.key(f"{type(text).__name__} {text}") for text in texts]
        known = {key: entry for key in keys if (entry := caches.texts.get(key))}
        readings = {key: reading for key, (reading, _) in known.items()}
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in readings}
        self._metrics.cache.labels("hit").inc(sum(count for _, count in known.values()))

        def cut() -> dict[bytes, tuple[Cut, list[bytes]]]:
            cuts, words, memory = {}, 0, self.memory(loaded)
            for key, text in zip(keys, texts, strict=True):
                if key in new and key not in cuts:
                    one = loaded.reader.cut(text, memory)
                    cuts[key] = one, [caches.windows.key(repr(window.identity)) for window in one.windows]
                if not isinstance(text, Seam):
                    words += cuts[key][0].word_count if key in new else readings[key].word_count
                if words > self._config.max_prompt_words:
                    raise over_the_limit(f"{self._config.max_prompt_words} words")
            return cuts

        cuts = cut() if sum(map(len, new.values())) <= _CUT_INLINE_CHARACTERS else await asyncio.to_thread(cut)
        windows = {key: window for one, some in cuts.values() for key, window in zip(some, one.windows, strict=True)}
        scores = await self._cached_scores(loaded.reader, windows, caches.windows)
        for key, (one, window_keys) in cuts.items():
            readings[key] = one.reading([scores[window_key] for window_key in window_keys])
            caches.texts.put(key, (readings[key], len(window_keys)), 1 + len(window_keys))
        return [readings[key] for key in keys]

    def memory(self, loaded: LoadedBundle) -> Cache[Note]:
        """Of words that were tapped: everyone's, or with the cache off a new one for a single prompt or reply."""
        return self._caches_of(loaded).words if self._config.cache_windows else new_memory()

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

    async def _cached_scores(
        self, reader: Reader, windows: dict[bytes, Window], cache: Cache[np.ndarray]
    ) -> dict[bytes, np.ndarray]:
        scores = {key: rows for key in windows if (rows := cache.get(key)) is not None}
        missing = [key for key in windows if key not in scores]
        self._metrics.cache.labels("hit").inc(len(scores))
        self._metrics.cache.labels("miss").inc(len(missing))
        for key, rows in zip(missing, await self.score(reader, [windows[key] for key in missing]), strict=True):
            scores[key] = rows
            cache.put(key, rows)
        return scores

    def _caches_of(self, loaded: LoadedBundle) -> _Caches:
        if (fingerprint := loaded.decoders_fingerprint) not in self._caches:
            size = self._config.cache_windows
            # The newest one stays, for the requests that began before a reload.
            self._caches = dict(list(self._caches.items())[-1:])
            self._caches[fingerprint] = _Caches(Cache(size // 4), Cache(size), new_memory())
        return self._caches[fingerprint]
