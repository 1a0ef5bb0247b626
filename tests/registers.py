"""Registers in both stores. PostgreSQL is a real server on loopback, which tests may stop and start."""

import contextlib
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from guard.register.location import RegisterLocation
from tests.deploy.programs import free_port

STORES = ["sqlite", pytest.param("postgresql", marks=pytest.mark.integration)]
PASSWORD = "correct-horse-7"


class Postgres:
    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="postgres-")), free_port()
        self.data = self.folder / "data"
        # It refuses to run as root.
        account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._account = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []} if account else {}
        if account:
            os.chown(self.folder, account.pw_uid, account.pw_gid)
        (self.folder / "password").write_text(PASSWORD)
        options = ["--username=guard", "--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--locale=C"]
        self._run("initdb", "--no-sync", *options)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c log_statement=all"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "--mode", "immediate")

    @contextlib.contextmanager
    def crashed(self):
        self.crash()
        try:
            yield
        finally:
            self.start()

    @contextlib.contextmanager
    def frozen(self):
        """Its connections stay open and nothing answers, as behind a broken network."""
        with psycopg.connect(self.url("postgres")) as connection:
            ids = [id for (id,) in connection.execute("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")]
        ids.append(int((self.data / "postmaster.pid").read_text().split()[0]))

        def send(number):
            for id in ids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(id, number)

        send(signal.SIGSTOP)
        try:
            yield
        finally:
            send(signal.SIGCONT)

    def close(self):
        if (self.data / "postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"postgresql://guard:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            connection.execute(statement)

    def new_register(self, folder):
        name = f"register_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name}")
        (folder / f"{name}.key").write_text(secrets.token_hex(32))
        return RegisterLocation(self.url(name), folder / f"{name}.key")

    def _run(self, name, *arguments):
        # Debian keeps the server's programs off PATH.
        found = [*sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), reverse=True), shutil.which(name)][0]
        if not found:
            pytest.fail(f"PostgreSQL's {name} is not installed. .ci/run installs it.", pytrace=False)
        command = [found, "--pgdata", self.data, *arguments]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self._account)


@pytest.fixture(scope="session")
def postgres():
    with contextlib.closing(Postgres()) as server:
        server.start()
        yield server


@pytest.fixture(params=STORES)
def location(request, tmp_path):
    """Of a register that does not exist yet."""
    if request.param == "sqlite":
        (tmp_path / "store").mkdir()
        return RegisterLocation(str(tmp_path / "store" / "people.register"))
    return request.getfixturevalue("postgres").new_register(tmp_path)


@pytest.fixture
def register(location):
    from guard.register.store import Register

    with contextlib.closing(Register(location)) as opened:
        yield opened


@pytest.fixture
def stored_bytes(request, location):
    """Everything that the database has written: its files, and for PostgreSQL its write-ahead log and its own log."""

    def read():
        if location.path:
            folders = [location.path.parent]
        else:
            server = request.getfixturevalue("postgres")
            server.execute("CHECKPOINT")
            with psycopg.connect(location.address) as connection:
                [(oid,)] = connection.execute("SELECT oid FROM pg_database WHERE datname = current_database()")
            folders = [server.folder, server.data / "pg_wal", server.data / "base" / str(oid)]
        return b"".join(path.read_bytes() for folder in folders for path in folder.iterdir() if path.is_file())

    return read


def options_for(location):
    return ["--register", location.address, *(["--register-key-file", location.key_file] if location.key_file else [])]


@contextlib.contextmanager
def small_disk(folder, size):
    """A real file system, in a namespace of its own. Yields what to put before a command to run it there."""
    folder.mkdir()
    hold = f'mount -t tmpfs -o size={size} none "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", hold, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"mounted\n":
            pytest.skip("This account cannot mount a file system.")
        yield ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials", f"--wd={Path.cwd()}"]
