"""The programs that run coding agents. A host's adapter translates for it, and decides nothing.

adapter.py   what Interlock must know of a host: its hooks and its settings files
driver.py    its command lines, and how to read what they print
steps.py     a driver for a host that prints JSON lines
registry.py  every host that a plugin provides
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from interlock import hookimpl, hookspec

if TYPE_CHECKING:
    from interlock_hosts.adapter import Adapter

INTERLOCK_API = 1


class Hookspecs:
    @hookspec
    def interlock_agent_hosts(self) -> "Sequence[Adapter] | None":
        """Your hosts. One of a third party's replaces one of ours that has the same name.

        Runs for every hook call, so build them once.
        """


@hookimpl(trylast=True)
def interlock_agent_hosts() -> "Sequence[Adapter]":
    from interlock_hosts.built_in import HOSTS

    return list(HOSTS.values())
