"""`interlock sync`: taking the target or another agent's work into a worktree, and backing it out."""

from collections.abc import Sequence
from typing import Annotated

from interlock import Param, Plane, operation
from interlock_agents.sync.report import Synced, view


@operation(
    section="Everyday",
    text=True,
    view=view,
    refused=lambda done: not done.synced,
    for_agents=True,
    harmless=True,
)
def sync(
    plane: Plane,
    *,
    with_: Annotated[
        Sequence[str], Param("Take in this agent's work so far, and land after it.", "--with")
    ] = (),
    without: Annotated[Sequence[str], Param("Back this agent's work out again.")] = (),
    markers: Annotated[bool, Param("On a conflict, write markers rather than refuse.")] = False,
    agent: Annotated[str | None, Param("The agent. Default: this worktree's.", caller=True)] = None,
) -> Synced:
    """Bring the target branch, or another agent's work, into this worktree. Uncommitted edits stay.

    What comes in is committed on the agent's branch. The worktree is saved to
    `refs/interlock/before-sync/NAME` first. --with and --without are repeatable.
    """
    from interlock_agents.sync.plan import synchronise  # slow to load, and listing the verbs needs none of it

    return synchronise(
        plane, agent, list(dict.fromkeys(with_)), list(dict.fromkeys(without)), markers=markers
    )
