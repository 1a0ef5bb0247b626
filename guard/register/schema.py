"""The register's tables. A change here needs a migration. Times are ISO 8601 text in UTC, which sorts as time does."""

from datetime import UTC, datetime

from sqlalchemy import JSON, BigInteger, Column, Float, LargeBinary, MetaData, String, Table

FORMAT_VERSION = "2"  # the newest migration's revision
VERSION_TABLE = "register_format"

metadata = MetaData()

# One row. Writers lock it, so events are committed in the order of their numbers and a reader never skips one.
head = Table(
    "register_head",
    metadata,
    Column("key_check", String, primary_key=True),
    Column("last_event", BigInteger, nullable=False),
    Column("identity", String),  # the same in its backups, and in no other register
)
requests = Table(
    "register_requests",
    metadata,
    Column("id", String, primary_key=True),
    Column("event", BigInteger, nullable=False, index=True),  # its latest
    Column("received", String, nullable=False),
    Column("updated", String, nullable=False),
    Column("encrypted", LargeBinary),  # null once it is withdrawn
    Column("owner", String),  # of a withdrawn one: hashes that tell a newcomer, and are too short to identify anyone
)
events = Table(
    "register_events",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("request", String, nullable=False, index=True),
    Column("time", String, nullable=False),
    Column("kind", String, nullable=False),
    Column("parts", JSON, nullable=False),  # the names of what changed, never the values
    Column("source", String, nullable=False),
)
# When a detector first had the request, as it stood after that event.
activations = Table(
    "register_activations",
    metadata,
    Column("event", BigInteger, primary_key=True, autoincrement=False),
    Column("detector", String, primary_key=True),
    Column("model", String, primary_key=True),
    Column("mode", String, primary_key=True, server_default="unknown"),  # enforcing or shadow; format 1 did not say
    Column("time", String, nullable=False),
)
daily_hits = Table(
    "register_daily_hits",
    metadata,
    Column("request", String, primary_key=True),
    Column("day", String, primary_key=True),
    Column("detector", String, primary_key=True),
    Column("outcome", String, primary_key=True),
    Column("count", BigInteger, nullable=False),
)
# Lines of the decision log that have hits, so that any replica can explain a refusal.
decisions = Table(
    "register_decisions",
    metadata,
    Column("id", String, primary_key=True),
    Column("time", String, nullable=False, index=True),
    Column("entry", JSON, nullable=False),
)
# Leak probes: counts, and never a question or a reply. `event` is the request's, as it was probed.
latest_probes = Table(
    "register_latest_probes",
    metadata,
    Column("request", String, primary_key=True),
    Column("model", String, nullable=False),
    Column("guard", String, nullable=False),
    Column("outcome", String, nullable=False),
    Column("event", BigInteger, nullable=False),
    Column("time", String, nullable=False),
    Column("result", JSON, nullable=False),
    Column("exposure", Float, nullable=False),
    Column("p_guarded", Float, nullable=False),
)
daily_probes = Table(
    "register_daily_probes",
    metadata,
    Column("request", String, primary_key=True),
    Column("day", String, primary_key=True),
    Column("model", String, nullable=False),
    Column("guard", String, primary_key=True),
    Column("outcome", String, primary_key=True),
    Column("event", BigInteger, nullable=False),
    Column("time", String, nullable=False),
    Column("result", JSON, nullable=False),
)
# Work that only one replica does at a time.
leases = Table(
    "register_leases",
    metadata,
    Column("name", String, primary_key=True),
    Column("holder", String, nullable=False),
    Column("until", String, nullable=False),
)


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="milliseconds")
