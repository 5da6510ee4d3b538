"""Every use of git goes through this package."""

from pathlib import Path
from typing import TYPE_CHECKING

from interlock import hookimpl

if TYPE_CHECKING:
    from interlock.repository import Repository

INTERLOCK_API = 1


@hookimpl
def interlock_repository(path: Path) -> "Repository | None":
    from interlock_git.repo import discover

    return discover(path)


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {"pin-intent": "interlock_git.refs:pin_intent"}
