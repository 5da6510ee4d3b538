"""The store contract on SQLite, in WAL mode with every commit synced."""

import fcntl
import os
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import apsw

from interlock.errors import StoreError
from interlock.full_disk import with_disk_state
from interlock.store import Span

APPLICATION_ID = 0x494C434B  # "ILCK"
BUSY_SECONDS = 30
POLL_SECONDS = 0.07  # a subscriber hears within 100 ms, and an idle one costs under 1% of a core

_SCHEMA = f"""
    CREATE TABLE entries (key BLOB PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE commits (count INTEGER NOT NULL);
    INSERT INTO commits VALUES (0);
    PRAGMA application_id = {APPLICATION_ID};
"""
_COUNT_AND_COMMIT = "UPDATE commits SET count = count + 1; COMMIT"
_DAMAGED = (
    "The file is kept as it is. To start afresh, move it aside with its -wal and -shm files; "
    "`interlock import` restores an export."
)
_HINTS: dict[type, str] = {
    apsw.BusyError: "Another process has held it for too long. Try again, or stop that process.",
    apsw.CorruptError: _DAMAGED,
    apsw.NotADBError: _DAMAGED,
}


def _keep_waiting(attempts: int) -> bool:
    """SQLite's own handler backs off to 100 ms, which starves a writer among busy peers."""
    time.sleep(0.001)
    return attempts < BUSY_SECONDS * 1000


def _create(path: Path) -> None:
    """The file appears whole or not at all, so racing processes agree, and an empty one means damage."""
    if Path(f"{path}-wal").exists() and not path.exists():  # SQLite would replay it into the new file
        hint = "Put the store back or, to start afresh, move its -wal and -shm files away too."
        raise StoreError(f"the store {path} is gone, but its log is still there", hint=hint)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(8).hex()}")
    try:
        with closing(apsw.Connection(str(draft))) as connection:
            connection.execute(f"BEGIN; {_SCHEMA} COMMIT")
            connection.pragma("journal_mode", "wal")
        with suppress(FileExistsError):
            os.link(draft, path)
    except apsw.Error as error:
        raise _failure(str(path), error) from error
    finally:
        draft.unlink(missing_ok=True)


def _inode(path: str) -> int | None:
    try:
        return None if path == ":memory:" else os.stat(path).st_ino
    except FileNotFoundError:
        return None


def _failure(path: str, error: apsw.Error) -> StoreError:
    hint = _HINTS.get(type(error), "Check that you can write to it and that its disk has room.")
    folders = [Path(path).parent] if isinstance(error, apsw.IOError | apsw.CantOpenError) else []
    message, hint = with_disk_state(f"the store {path} failed: {error}", hint, *folders)
    return StoreError(message, hint=hint)


def _sync_log(connection: apsw.Connection) -> None:
    """Make this commit and all before it durable.

    SQLite would hold the write lock while it syncs. Here the next writer goes ahead, and their syncs overlap.
    """
    try:
        descriptor = os.open(connection.filename_wal, os.O_RDWR)
        try:
            if sys.platform == "darwin":
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            else:
                os.fdatasync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        hint = "Check the disk, and then whether the change is there: it may not survive a power cut."
        raise StoreError(f"the store {connection.filename} cannot be synced: {error}", hint=hint) from error


class _Tx:
    def __init__(self, connection: apsw.Connection, writable: bool) -> None:
        self.connection = connection
        self.writable = writable
        self.wrote = False
        self.began = time.time()

    def read(
        self, spans: Sequence[Span], *, limit: int | None = None, reverse: bool = False
    ) -> list[tuple[bytes, bytes]]:
        order = f"{'DESC' if reverse else 'ASC'} LIMIT {-1 if limit is None else int(limit)}"
        query = f"SELECT key, value FROM entries WHERE key >= ? AND key < ? ORDER BY key {order}"
        rows: list[Any] = list(self.connection.executemany(query, spans))
        return rows

    def write(self, rows: Mapping[bytes, bytes | None]) -> None:
        if not self.writable:
            raise StoreError("a read transaction cannot write")
        self.wrote |= bool(rows)
        if gone := [(key,) for key, value in rows.items() if value is None]:
            self.connection.executemany("DELETE FROM entries WHERE key = ?", gone)
        self.connection.executemany(
            "INSERT INTO entries VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value",
            [row for row in rows.items() if row[1] is not None],
        )

    def now(self) -> float:
        return self.began


class SQLiteStore:
    def __init__(self, path: str) -> None:
        self.path = path
        self._idle: list[apsw.Connection] = []
        # A memory database lives in its one connection, so its transactions take turns.
        self._lock = threading.RLock() if path == ":memory:" else nullcontext()
        if path != ":memory:" and not Path(path).exists():
            _create(Path(path))
        self._file = _inode(path)
        with self.transaction(write=False) as tx:
            self._check(tx.connection)
        try:
            tx.connection.pragma("journal_mode", "wal")  # a copy made by VACUUM INTO has another mode
        except apsw.Error as error:
            raise _failure(path, error) from error

    def _check(self, connection: apsw.Connection) -> None:
        if self.path == ":memory:":
            connection.execute(_SCHEMA)
        elif connection.pragma("page_count") == 0:
            raise StoreError(
                f"the store {self.path} is an empty file, so it may have lost claims", hint=_DAMAGED
            )
        elif connection.pragma("application_id") != APPLICATION_ID:
            connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
            hint = "Interlock leaves it alone. Move it away, or leave out --db to use the shared store."
            raise StoreError(f"{self.path} belongs to another program, such as claim-plane", hint=hint)

    def _connect(self) -> apsw.Connection:
        connection = apsw.Connection(self.path, flags=apsw.SQLITE_OPEN_READWRITE)
        connection.set_busy_handler(_keep_waiting)
        connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)  # else each new binding compiles a query again
        # FULL differs from NORMAL only by syncing the log at each commit, which `_sync_log` does instead.
        connection.execute("PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON")
        return connection

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[_Tx]:
        if _inode(self.path) != self._file:  # open connections would go on with a file that nobody shares
            message = f"the store {self.path} was removed or replaced while this process had it open"
            raise StoreError(message, hint="Restart this process.")
        try:
            with self._lock:
                try:
                    connection = self._idle.pop()
                except IndexError:
                    connection = self._connect()
                try:
                    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    yield (tx := _Tx(connection, write))
                    connection.execute(_COUNT_AND_COMMIT if tx.wrote else "COMMIT")
                    if write and connection.filename:
                        _sync_log(connection)
                finally:
                    if connection.in_transaction:
                        connection.execute("ROLLBACK")
                    self._idle.append(connection)
        except apsw.Error as error:
            raise _failure(self.path, error) from error

    def wait(self, cursor: int | None, timeout: float) -> int:
        deadline = time.monotonic() + timeout
        while True:
            with self.transaction(write=False) as tx:
                count: int = tx.connection.execute("SELECT count FROM commits").get
            if count != cursor or (left := deadline - time.monotonic()) <= 0:
                return count
            time.sleep(min(POLL_SECONDS, left))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
