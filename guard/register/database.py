"""What differs between SQLite and PostgreSQL: connecting, locking, and how failures are reported."""

import errno
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, Table, create_engine, inspect, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from guard.register.errors import RegisterFull, RegisterUnavailable
from guard.register.location import RegisterLocation
from guard.register.schema import FORMAT_VERSION, VERSION_TABLE
from probes.errors import UserError, first_line

_LOCK_SECONDS = 60
_MIGRATION_LOCK = 0x756E6C6561726E  # any number that no other program in the database uses
_ALEMBIC_LOCK = threading.Lock()  # Alembic keeps its state in module globals
# Without these, a server that vanished from the network would be waited for until TCP gives up.
_POSTGRESQL_DEFAULTS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "5"}


class Database:
    def __init__(self, location: RegisterLocation) -> None:
        self.location, self._path = location, location.path
        self._engine = _sqlite_engine(self._path.absolute()) if self._path else _postgresql_engine(location.address)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._reporting("read"), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, which is durable when the block ends."""
        with self._reporting("written"), self._engine.begin() as connection:
            if self._path:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:  # a writer that freezes must not lock the others out for ever
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'")
                connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{_LOCK_SECONDS}s'")
            yield connection

    def upsert(self, table: Table) -> Any:
        """An insert that takes an `on_conflict` clause."""
        return (sqlite if self._path else postgresql).insert(table)

    def format_version(self) -> str | None:
        """None if there is no register yet."""
        if self._path and not self._path.exists():
            return None
        with self.reading() as connection:
            tables = inspect(connection).get_table_names()
            if VERSION_TABLE not in tables:
                if self._path and tables:
                    raise RegisterUnavailable(f"{self._path} is another program's database, not a register.")
                return None
            version = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
        if version is None:  # its tables were emptied
            return None
        if not version.isdecimal() or int(version) > int(FORMAT_VERSION):
            raise RegisterUnavailable(
                f"{self.location} has register format {version}; this release reads up to {FORMAT_VERSION}. Upgrade."
            )
        return version

    @contextmanager
    def exclusively(self) -> Iterator[Connection]:
        """One transaction, and one process at a time, even where there are no tables yet."""
        if self._path and not self._path.exists():
            with self._reporting("written"):
                self._path.touch()
        with self.writing() as connection:
            if not self._path:
                connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
            yield connection

    @staticmethod
    def migrate(connection: Connection) -> None:
        """Create the tables, or bring them up to date."""
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with _ALEMBIC_LOCK:
            command.upgrade(config, "head")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _reporting(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, OSError) as error:
            cause = error.orig or error if isinstance(error, DBAPIError) else error
            codes = {getattr(cause, name, None) for name in ("sqlite_errorname", "sqlstate", "errno")}
            if codes & {"SQLITE_FULL", "53100", errno.ENOSPC, errno.EDQUOT}:
                raise RegisterFull(f"The register {self.location} cannot be {verb}: the disk is full.") from None
            reason = (getattr(cause, "strerror", None) or first_line(cause)).rstrip(".")
            raise RegisterUnavailable(f"The register {self.location} cannot be {verb}: {reason}.") from None


def _sqlite_engine(path: Path) -> Engine:
    # Without a pool, a file that was removed or restored from a backup is noticed.
    return create_engine("sqlite://", creator=partial(_connect_sqlite, path), poolclass=NullPool, hide_parameters=True)


def _connect_sqlite(path: Path) -> sqlite3.Connection:
    """With a rollback journal: a write-ahead log keeps withdrawn rows, and cannot be read in a read-only folder."""
    connection = sqlite3.connect(f"{path.as_uri()}?mode=rw", _LOCK_SECONDS, isolation_level=None, uri=True)
    # A spill of the cache would lock readers out for the rest of a long import.
    connection.executescript("PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON; PRAGMA cache_spill = OFF")
    return connection


def _postgresql_engine(address: str) -> Engine:
    try:
        url: URL = make_url(address)
    except (ArgumentError, ValueError):
        raise UserError("--register must be a URL such as postgresql://USER:PASSWORD@HOST/DATABASE.") from None
    if "@" in (url.host or ""):  # the rest of the password would be shown as the host
        raise UserError("In --register, write a password's @ as %40.")
    url = url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_DEFAULTS, **url.query})
    return create_engine(url, pool_pre_ping=True, hide_parameters=True)
