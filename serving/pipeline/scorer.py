"""Scoring for many requests at once: a cache of hits, and where each step of a scan runs."""

from collections.abc import Sequence

from guard.cache import Cache, Caches
from guard.detectors.scan import ScanStep, placed_in, run_steps
from guard.loaded import LoadedBundle
from guard.policy.verdict import Hit
from guard.text.conversation import Conversation, Text
from serving.config import Config
from serving.pipeline.scan_queue import ScanQueue
from serving.readouts.threads import ReadoutThreads
from serving.readouts.vllm_stream import mismatches, require_verified
from serving.telemetry.metrics import Metrics

_LOCAL_THREADS = 4  # they take turns on a model, pass by pass
_REMOTE_THREADS = 64  # they mostly wait
_WINDOW_CHARACTERS = 480  # the unit of --cache-windows


class Scorer:
    def __init__(self, config: Config, metrics: Metrics) -> None:
        self._config, self._metrics = config, metrics
        # Whole conversations go through whole models, which must not stall other requests' streams.
        self._texts = ScanQueue(config.scorer_timeout)
        self._local = ReadoutThreads(config.scorer_timeout, _LOCAL_THREADS)
        # Follow-ups wait in the model server's queue as any request does, and a busy server is no failed scorer.
        self._remote = ReadoutThreads(config.upstream_timeout, _REMOTE_THREADS)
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
        if len(steps) == 1 and steps[0].is_quick:  # handing it to a thread would cost more than the work
            run_steps(steps)
            return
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
