"""What the hosts' command lines have in common."""

import re

from interlock_hosts.driver import Job

OWN_COMMANDS = tuple(f"interlock {verb}" for verb in ("sync", "status", "diff", "test", "ready", "signal"))
# `rm` and `mv` are here because most hosts have no tool for either, and git keeps them in the worktree.
GIT_COMMANDS = tuple(f"git {verb}" for verb in ("status", "diff", "log", "show", "rm", "mv"))

_SIMPLE_COMMAND = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|[^'"\\;&|\n])+""")
_REDIRECTION = re.compile(r"\s+\d?[<>].*")
_BREAKS_A_RULE = re.compile(r"[(),`\n]")


def commands_in(job: Job) -> list[str]:
    """Hosts judge each part of `cd web && npm test` alone. A part that no rule can spell is left out."""
    parts = (part for command in job.commands for part in _SIMPLE_COMMAND.findall(command))
    parts = (part.strip() if set(part) & set("'\"") else _REDIRECTION.sub("", part.strip()) for part in parts)
    return [part for part in parts if part and not _BREAKS_A_RULE.search(part)]


def allowed_commands(job: Job) -> list[str]:
    """The starts of the shell commands that an unattended agent may run."""
    return list(dict.fromkeys([*commands_in(job), *OWN_COMMANDS, *GIT_COMMANDS]))


def unless_given(job: Job, flag: str, value: str, *rivals: str) -> tuple[str, ...]:
    """A flag of ours gives way to the user's own, and to any of `rivals`."""
    given = {argument.partition("=")[0] for argument in job.arguments}
    return (flag, value) if given.isdisjoint([flag, *rivals]) else ()


def prompt_of(job: Job) -> str:
    """A host takes `/api is slow` for a slash command, `-v fails` for a flag, and `update` for a verb."""
    is_plain = job.prompt[:1].isalnum() and len(job.prompt.split(maxsplit=1)) > 1
    return job.prompt if is_plain else f"Your task:\n{job.prompt}"
