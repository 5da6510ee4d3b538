"""Pull requests: push tested work to a forge, such as GitHub, and follow its review."""

from typing import TYPE_CHECKING

from interlock import hookspec

if TYPE_CHECKING:
    from interlock import Plane
    from interlock_forge.forge import Forge

INTERLOCK_API = 1


class Hookspecs:
    @hookspec(firstresult=True)
    def interlock_forge(self, plane: "Plane", url: str) -> "Forge | None":
        """The forge that holds the remote at `url`, or None if it is not yours. Runs before `pr` pushes."""
