"""The store for several hosts: PostgreSQL, chosen by a `postgresql://` URL."""

from typing import TYPE_CHECKING

from interlock import hookimpl

if TYPE_CHECKING:
    from interlock.store import Store

INTERLOCK_API = 1


@hookimpl
def interlock_store(scheme: str, location: str, namespace: str) -> "Store | None":
    if scheme not in ("postgresql", "postgres"):
        return None
    from interlock.errors import PluginError

    try:
        from interlock_postgres.store import PostgresStore
    except ImportError as error:
        hint = "Install Interlock with its `postgres` extra."
        raise PluginError(f"the PostgreSQL store cannot load: {error}", hint=hint) from error
    return PostgresStore(scheme + location[len(scheme) :], namespace)
