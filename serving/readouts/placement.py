"""Where each of recall's streams runs: on a vLLM that has the model already, or else in this process."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from typing import TypeVar

from guard.bundle.models import find_model, with_stored_options
from guard.bundle.store import Bundle
from guard.cache import Caches
from guard.detectors.recall.detector import local_streams
from guard.detectors.recall.readers import Stream
from guard.detectors.recall.reference_readouts import ReferenceReadouts
from guard.loaded import LoadedBundle
from guard.policy.verdict import ScoringError
from probes.errors import UserError
from probes.models.options import ModelOptions
from serving.config import Config
from serving.engines.base import Engine
from serving.engines.embedded import Embedded
from serving.engines.upstream import Upstream
from serving.errors import ApiError
from serving.readouts.base_upstream import BaseUpstream
from serving.readouts.own_stream import OwnStream
from serving.readouts.vllm_stream import ReadoutMismatch, VllmStream, remote_streams, require_verified
from serving.telemetry.decisions import log
from serving.threads import on_new_thread

Result = TypeVar("Result")
_LONGEST_PAUSE = 10


class Readouts:
    def __init__(self, engine: Engine, config: Config, options: ModelOptions, model: str | None = None) -> None:
        self._engine, self._config, self._options, self._model = engine, config, options, model
        self._upstream = engine if isinstance(engine, Upstream) and not config.local_recall else None
        url, key = config.base_upstream, config.base_upstream_key
        self._base_server = BaseUpstream(url, config.upstream_timeout, key) if url else None
        self._base_models: dict[str, BaseUpstream] = {}  # by name. They outlive a bundle, as its requests do

    @asynccontextmanager
    async def connected(self, loaded: LoadedBundle, waits: bool = False) -> AsyncIterator[LoadedBundle]:
        """The bundle with verified streams, or a `UserError`. If it `waits`, a server that is down is tried again."""
        if loaded.recall is None:
            if self._base_server:
                log.warning("The bundle was fitted without --recall, so --base-upstream is not used.")
            yield loaded
            return
        bundle = loaded.bundle
        with self._upstream.trying_another_bundle() if self._upstream else nullcontext():
            remote = await _patiently(partial(self._found_on_servers, bundle), waits)
            source = partial(find_model, bundle, unlearned=self._model)
            options = with_stored_options(self._options, bundle.manifest.settings)
            copies = await on_new_thread(partial(local_streams, source, options, remote))
            caches = Caches() if self._config.cache_windows else None
            own = {name: OwnStream(one.model, caches) for name, one in copies.items()}
            streams: dict[str, Stream] = {**own, **remote}
            for name in streams:
                place = f"vLLM's {remote[name].upstream.name}" if name in remote else "a copy in this process"
                log.info("Recall reads the %s model from %s.", name, place)
            lengths = filter(None, (stream.upstream.context_length for stream in remote.values()))
            yield await on_new_thread(partial(loaded.with_streams, streams, min(lengths, default=None)))
        if isinstance(self._engine, Embedded):
            self._engine.share_prefixes(own["unlearned"].model, own["unlearned"].prefix_of)

    async def are_ready(self, loaded: LoadedBundle) -> bool:
        """Without the base stream most requests can still be judged, so the replica stays in service."""
        for stream in remote_streams(loaded).values():
            stream.recheck_when_due()
        try:
            await require_verified(loaded)
        except ScoringError:
            return False
        return True

    async def close(self) -> None:
        for connection in filter(None, (self._base_server, *self._base_models.values())):
            await connection.close()

    async def _found_on_servers(self, bundle: Bundle) -> dict[str, VllmStream]:
        reference, streams = ReferenceReadouts.stored_in(bundle), {}
        if self._upstream:
            await self._upstream.check(bundle)
        vllm = self._upstream if self._upstream and self._upstream.is_vllm else None
        if vllm:
            streams["unlearned"] = VllmStream("unlearned", vllm, reference, self._config.scorer_timeout)
            await streams["unlearned"].require_verified()
        if "base" not in reference.by_stream:
            return streams
        if self._base_server:
            await self._base_server.check(bundle)
            streams["base"] = await self._base_among(self._base_server, self._base_server.model_names, bundle)
        elif vllm and (others := [name for name in vllm.model_names if name != vllm.name]):
            try:
                streams["base"] = await self._base_among(vllm, others, bundle)
            except ReadoutMismatch as mismatch:
                log.warning("%s --base-upstream can name a server that has it.", mismatch)
        return streams

    async def _base_among(self, server: Upstream, names: list[str], bundle: Bundle) -> VllmStream:
        reference, mismatches = ReferenceReadouts.stored_in(bundle), []
        for name in names:
            if name not in self._base_models:
                self._base_models[name] = BaseUpstream(server.url, self._config.upstream_timeout, server.key, name)
            await self._base_models[name].check(bundle)
            stream = VllmStream("base", self._base_models[name], reference, self._config.scorer_timeout)
            try:
                await stream.require_verified()
            except ReadoutMismatch as mismatch:
                mismatches.append(str(mismatch))
            else:
                return stream
        raise ReadoutMismatch(" ".join(mismatches[:3]) or "--base-upstream lists no model.")


async def _patiently(attempt: Callable[[], Awaitable[Result]], waits: bool) -> Result:
    pause = 0.5
    while True:
        try:
            return await attempt()
        except ReadoutMismatch as mismatch:
            raise UserError(str(mismatch)) from None
        except (ApiError, ScoringError) as error:
            if not waits:
                raise UserError(f"Recall's models could not be checked. {error}") from None
            log.warning("Waiting for recall's models. %s", error)
        await asyncio.sleep(pause := min(2 * pause, _LONGEST_PAUSE))
