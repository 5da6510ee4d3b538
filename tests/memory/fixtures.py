"""Fixtures that the tests of memory and of MCP share."""

from interlock import hookimpl


def work_as(plane, name):
    """Make `name` the agent of the plane's worktree."""

    class Agent:
        @hookimpl(tryfirst=True)
        def interlock_current_intent(self):
            return name

    plane.host.register(f"as-{name}", Agent())
