"""Register format 2: an identity, whose a withdrawn id was, and whether a server enforced what it took up."""

import hashlib

from alembic import op
from sqlalchemy import BigInteger, Column, String, text

revision, down_revision = "2", "1"


def upgrade() -> None:
    connection = op.get_bind()
    op.add_column("register_head", Column("identity", String))
    # From what every backup of this register shares, so that one which is restored later is still the same register.
    first = connection.scalar(text("SELECT time FROM register_events WHERE number = 1"))
    check = connection.scalar(text("SELECT key_check FROM register_head"))
    identity = hashlib.sha256(f"{check} {first}".encode()).hexdigest()[:32]
    connection.execute(text("UPDATE register_head SET identity = :identity"), {"identity": identity})

    op.add_column("register_requests", Column("owner", String))

    op.create_table(
        "register_activations_2",
        Column("event", BigInteger, primary_key=True, autoincrement=False),
        Column("detector", String, primary_key=True),
        Column("model", String, primary_key=True),
        Column("mode", String, primary_key=True, server_default="unknown"),
        Column("time", String, nullable=False),
    )
    columns = "event, detector, model, time"
    op.execute(f"INSERT INTO register_activations_2 ({columns}) SELECT {columns} FROM register_activations")
    op.drop_table("register_activations")
    op.rename_table("register_activations_2", "register_activations")
