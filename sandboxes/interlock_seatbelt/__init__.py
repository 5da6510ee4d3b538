"""The `sandbox-exec` sandbox, for macOS."""

from typing import TYPE_CHECKING

from interlock import hookimpl

if TYPE_CHECKING:
    from interlock.sandbox import Sandbox

INTERLOCK_API = 1


@hookimpl
def interlock_sandbox(name: str) -> "Sandbox | None":
    if name != "sandbox-exec":
        return None
    from interlock_seatbelt.profile import Seatbelt

    return Seatbelt()


@hookimpl
def interlock_sandbox_names() -> dict[str, bool]:
    return {"sandbox-exec": True}
