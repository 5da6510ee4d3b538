"""A host's command lines, and how to read what they print. The caller starts and ends the process."""

from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum
from pathlib import Path

import attrs


class Problem(StrEnum):
    """Why a host stopped before the agent had finished its turn."""

    MISSING = "missing"
    LOGGED_OUT = "logged_out"
    RATE_LIMITED = "rate_limited"
    OVER_BUDGET = "over_budget"
    FAILED = "failed"  # any other error


@attrs.frozen(kw_only=True)
class Report:
    """A conversation so far. Its figures are totals, so the latest report replaces the one before."""

    session: str = ""  # empty if there is no conversation to resume
    cost_usd: float | None = None  # None if the host does not say
    tokens: int | None = None
    problem: Problem | None = None
    message: str = ""  # the problem and what to do about it, or else the agent's last words


@attrs.frozen(kw_only=True)
class Job:
    """One run of a host: a new conversation or, if `previous` has a session, its next turn."""

    prompt: str
    worktree: Path
    folder: Path  # for the driver's own files: outside the worktree, and the same for every run of the task
    previous: Report = Report()
    commands: tuple[str, ...] = ()  # shell commands that the agent must be allowed, such as the tests
    budget_usd: float | None = None  # what this run may still spend
    arguments: tuple[str, ...] = ()  # the user's own flags for the host


@attrs.frozen
class Invocation:
    """Run it in the job's worktree, with no shell."""

    argv: tuple[str, ...]
    env: Mapping[str, str] = attrs.Factory(dict)  # added to the caller's
    stdin: str = ""  # give it this, and then the end of the input


@attrs.frozen
class Output:
    stdout: Iterable[str]  # the lines of this run alone; read once, so an open file will do
    stderr: str = ""  # its end is enough
    status: int | None = 0  # None while it runs, or if the caller ended it


@attrs.frozen(kw_only=True)
class Driver:
    headless: Callable[[Job], Invocation]  # works through the prompt and exits, asking nobody
    interactive: Callable[[Job], Invocation]  # opens on the user's terminal, with the prompt
    report: Callable[[Job, Output], Report]
    describe: Callable[[str], str] = str.rstrip  # a line of its output as a person reads it; empty to hide it
    enforces_budget: bool = False  # if not, the caller must watch `Report.cost_usd`
    reports_cost: bool = False
    brings_hooks: bool = False  # on its command line, so the worktree needs no settings file
