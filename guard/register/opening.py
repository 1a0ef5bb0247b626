"""Opening a register, and making one. Only `requests init` makes one where there are signs that one was lost."""

import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from sqlalchemy import Connection, distinct, func, insert, inspect, select, text, update

from guard.register import schema
from guard.register.database import Database
from guard.register.encryption import RegisterKey
from guard.register.errors import RegisterMissing, RegisterUnavailable
from guard.register.location import RegisterLocation

_NO_KEY_YET = ""


@dataclass(frozen=True)
class OpenRegister:
    key: RegisterKey
    identity: str


def open_register(database: Database) -> OpenRegister | None:
    """None if there is none, or if it was emptied."""
    if (version := database.format_version()) is None:
        return None
    location = database.location
    if version == schema.FORMAT_VERSION:
        with database.reading() as connection:
            return _opened(connection, location)
    with database.exclusively() as connection:
        database.migrate(connection)
        _mark_key(location)
        return _opened(connection, location)


def make_register(database: Database, is_afresh: bool) -> OpenRegister:
    """Or open the one that another process has just made. The tables come first, so a kill leaves no lone key."""
    location = database.location
    # The sign is read first, since another first writer makes the file before the key.
    sign = location.sign_of_loss(is_write=True)
    if sign and not is_afresh and location.path and not location.path.exists():
        raise RegisterMissing(sign)
    with database.exclusively() as connection:
        if not _is_in_use(database, connection, is_afresh):
            schema.metadata.drop_all(connection)
            connection.execute(text(f"DROP TABLE IF EXISTS {schema.VERSION_TABLE}"))
            database.migrate(connection)
            head = {"key_check": _NO_KEY_YET, "last_event": 0, "identity": secrets.token_hex(16)}
            connection.execute(insert(schema.head).values(head))
    with database.exclusively() as connection:
        if not location.key_path.exists():
            RegisterKey.generate(location.key_path)
        _mark_key(location)
        check = RegisterKey.read(location.key_path).check
        connection.execute(update(schema.head).where(schema.head.c.key_check == _NO_KEY_YET).values(key_check=check))
        return _opened(connection, location) or _damaged(location)


def _is_in_use(database: Database, connection: Connection, is_afresh: bool) -> bool:
    """False if a new register may be made there. Raises where that would hide a loss."""
    location, sign = database.location, database.location.sign_of_loss(is_write=True)
    if inspect(connection).has_table(schema.requests.name):
        if database.format_version() and connection.scalar(select(schema.head.c.last_event)) == 0:
            return True
        if connection.scalar(select(func.count()).select_from(schema.requests)):
            return bool(_opened(connection, location) or _damaged(location))
        sign = f"The register {location} was emptied."
    elif location.key_mark and not os.access(location.key_mark.parent, os.W_OK):
        sign = f"There is no register at {location}."  # and without a mark, a lost one would look the same
    if sign and not is_afresh:
        raise RegisterMissing(sign)
    return False


def _opened(connection: Connection, location: RegisterLocation) -> OpenRegister | None:
    stored = select(func.count()).select_from(schema.requests).scalar_subquery()
    ever_stored = select(func.count(distinct(schema.events.c.request))).scalar_subquery()
    # In one statement, so that no write falls between the counts.
    head = connection.execute(select(schema.head, stored.label("stored"), ever_stored.label("ever_stored"))).first()
    if head is None or head.key_check == _NO_KEY_YET or (head.last_event and not head.stored):
        return None
    if head.stored < head.ever_stored:
        _damaged(location)
    key = RegisterKey.read(location.key_path)
    if key.check != head.key_check:
        raise RegisterUnavailable(f"{location.key_path} is not the key of the register {location}.")
    return OpenRegister(key, head.identity)


def _damaged(location: RegisterLocation) -> NoReturn:
    raise RegisterUnavailable(f"The register {location} is damaged: rows were deleted from it. Restore a backup.")


def _mark_key(location: RegisterLocation) -> None:
    if location.key_mark:
        with suppress(OSError):
            location.key_mark.touch()
