"""The hosts that come with Interlock."""

from interlock_hosts.claude import CLAUDE
from interlock_hosts.codex import CODEX
from interlock_hosts.cursor import CURSOR
from interlock_hosts.gemini import GEMINI

HOSTS = {adapter.name: adapter for adapter in (CLAUDE, CODEX, CURSOR, GEMINI)}
