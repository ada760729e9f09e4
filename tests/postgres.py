"""A PostgreSQL server on 127.0.0.1 that asks for a password."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

PASSWORD = "open-sesame-7391"


def _programs():
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = installed[-1] if installed else shutil.which("initdb")
    if initdb:
        return Path(initdb).resolve().parent
    reason = "the PostgreSQL tests need its server programs: apt-get install postgresql"
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def postgres():
    """The URL, with its password, of a database that all tests share."""
    programs = _programs()
    pytest.importorskip("adbc_driver_postgresql", reason="these tests need the postgres extra")
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # Not under pytest's folder, which that user cannot enter.
    with tempfile.TemporaryDirectory(prefix="lvqfro-postgres-") as folder:
        password = Path(folder, "password")
        password.write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
            shutil.chown(password, user)
        there = {"cwd": folder, "user": user, "stdout": subprocess.DEVNULL}
        login = ["--username=postgres", "--pwfile=password", "--auth=scram-sha-256"]
        create = [programs / "initdb", "data", *login, "-E", "UTF8", "--locale=C", "--no-sync"]
        subprocess.run(create, check=True, **there)
        address = ["-h", "127.0.0.1", "-p", str(port)]
        # A child of ours, unlike with pg_ctl, so that a signal to the test run reaches it too.
        serve = [programs / "postgres", "-D", "data", *address, "-k", "", "-F"]
        with subprocess.Popen(serve, stderr=subprocess.DEVNULL, **there) as server:
            try:
                while subprocess.run([programs / "pg_isready", *address], **there).returncode:
                    assert server.poll() is None, "PostgreSQL did not start"
                    time.sleep(0.1)
                yield f"postgresql://postgres:{PASSWORD}@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(signal.SIGQUIT)


def execute(url, *statements):
    """Run statements on the server, to set up a test's tables."""
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
