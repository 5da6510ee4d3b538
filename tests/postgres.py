"""A real PostgreSQL server of the tests' own, on loopback."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

PASSWORD = "tests-only-password"


def _programs():
    found = [shutil.which("initdb"), *sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True)]
    if not any(found):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    return Path(next(filter(None, found))).parent


class Postgres:
    def __init__(self, *settings):
        self.programs, self.settings = _programs(), settings
        self.folder = Path(tempfile.mkdtemp(prefix="interlock-postgres-"))
        self.user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://interlock:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        options = [
            "--no-sync",
            "--locale=C",
            "-E",
            "UTF8",
            "-U",
            "interlock",
            "-A",
            "md5",
            "--pwfile=password",
        ]
        assert self._spawn("initdb", *options).wait() == 0, (self.folder / "log").read_text()
        self.start()

    def _spawn(self, program, *args):
        with (self.folder / "log").open("a") as log:
            command = [self.programs / program, "-D", "data", *args]
            return subprocess.Popen(command, cwd=self.folder, user=self.user, stdout=log, stderr=log)

    def start(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", *(f"--{s}" for s in self.settings)]
        self.process = self._spawn("postgres", *options)
        for _ in range(1200):
            with suppress(psycopg.OperationalError), psycopg.connect(self.url):
                return
            time.sleep(0.05)
            if self.process.poll() is not None:  # children of a killed server may still be on their way out
                self.process = self._spawn("postgres", *options)
        raise AssertionError((self.folder / "log").read_text())

    def kill(self):
        """SIGKILL the server and each of its children."""
        self.process.send_signal(signal.SIGSTOP)
        listed = subprocess.run(["pgrep", "-P", str(self.process.pid)], capture_output=True, text=True)
        for child in listed.stdout.split():
            with suppress(ProcessLookupError):
                os.kill(int(child), signal.SIGKILL)
        self.process.kill()
        self.process.wait()

    def fresh_url(self):
        """A URL on which nothing has been stored."""
        schema = f"s{uuid.uuid4().hex}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
        return f"{self.url}?options=-csearch_path%3D{schema}"

    def close(self):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()
        shutil.rmtree(self.folder)
