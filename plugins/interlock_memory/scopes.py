"""The two places where memories live: the repository's store, and the user's."""

import threading
import weakref
from enum import StrEnum
from pathlib import Path
from typing import Literal

import platformdirs

from interlock.codec import load
from interlock.host import Host
from interlock.plane import Plane
from interlock.store import Store


class Scope(StrEnum):
    REPOSITORY = "repository"
    USER = "user"


ScopeName = Literal["repository", "user", "incarnation", "persona", "universal"]

# Every copy of a plane shares its host, so this opens one store for them all.
_opened: weakref.WeakKeyDictionary[Host, Store] = weakref.WeakKeyDictionary()
_opening = threading.Lock()


def scope_named(name: str) -> Scope:
    name = load(name, Literal[ScopeName, "incarnational"], source="scope")
    return Scope.REPOSITORY if name in ("repository", "incarnation", "incarnational") else Scope.USER


def _user_file() -> Path:
    return platformdirs.user_data_path("interlock") / "memory.db"


def store_of(plane: Plane, scope: Scope) -> Store:
    if scope is Scope.REPOSITORY:
        return plane.store
    with _opening:
        if plane.host not in _opened:
            _user_file().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _opened[plane.host] = store = plane.open_store(str(_user_file()))
            weakref.finalize(plane.host, store.close)
        return _opened[plane.host]


def stores(plane: Plane, only: str | None = None) -> dict[Scope, Store]:
    """The stores to read, the repository's first. Reading does not create the user's."""
    wanted = [scope_named(only)] if only else list(Scope)
    return {s: store_of(plane, s) for s in wanted if s is Scope.REPOSITORY or _user_file().exists()}
