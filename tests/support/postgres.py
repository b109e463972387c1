"""A real PostgreSQL on loopback, with no Docker: one server for each test process, and a database for each test."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from tests.support import conda

NOBODY = 65534


class Postgres:
    """A server in a folder of its own. `durable=False` spares it the disk's flushes, which only a power cut needs."""

    def __init__(self, *, durable=False):
        root = os.geteuid() == 0  # PostgreSQL refuses to run as root, and nobody else can read root's cache
        under = Path(tempfile.gettempdir(), "dalsegno-tests") if root else conda.CACHE
        self.programs = conda.install("postgres", "postgresql=18", under=under) / "bin"
        self.home = Path(tempfile.mkdtemp(prefix="dalsegno-postgres-"))
        self._user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if root else {}
        if root:
            os.chown(self.home, NOBODY, NOBODY)
        self._settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=200"]
        self._settings += [] if durable else ["fsync=off", "full_page_writes=off"]
        self._numbers = itertools.count(1)
        self._server = None
        self.port = None

    def __enter__(self):
        initdb = [self.programs / "initdb", "data", "-U", "postgres", "-E", "UTF8", "--locale=C", "--no-sync"]
        subprocess.run([*initdb, "-A", "trust"], check=True, stdout=subprocess.DEVNULL, cwd=self.home, **self._user)
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (self.home / "data/pg_hba.conf").write_text(rules)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.home)

    def start(self):
        command = [self.programs / "postgres", "-D", "data", "-p", str(self.port)]
        command += [f"--{setting}" for setting in self._settings]
        with open(self.home / "log", "a") as log:
            self._server = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.home, **self._user)
        while psycopg.pq.PGconn.ping(self.url().encode()) != psycopg.pq.Ping.OK:
            if self._server.poll() is not None:
                raise RuntimeError(f"PostgreSQL did not start:\n{(self.home / 'log').read_text()}")
            time.sleep(0.02)

    def stop(self):
        """Stop as in a crash: connections are cut, and the next start recovers from the log."""
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def execute(self, statement, values=None, *, url=None):
        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else None

    @contextmanager
    def database(self):
        """The URL of a new, empty database."""
        name = f"test_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        try:
            yield self.url(name)
        finally:
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def postgres():
    """The shared server. A test that stops it starts it again."""
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """The URL of an empty database. Add `?lease=1` for leases of one second."""
    with postgres.database() as url:
        yield url
