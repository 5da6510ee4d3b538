"""The hosts that come with Interlock."""

from interlock_hosts.claude import CLAUDE
from interlock_hosts.codex import CODEX
from interlock_hosts.copilot import COPILOT
from interlock_hosts.cursor import CURSOR
from interlock_hosts.gemini import GEMINI
from interlock_hosts.opencode import OPENCODE

HOSTS = {adapter.name: adapter for adapter in (CLAUDE, CODEX, COPILOT, CURSOR, GEMINI, OPENCODE)}
