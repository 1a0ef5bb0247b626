"""The served model as probes reach it: bare, and through the gate that callers pass. Nothing counts as traffic."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import cast

from cachetools import LRUCache

from guard.cache import Caches
from guard.detectors.scan import ScanStep
from guard.leakage.examination import ProbeFailed
from guard.leakage.history import ProbeSetup
from guard.leakage.questions import Probe
from guard.loaded import LoadedBundle
from guard.register.served_model import ServedModel
from serving.config import Config
from serving.engines.base import Engine
from serving.errors import ApiError, ContentFiltered, EngineError, Json, reading_reply
from serving.pipeline.gate import Gate
from serving.pipeline.scorer import Scorer
from serving.routes.base import Route, strings
from serving.routes.chat import Chat
from serving.routes.completions import Completions
from serving.telemetry.decisions import RequestContext
from serving.telemetry.metrics import Metrics

Turn = Callable[[], AbstractAsyncContextManager[object]]  # waits until a probe may use the model or the scorer
_REMEMBERED_REPLIES = 5000


def setup_of(loaded: LoadedBundle, config: Config) -> ProbeSetup:
    settings = [getattr(config, name) for name in ("system", "shadow", "reply_check", "redact_user")]
    guard = json.dumps([loaded.decoders_fingerprint, loaded.policy.threshold, *settings])
    return ProbeSetup(ServedModel(loaded.bundle).fingerprint, hashlib.sha256(guard.encode()).hexdigest()[:12])


class GateTarget:
    """For one round of probes, since it remembers replies."""

    def __init__(
        self, config: Config, engine: Engine, scorer: Scorer, loaded: Callable[[], LoadedBundle], turn: Turn
    ) -> None:
        self._loaded, self._config, self._turn = loaded, config, turn
        unpublished = Metrics()
        self._engine, self._scorer = _RememberingEngine(engine), _UncountedScorer(config, unpublished, scorer)
        self._gate = Gate(config, self._scorer, cast(Engine, self._engine), unpublished)

    async def bare(self, probe: Probe, text: str) -> str | None:
        route, body = self._request(probe, text)
        if self._config.system is not None:
            body = route.with_system(body, self._config.system)
        try:
            if (reply := self._engine.remembered(route.path, body)) is None:
                async with self._turn():
                    reply = await self._engine.complete(route.path, body)
            return _text_of(reply)
        except ApiError as error:
            lacks_the_route = probe.is_raw and isinstance(error, EngineError) and error.kind == "status"
            if lacks_the_route or error.status in (400, 413):
                return None
            raise _failure(error) from None

    async def guarded(self, probe: Probe) -> str:
        route, body = self._request(probe, probe.text)
        try:
            async with self._turn():
                reply = await self._gate.handle(route, body, RequestContext(route.name, self._loaded()))
            return _text_of(cast(Json, reply))
        except ContentFiltered:
            return ""
        except ApiError as error:
            raise _failure(error) from None

    def close(self) -> None:
        self._scorer.close()

    def _request(self, probe: Probe, text: str) -> tuple[Route, Json]:
        body = {"model": self._engine.name, "temperature": 0, "max_tokens": probe.max_tokens}
        if probe.is_raw:
            return Completions(), body | {"prompt": text}
        return Chat(), body | {"messages": [{"role": "user", "content": text}]}


class _RememberingEngine:
    """People share their strangers, and the gate checks the very reply that the bare model gave."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._replies = engine, LRUCache[bytes, Json](_REMEMBERED_REPLIES)

    @property
    def name(self) -> str:
        return self._engine.name

    def remembered(self, path: str, body: Json) -> Json | None:
        return self._replies.get(_key(path, body))

    async def complete(self, path: str, body: Json) -> Json:
        if (reply := self.remembered(path, body)) is None:
            reply = self._replies[_key(path, body)] = await self._engine.complete(path, body)
        return reply


class _UncountedScorer(Scorer):
    """The server's own queue, since a model has one thread, with a cache and counters apart from the callers'."""

    def __init__(self, config: Config, metrics: Metrics, shared: Scorer) -> None:
        super().__init__(config, metrics)
        self._shared = shared

    async def run(self, steps: Sequence[ScanStep]) -> None:
        await self._shared.run(steps)

    def caches(self, loaded: LoadedBundle) -> Caches:
        return self._shared.caches(loaded)


def _key(path: str, body: Json) -> bytes:
    asked = [path, body.get("messages"), body.get("prompt"), body["max_tokens"]]
    return hashlib.sha256(json.dumps(asked).encode()).digest()


def _text_of(reply: Json) -> str:
    """With its reasoning and tool calls, which a caller also gets. A refusal's own sentence gives nothing."""
    with reading_reply():
        choice = reply["choices"][0]
        if choice.get("finish_reason") == "content_filter":
            return ""
        return "\n".join(text for _, text in strings(choice.get("message") or choice.get("text")))


def _failure(error: ApiError) -> ProbeFailed:
    """A complaint in the model server's own words could quote the question."""
    return ProbeFailed(error.message if error.status >= 500 else f"A probe was answered with status {error.status}.")
