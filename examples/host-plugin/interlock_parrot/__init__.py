"""Adds the host `parrot` to Interlock."""

from interlock import hookimpl

INTERLOCK_API = 1


@hookimpl
def interlock_agent_hosts():
    from interlock_parrot.host import PARROT

    return [PARROT]
