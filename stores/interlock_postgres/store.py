"""The store contract on PostgreSQL. Each repository has its own rows, lock and notification channel."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

from interlock.errors import StoreError
from interlock.store import Span
from interlock_postgres.connections import Connection, Pool

STALL_SECONDS = 10  # a writer that is silent for this long is cut off, so that the others can go on
RECHECK_SECONDS = 5  # in case a writer died between its commit and its notification

_SCHEMA = """
    SELECT pg_advisory_xact_lock(hashtext('interlock'));
    CREATE TABLE IF NOT EXISTS interlock_planes (
        id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        namespace text NOT NULL UNIQUE,
        commits bigint NOT NULL DEFAULT 0
    );
    CREATE TABLE IF NOT EXISTS interlock_entries (
        plane integer NOT NULL,
        key bytea NOT NULL,
        value bytea NOT NULL,
        PRIMARY KEY (plane, key)
    )
"""
_READ = """
    SELECT found.key, found.value
    FROM unnest(%b::bytea[], %b::bytea[]) WITH ORDINALITY AS span(start, stop, n), LATERAL (
        SELECT key, value FROM interlock_entries
        WHERE plane = {plane} AND key >= span.start AND key < span.stop ORDER BY key {order} LIMIT {limit}
    ) AS found
    ORDER BY span.n, found.key {order}
"""
_WRITE = """
    WITH gone AS (DELETE FROM interlock_entries WHERE plane = {plane} AND key = ANY(%b::bytea[]))
    INSERT INTO interlock_entries SELECT {plane}, * FROM unnest(%b::bytea[], %b::bytea[])
    ON CONFLICT (plane, key) DO UPDATE SET value = excluded.value
"""
_NOW = "SELECT extract(epoch FROM clock_timestamp())::float8"


class _Tx:
    """Saves round trips under the lock: writes wait until a read needs them, and empty spans are cached."""

    def __init__(self, connection: Connection, plane: int, began: float, writable: bool) -> None:
        self.connection = connection
        self.plane = plane
        self.began = began
        self.writable = writable
        self.wrote = False
        self.unsent: dict[bytes, bytes | None] = {}
        self.empty: set[Span] = set()  # as of the last flush

    def read(
        self, spans: Sequence[Span], *, limit: int | None = None, reverse: bool = False
    ) -> list[tuple[bytes, bytes]]:
        if len(self.unsent) * len(spans) > 2000 or any(a <= key < b for key in self.unsent for a, b in spans):
            self.flush()
        if self.empty.issuperset(spans):
            return []
        most = "ALL" if limit is None else int(limit)
        query = _READ.format(plane=self.plane, order="DESC" if reverse else "ASC", limit=most)
        bounds = [list(side) for side in zip(*spans, strict=True)]
        found = self.connection.execute(query, bounds, binary=True).fetchall()
        if not found and limit != 0:
            self.empty.update(spans)
        return found

    def write(self, rows: Mapping[bytes, bytes | None]) -> None:
        if not self.writable:
            raise StoreError("a read transaction cannot write")
        self.wrote |= bool(rows)
        self.unsent |= rows

    def flush(self) -> None:
        rows, self.unsent = self.unsent, {}
        kept = {key: value for key, value in rows.items() if value is not None}
        if rows:
            self.empty.clear()
            parts = [list(rows.keys() - kept.keys()), list(kept), list(kept.values())]
            self.connection.execute(_WRITE.format(plane=self.plane), parts)

    def now(self) -> float:
        return self.began


def _last_value(cursor: psycopg.Cursor[Any]) -> Any:
    return cursor.set_result(-1).fetchall()[0][0]


class PostgresStore:
    def __init__(self, url: str, namespace: str, *, stall_seconds: int = STALL_SECONDS) -> None:
        self._pool = Pool(url)
        self._plane = self._register(namespace)
        self._channel = f"interlock_{self._plane}"
        self._row = f"interlock_planes WHERE id = {self._plane}"
        # The clock is read after the lock is won, so it never runs backwards from one writer to the next.
        self._begin_write = (
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            f"SET LOCAL idle_in_transaction_session_timeout = '{stall_seconds}s';"
            f"SELECT FROM {self._row} FOR UPDATE; {_NOW}"
        )

    def _register(self, namespace: str) -> int:
        find = "SELECT id FROM interlock_planes WHERE namespace = %s"
        with self._pool.session("SELECT to_regclass('interlock_entries') IS NULL") as (connection, cursor):
            if _last_value(cursor):
                connection.execute(_SCHEMA)
            if not (found := connection.execute(find, [namespace]).fetchall()):
                add = "INSERT INTO interlock_planes (namespace) VALUES (%s) ON CONFLICT DO NOTHING"
                connection.execute(add, [namespace])
                found = connection.execute(find, [namespace]).fetchall()
            return int(found[0][0])

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[_Tx]:
        begin = self._begin_write if write else f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_NOW}"
        with self._pool.session(begin) as (connection, cursor):
            tx = _Tx(connection, self._plane, _last_value(cursor), write)
            yield tx
            if tx.wrote:
                tx.flush()
                count = f"UPDATE interlock_planes SET commits = commits + 1 WHERE id = {self._plane}"
                connection.execute(f"{count}; COMMIT", prepare=False)
                # Apart from the commit, because a NOTIFY holds a server-wide lock while its commit syncs.
                with suppress(psycopg.OperationalError):
                    connection.execute(f"NOTIFY {self._channel}")
            else:
                connection.commit()  # a rollback would drop the prepared statements

    def wait(self, cursor: int | None, timeout: float) -> int:
        deadline = time.monotonic() + timeout
        current = f"SELECT commits FROM {self._row}"
        with self._pool.session(f"LISTEN {self._channel}") as (connection, _):
            try:
                while (count := _last_value(connection.execute(current))) == cursor:
                    if (left := deadline - time.monotonic()) <= 0:
                        break
                    list(connection.notifies(timeout=min(left, RECHECK_SECONDS), stop_after=1))
                return int(count)
            finally:
                connection.execute("UNLISTEN *")

    def close(self) -> None:
        self._pool.close()
