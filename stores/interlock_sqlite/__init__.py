"""The default store: one SQLite file."""

from typing import TYPE_CHECKING

from interlock import hookimpl

if TYPE_CHECKING:
    from interlock.store import Store

INTERLOCK_API = 1


@hookimpl
def interlock_store(scheme: str, location: str) -> "Store | None":
    if scheme != "sqlite":
        return None
    from interlock_sqlite.store import SQLiteStore

    return SQLiteStore(location.removeprefix("sqlite://"))
