"""`interlock ui`: a local page on which a person watches the agents and reviews their work.

server.py   the socket and the thread       guards.py    who may ask
service.py  the operations, by the policy   live.py      the status, kept up to date
actions.py  what a button starts            routes.py    each address, and its template
The rest lays results out: overview.py, drawing.py, patches.py, highlight.py and rendering.py.
"""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from interlock import hookimpl, hookspec

if TYPE_CHECKING:
    from interlock.plane import Plane

INTERLOCK_API = 1


class Hookspecs:
    @hookspec(firstresult=True)
    def interlock_current_intent(self, plane: "Plane") -> str | None:
        """The intent of the agent that works in the plane's worktree; None if you know of none."""


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {"ui": "interlock_web.verb:ui"}


@hookimpl(optionalhook=True)
def interlock_page(plane: "Plane") -> AbstractContextManager[str]:
    from interlock_web.server import serving

    return serving(plane)
