"""The programs that run coding agents. An adapter translates a host's hooks, and decides nothing."""

from interlock.errors import InvalidInput, nearest
from interlock_agents.hosts.adapter import Adapter
from interlock_agents.hosts.claude import CLAUDE
from interlock_agents.hosts.codex import CODEX
from interlock_agents.hosts.cursor import CURSOR
from interlock_agents.hosts.gemini import GEMINI

HOSTS = {adapter.name: adapter for adapter in (CLAUDE, CODEX, CURSOR, GEMINI)}


def adapter_named(name: str) -> Adapter:
    if (adapter := HOSTS.get(name.strip().lower())) is None:
        raise InvalidInput(f"there is no agent host {name!r}", hint=nearest(name, HOSTS))
    return adapter
