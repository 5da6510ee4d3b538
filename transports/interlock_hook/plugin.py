"""The manifest of `interlock-hook`. It is not in `__init__`, which the client must import for free."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from interlock import hookspec

if TYPE_CHECKING:
    from interlock.plane import Plane
    from interlock.screen import Screen

INTERLOCK_API = 1


class Hookspecs:
    @hookspec(firstresult=True)
    def interlock_command_line(
        self, plane: "Plane", argv: Sequence[str], environ: Mapping[str, str], screen: "Screen"
    ) -> tuple[int, bytes, bytes] | None:
        """Run an `interlock` command in the resident server, and give its exit status, output and errors.

        The arguments are the caller's. None means that nothing was done, and the caller runs it itself.
        """
