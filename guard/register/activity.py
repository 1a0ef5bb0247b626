"""What servers report to the register: when a detector took a request up, and what it stopped. Never any text."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from sqlalchemy import delete, or_, select

from guard.register import schema
from guard.register.request_ids import is_valid_id
from guard.register.store import Register

Entry = dict[str, Any]  # a line of the decision log
Mode = Literal["enforcing", "shadow"]
DECISION_DAYS = 30


def record_activations(
    register: Register, detector: str, model: str, mode: Mode, events: Collection[int], time: str
) -> None:
    """The first replica's time stands. Every start reports everything again, so what is known is skipped."""
    table = schema.activations
    values = {"detector": detector, "model": model, "mode": mode}
    known = select(table.c.event).filter_by(**values).where(table.c.event.between(min(events), max(events)))
    with register.database.reading() as connection:
        new = set(events).difference(connection.scalars(known))
    if new:
        statement = register.database.upsert(table).values(**values, time=time)
        with register.database.writing() as connection:
            connection.execute(statement.on_conflict_do_nothing(), [{"event": event} for event in sorted(new)])


def record_decisions(register: Register, entries: Sequence[Entry]) -> None:
    """Repeating it, as after a commit whose answer was lost, counts nothing twice."""
    database, table = register.database, schema.decisions
    rows = [{"id": entry["request_id"], "time": entry["time"], "entry": entry} for entry in entries]
    with database.writing() as connection:
        new = set(connection.scalars(database.upsert(table).on_conflict_do_nothing().returning(table.c.id), rows))
        counts = Counter(key for entry in entries if entry["request_id"] in new for key in _counted(entry))
        if counts:
            names, upsert = ("request", "day", "detector", "outcome"), database.upsert(schema.daily_hits)
            added = {"count": schema.daily_hits.c["count"] + upsert.excluded["count"]}
            # Sorted, so that two replicas lock their rows in the same order.
            totals = [dict(zip(names, key, strict=True), count=count) for key, count in sorted(counts.items())]
            connection.execute(upsert.on_conflict_do_update(index_elements=names, set_=added), totals)


def prune_decisions(register: Register) -> None:
    oldest = schema.timestamp(datetime.now(UTC) - timedelta(days=DECISION_DAYS))
    with register.database.writing() as connection:
        connection.execute(delete(schema.decisions).where(schema.decisions.c.time < oldest))


def find_decision(register: Register, decision_id: str) -> Entry | None:
    if not (is_valid_id(decision_id) and register.exists()):
        return None
    with register.database.reading() as connection:
        return connection.scalar(select(schema.decisions.c.entry).where(schema.decisions.c.id == decision_id))


def history_of(register: Register, request_id: str) -> list[Entry]:
    table = schema.events
    columns = (table.c.number.label("event"), table.c.time, table.c.kind, table.c.parts, table.c.source)
    return _rows(register, select(*columns).where(table.c.request == request_id).order_by(table.c.number))


def activations_of(register: Register, request_id: str) -> list[Entry]:
    table, own = schema.activations, select(schema.events.c.number).where(schema.events.c.request == request_id)
    return _rows(register, select(table).where(table.c.event.in_(own)).order_by(table.c.time, table.c.detector))


def hits_of(register: Register, request_id: str) -> list[Entry]:
    table = schema.daily_hits
    columns = [table.c[name] for name in ("day", "detector", "outcome", "count")]
    return _rows(register, select(*columns).where(table.c.request == request_id).order_by(*columns))


def given_data_after(register: Register, moment: datetime) -> set[str]:
    """The requests that were given fields or records since. A first import is taken for the list of that time."""
    table = schema.events
    is_news = or_(table.c.kind == "changed", table.c.source != "import")
    later = select(table.c.request, table.c.parts).where(is_news, table.c.time > schema.timestamp(moment))
    return {row["request"] for row in _rows(register, later) if {"fields", "records"}.intersection(row["parts"])}


def _rows(register: Register, query: Any) -> list[Entry]:
    if not register.exists():
        return []
    with register.database.reading() as connection:
        return [dict(row) for row in connection.execute(query).mappings()]


def _counted(entry: Entry) -> set[tuple[str, str, str, str]]:
    """A caller's request counts once for each person and detector, however often it names them."""
    outcomes = {"hits": "shadow" if entry["shadow"] else "refused", "redacted": "redacted"}
    return {
        (hit["request"], entry["time"][:10], hit["detector"], outcome)
        for key, outcome in outcomes.items()
        for hit in entry.get(key) or ()
        if hit["request"]
    }
