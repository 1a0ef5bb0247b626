"""A loaded bundle with the register's requests in it, and for each detector a queue of those still to come."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Literal

from guard.loaded import LoadedBundle
from guard.register.schema import timestamp
from guard.register.served_model import ServedModel
from guard.register.snapshot import subject_for
from guard.register.store import StoredRequest
from serving.register.replica import RegisterReplica
from serving.register.threads import PacedList, Pacer
from serving.telemetry.decisions import log
from serving.telemetry.metrics import Metrics
from serving.threads import on_new_thread

Status = Literal["in_force", "shadow", "pending", "failed", "not_covered", "withdrawn", "off"]
Activation = tuple[str, list[int], str]  # a detector, the events that it took up, and when
_BATCH_COST = 1000  # a request waits for the batch under way, and every batch makes a new snapshot
_COST_OF_A_RECORD = 5


class GuardedBundle:
    def __init__(self, loaded: LoadedBundle, replica: RegisterReplica, metrics: Metrics, is_shadow: bool) -> None:
        self.loaded, self.model = loaded, ServedModel(loaded.bundle)
        self._replica, self._metrics = replica, metrics
        self._when_covered: Status = "shadow" if is_shadow else "in_force"
        # A bundle that has no index of names gets one with its first request.
        names = ("names", *(one.name for one in loaded.detectors))
        self.pending: dict[str, dict[str, None]] = {name: {} for name in names}
        self.failed: dict[str, set[str]] = {name: set() for name in self.pending}
        self.activations: list[Activation] = []  # until they are reported
        self._changing = {name: asyncio.Lock() for name in self.pending}
        self.queue(replica.latest)

    def queue(self, ids: Iterable[str]) -> None:
        for id in ids:
            for waiting in self.pending.values():
                waiting.pop(id, None)
                waiting[id] = None

    def retry_failed(self) -> None:
        for name, ids in self.failed.items():
            self.pending[name] = dict.fromkeys(ids) | self.pending[name]

    def status(self, request_id: str) -> dict[str, Status]:
        stored = self._replica.latest.get(request_id)

        def of(name: str) -> Status:
            if name not in self.pending:
                return "off"
            if request_id in self.pending[name]:
                return "pending"
            if request_id in self.failed[name]:
                return "failed"
            if stored and stored.request is None:
                return "withdrawn"
            return self._when_covered if _covers(self.loaded, name, request_id) else "not_covered"

        return {name: of(name) for name in ("names", "records", "recall", *self.pending)}

    def warnings(self, request_id: str) -> list[str]:
        stored = self._replica.latest.get(request_id)
        if stored and (warning := self.model.doubt_about(stored)):
            return [warning]
        statuses = set(self.status(request_id).values())
        if stored and stored.request and statuses <= {"off", "not_covered"}:
            return ["No detector of this bundle has anything to look for, so nothing is refused."]
        return ["This server is in shadow mode, so nothing is refused."] * ("shadow" in statuses)

    async def advance(self, name: str, only: str | None = None) -> None:
        """Give one detector its next batch, newest first, so that nobody waits for an import."""
        async with self._changing[name]:
            if batch := self._next_batch(name, only):
                await self._apply(name, batch)
            for stored in batch:
                if self._replica.latest.get(stored.id) is stored:  # or it has changed again meanwhile
                    self.pending[name].pop(stored.id, None)

    def _next_batch(self, name: str, only: str | None) -> list[StoredRequest]:
        batch, cost = [], 0
        for id in self.pending[name].keys() & {only} if only else reversed(self.pending[name]):
            batch.append(stored := self._replica.latest[id])
            cost += 1 + (len(stored.request.records) * _COST_OF_A_RECORD if stored.request else 0)
            if cost >= _BATCH_COST:
                break
        return batch

    async def _apply(self, name: str, batch: list[StoredRequest]) -> None:
        before = self.loaded
        try:
            after, events = await on_new_thread(partial(_with_requests, before, self.model, name, batch))
        except Exception as error:
            # One request that a detector cannot take must not keep the others out.
            if len(batch) > 1:
                await self._apply(name, batch[: len(batch) // 2])
                await self._apply(name, batch[len(batch) // 2 :])
                return
            self._metrics.register_errors.labels("apply").inc()
            log.error("The %s detector raised %s on request %s.", name, type(error).__name__, batch[0].id)
            self.failed[name].add(batch[0].id)
            return
        # Another detector, or the threshold, may have changed meanwhile.
        sources = ((own, after if own == name else self.loaded) for own in self.pending)
        merged = tuple(one for own, source in sources for one in source.detectors if one.name == own)
        self.loaded = replace(self.loaded, detectors=merged, snapshot=after.snapshot)
        self.failed[name].difference_update(stored.id for stored in batch)
        self.activations += [(name, events, timestamp())] * bool(events)


def _with_requests(
    loaded: LoadedBundle, model: ServedModel, name: str, batch: list[StoredRequest]
) -> tuple[LoadedBundle, list[int]]:
    pacer = Pacer()
    added = [model.placed(subject_for(one.id, one.request)) for one in PacedList(batch, pacer) if one.request]
    removed = {stored.id for stored in batch if stored.request is None}
    changed = loaded.with_subjects(PacedList(added, pacer), removed, only=(name,))
    return changed, [stored.event for stored in batch if stored.request and _covers(changed, name, stored.id)]


def _covers(loaded: LoadedBundle, name: str, request_id: str) -> bool:
    return any(one.covers(request_id) for one in loaded.detectors if one.name == name)
