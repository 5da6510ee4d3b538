"""The `tree` and `none` sandboxes, which isolate nothing: the caller only checks the tree afterwards."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from interlock import hookimpl

if TYPE_CHECKING:
    from interlock.sandbox import Command, Sandbox

INTERLOCK_API = 1


class Unconfined:
    isolates = False

    def problem(self) -> None:
        return None

    def confine(self, command: "Command") -> AbstractContextManager["Command"]:
        return nullcontext(command)


@hookimpl
def interlock_sandbox(name: str) -> "Sandbox | None":
    return Unconfined() if name in ("tree", "none") else None


@hookimpl
def interlock_sandbox_names() -> dict[str, bool]:
    return {"tree": False, "none": False}
