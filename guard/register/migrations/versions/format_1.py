"""Register format 1."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Float, LargeBinary, String

revision, down_revision = "1", None


def upgrade() -> None:
    op.create_table(
        "register_head",
        Column("key_check", String, primary_key=True),
        Column("last_event", BigInteger, nullable=False),
    )
    op.create_table(
        "register_requests",
        Column("id", String, primary_key=True),
        Column("event", BigInteger, nullable=False, index=True),
        Column("received", String, nullable=False),
        Column("updated", String, nullable=False),
        Column("encrypted", LargeBinary),
    )
    op.create_table(
        "register_events",
        Column("number", BigInteger, primary_key=True, autoincrement=False),
        Column("request", String, nullable=False, index=True),
        Column("time", String, nullable=False),
        Column("kind", String, nullable=False),
        Column("parts", JSON, nullable=False),
        Column("source", String, nullable=False),
    )
    op.create_table(
        "register_activations",
        Column("event", BigInteger, primary_key=True, autoincrement=False),
        Column("detector", String, primary_key=True),
        Column("model", String, primary_key=True),
        Column("time", String, nullable=False),
    )
    op.create_table(
        "register_daily_hits",
        Column("request", String, primary_key=True),
        Column("day", String, primary_key=True),
        Column("detector", String, primary_key=True),
        Column("outcome", String, primary_key=True),
        Column("count", BigInteger, nullable=False),
    )
    op.create_table(
        "register_decisions",
        Column("id", String, primary_key=True),
        Column("time", String, nullable=False, index=True),
        Column("entry", JSON, nullable=False),
    )
    op.create_table(
        "register_latest_probes",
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
    op.create_table(
        "register_daily_probes",
        Column("request", String, primary_key=True),
        Column("day", String, primary_key=True),
        Column("model", String, nullable=False),
        Column("guard", String, primary_key=True),
        Column("outcome", String, primary_key=True),
        Column("event", BigInteger, nullable=False),
        Column("time", String, nullable=False),
        Column("result", JSON, nullable=False),
    )
    op.create_table(
        "register_leases",
        Column("name", String, primary_key=True),
        Column("holder", String, nullable=False),
        Column("until", String, nullable=False),
    )
