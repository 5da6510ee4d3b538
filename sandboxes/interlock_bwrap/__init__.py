"""The `bwrap` and `bwrap-minimal` sandboxes, for Linux."""

from typing import TYPE_CHECKING

from interlock import hookimpl

if TYPE_CHECKING:
    from interlock.sandbox import Sandbox

INTERLOCK_API = 1


@hookimpl
def interlock_sandbox(name: str) -> "Sandbox | None":
    if name == "binds":
        from interlock_bwrap.binding import Binding

        return Binding()
    if name not in ("bwrap", "bwrap-minimal"):
        return None
    from interlock_bwrap.bubblewrap import Bubblewrap

    return Bubblewrap(minimal=name == "bwrap-minimal")


@hookimpl
def interlock_sandbox_names() -> dict[str, bool]:
    return {"bwrap": False, "bwrap-minimal": True}
