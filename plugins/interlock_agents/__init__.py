"""Agents at work: their worktrees, their edits, and the hosts that run them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from interlock import hookimpl

if TYPE_CHECKING:
    from interlock import Plane

INTERLOCK_API = 1


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {
        "init": "interlock_agents.upkeep.init:init",
        "start": "interlock_agents.start:start",
        "sync": "interlock_agents.sync:sync",
        "hold": "interlock_agents.hold:hold",
        "clean": "interlock_agents.upkeep.clean:clean",
        "doctor": "interlock_agents.upkeep.doctor:doctor",
        "uninstall": "interlock_agents.upkeep.uninstall:uninstall",
        "equip": "interlock_agents.upkeep.equip:equip",
        "check-commit": "interlock_agents.precommit:check_commit",
        "hook": "interlock_agents.hosts.answer:hook",
    }
