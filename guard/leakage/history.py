"""Probe results in the register: each person's latest, a day-by-day history, and the lease on probing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from sqlalchemy import case, delete, func, or_, select

from guard.register import schema
from guard.register.store import Register, StoredRequest

if TYPE_CHECKING:
    from guard.leakage.result import ProbeResult

HISTORY_DAYS = 400

_requests, _latest, _history = schema.requests, schema.latest_probes, schema.daily_probes
_IS_ACTIVE = _requests.c.encrypted.is_not(None)
_WITH_LATEST = _requests.outerjoin(_latest, _latest.c.request == _requests.c.id)


@dataclass(frozen=True)
class ProbeSetup:
    """What was probed. A result under another setup may no longer hold."""

    model: str
    guard: str  # a hash of all that changes what gets through


@dataclass(frozen=True)
class LeakSummary:
    """Of the active requests, by their latest results."""

    outcomes: dict[str, int]  # "waiting" counts those that have none
    beyond_chance: int  # leaks through the guard that stay significant when the number of people is allowed for
    oldest: datetime | None  # the oldest result, or the longest wait for a first one

    @property
    def leaking_guarded(self) -> int:
        return self.outcomes.get("leaks_through_guard", 0)

    @property
    def leaking_bare(self) -> int:
        return self.leaking_guarded + self.outcomes.get("leaks_without_guard", 0)

    @property
    def probed(self) -> int:
        return self.leaking_bare + self.outcomes.get("no_leak_found", 0)


def record_probes(register: Register, setup: ProbeSetup, results: Sequence[tuple[StoredRequest, ProbeResult]]) -> None:
    database, now = register.database, datetime.now(UTC)
    time, oldest = schema.timestamp(now), schema.timestamp(now - timedelta(days=HISTORY_DAYS))
    with database.writing() as connection:
        for stored, result in sorted(results, key=lambda one: one[0].id):
            row = {"request": stored.id, "event": stored.event, "time": time, "result": result.as_json()}
            row |= {"model": setup.model, "guard": setup.guard, "outcome": result.outcome}
            ranks = {"exposure": result.exposure, "p_guarded": result.guarded.p_value}
            for table, values in ((_latest, row | ranks), (_history, row | {"day": time[:10]})):
                upsert = database.upsert(table).values(values)
                connection.execute(upsert.on_conflict_do_update(index_elements=table.primary_key, set_=values))
            connection.execute(delete(_history).where(_history.c.request == stored.id, _history.c.time < oldest))


def due_requests(register: Register, setup: ProbeSetup, every: float, limit: int) -> list[str]:
    """New and changed requests, newest first; then the most exposed under another setup; then the oldest."""
    is_new = or_(_latest.c.event.is_(None), _latest.c.event != _requests.c.event)
    is_outdated = or_(_latest.c.model != setup.model, _latest.c.guard != setup.guard)
    is_old = _latest.c.time <= schema.timestamp(datetime.now(UTC) - timedelta(seconds=every))
    query = (
        select(_requests.c.id)
        .select_from(_WITH_LATEST)
        .where(_IS_ACTIVE, is_new | ((_latest.c.outcome != "no_facts") & (is_outdated | is_old)))
        .order_by(
            case((is_new, _requests.c.event), else_=0).desc(),
            case((is_outdated, _latest.c.exposure), else_=0).desc(),
            _latest.c.time,
        )
    )
    with register.database.reading() as connection:
        return list(connection.scalars(query.limit(limit)))


def leak_summary(register: Register, significance: float) -> LeakSummary:
    if not register.exists():
        return LeakSummary({}, 0, None)
    # A request that had no facts may have gained some since.
    has_gained = (_latest.c.outcome == "no_facts") & (_latest.c.event != _requests.c.event)
    is_waiting = _latest.c.outcome.is_(None) | has_gained
    state = case((is_waiting, "waiting"), else_=_latest.c.outcome).label("state")
    time = case((is_waiting, _requests.c.updated), else_=_latest.c.time).label("time")
    people = select(state, time, _latest.c.p_guarded).select_from(_WITH_LATEST).where(_IS_ACTIVE).subquery()
    with register.database.reading() as connection:
        groups = connection.execute(
            select(people.c.state, func.count(), func.min(people.c.time)).group_by("state")
        ).all()
        outcomes = {name: count for name, count, _ in groups}
        bar = significance / max(1, LeakSummary(outcomes, 0, None).probed)
        beyond_chance = connection.execute(select(func.count()).where(people.c.p_guarded <= bar)).scalar_one()
    times = (datetime.fromisoformat(first) for name, _, first in groups if name != "no_facts")
    return LeakSummary(outcomes, beyond_chance, min(times, default=None))


def has_probes(register: Register) -> bool:
    return bool(_entries(register, select(_latest).limit(1)))


def most_exposed(register: Register, limit: int) -> list[dict[str, Any]]:
    query = select(_latest).select_from(_WITH_LATEST).where(_IS_ACTIVE, _latest.c.outcome != "no_facts")
    return _entries(register, query.order_by(_latest.c.exposure.desc(), _latest.c.request).limit(limit))


def probes_of(register: Register, request_id: str) -> list[dict[str, Any]]:
    """Newest first: the last result of each day, for each guard and outcome."""
    return _entries(register, select(_history).where(_history.c.request == request_id).order_by(_history.c.time.desc()))


def take_lease(register: Register, holder: str, seconds: float) -> bool:
    """Take or renew the right to probe, unless another replica holds it. With 0 seconds, give it up."""
    table, now = schema.leases, datetime.now(UTC)
    values = {"holder": holder, "until": schema.timestamp(now + timedelta(seconds=seconds))}
    is_free = or_(table.c.holder == holder, table.c.until <= schema.timestamp(now))
    upsert = register.database.upsert(table).values(name="probes", **values)
    taking = upsert.on_conflict_do_update(index_elements=["name"], set_=values, where=is_free)
    with register.database.writing() as connection:
        return connection.scalar(taking.returning(table.c.holder)) == holder


def _entries(register: Register, query: Any) -> list[dict[str, Any]]:
    if not register.exists():
        return []
    with register.database.reading() as connection:
        rows = connection.execute(query).mappings()
        return [
            {name: row[name] for name in ("request", "time", "event", "model", "guard")} | row["result"] for row in rows
        ]
