"""Connections that give up in bounded time, and errors that never show a password."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from interlock.errors import InvalidInput, StoreError

Connection = psycopg.Connection[tuple[Any, ...]]

MAX_IDLE = 4
# A URL may override these. With them a silent network fails a call within about 30 seconds.
_DEFAULTS = {
    "application_name": "interlock",
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}
# A cached plan made while the table was small would go on scanning all of it.
_PLANNING = "SET enable_seqscan = off; SET plan_cache_mode = force_generic_plan; SET jit = off"
_SESSION = f"SET synchronous_commit = on; SET lock_timeout = '30s'; {_PLANNING}"


def _options(url: str) -> dict[str, Any]:
    hint = (
        "Write it as postgresql://USER:PASSWORD@HOST/DATABASE, with any @ / ? # % in the password %-encoded."
    )
    credentials = url.partition("://")[2].rpartition("@")[0]
    try:
        # libpq would take the rest of such a password for the host, and print it in its errors.
        if "password=" in credentials or (":" in credentials and ("@" in credentials or "/" in credentials)):
            raise ValueError
        options = _DEFAULTS | conninfo_to_dict(url)
        if str(options.get("port", "")).strip("0123456789,"):  # USER:PASSWORD, with no host after it
            raise ValueError
        return options
    except (psycopg.Error, ValueError):
        raise InvalidInput("the PostgreSQL URL cannot be read", hint=hint) from None


class Pool:
    def __init__(self, url: str) -> None:
        self._options = _options(url)
        self._idle: list[Connection] = []

    def _connect(self) -> Connection:
        connection = psycopg.connect(autocommit=True, **self._options)
        connection.execute(_SESSION)
        return connection

    def _start(self, first: str) -> tuple[Connection, psycopg.Cursor[Any]]:
        """An idle connection may have died with a restart. Nothing has been done on it, so try the next."""
        while True:
            try:
                connection, fresh = self._idle.pop(), False
            except IndexError:
                connection, fresh = self._connect(), True
            try:
                return connection, connection.execute(first, prepare=False)
            except BaseException:
                retry = connection.broken and not fresh
                connection.close()
                if not retry:
                    raise

    @contextmanager
    def session(self, first: str) -> Iterator[tuple[Connection, psycopg.Cursor[Any]]]:
        """A connection, and the results of statements that are safe to send twice."""
        try:
            connection, cursor = self._start(first)
            try:
                yield connection, cursor
            finally:
                self._give_back(connection)
        except psycopg.Error as error:
            cause = " ".join(str(error).split())
            hint = "Check the server and repeat the command. A change was made wholly or not at all."
            raise StoreError(f"the PostgreSQL store failed: {cause}", hint=hint) from None

    def _give_back(self, connection: Connection) -> None:
        try:
            connection.rollback()
        except psycopg.Error:
            connection.close()
        if connection.closed or len(self._idle) >= MAX_IDLE:
            connection.close()
        else:
            self._idle.append(connection)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
