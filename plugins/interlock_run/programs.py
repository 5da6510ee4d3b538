"""The program that is an agent: a host, or any command from `[run.agents.NAME]`."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from interlock import Plane
from interlock.errors import InvalidInput, nearest
from interlock.wording import clip
from interlock_git.repo import repo_of
from interlock_hosts.adapter import Adapter
from interlock_hosts.driver import Driver, Invocation, Job, Output, Problem, Report
from interlock_hosts.registry import all_hosts
from interlock_run.settings import AgentSettings, run_settings

_PLACEHOLDER = re.compile(r"\{(prompt|session)\}")
_REPORTED = ("session", "cost_usd", "tokens", "problem", "message")


@attrs.frozen
class Program:
    name: str
    driver: Driver
    executables: tuple[str, ...]
    arguments: tuple[str, ...] = ()
    host: Adapter | None = None
    resumes: bool = True  # if not, each turn is a new conversation

    @property
    def is_installed(self) -> bool:
        return any(map(shutil.which, self.executables))


def _session(job: Job) -> str:
    """Made from the folder, which is a new one for each conversation."""
    return job.previous.session or str(uuid.uuid5(uuid.NAMESPACE_URL, str(job.folder)))


def _invocation(settings: AgentSettings, root: Path, job: Job) -> Invocation:
    first, *rest = settings.resume if settings.resume and job.previous.session else settings.start
    values = {"prompt": job.prompt, "session": _session(job)}
    argv = (_executable(first, root), *(_PLACEHOLDER.sub(lambda found: values[found[1]], x) for x in rest))
    return Invocation(argv, stdin="" if any("{prompt}" in word for word in rest) else job.prompt)


def _executable(word: str, root: Path) -> str:
    """A path is from the main checkout, so that no agent's edit changes what runs it."""
    return str(root / os.path.expanduser(word)) if "/" in word else word


def _reported(line: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if line.startswith("{") and (data := json.loads(line)).keys() & _REPORTED:
            return dict(data)
    return None


def _described(line: str) -> str:
    said = _reported(line)
    return line.rstrip() if said is None else str(said.get("message", ""))


def _plus(before: Any, more: Any) -> Any:
    is_number = isinstance(more, int | float) and 0 <= more < 10**15
    return (before or 0) + more if is_number else before


def _report(job: Job, output: Output) -> Report:
    said: dict[str, Any] = {}
    for line in filter(str.strip, output.stdout):
        said |= _reported(line) or {"last": line}
    problem = Problem(said["problem"]) if said.get("problem") in tuple(Problem) else None
    problem = problem or (Problem.FAILED if output.status else None)
    errors = output.stderr.strip().rpartition("\n")[2] if problem else ""
    tokens = _plus(job.previous.tokens, said.get("tokens"))
    began = problem not in (Problem.MISSING, Problem.LOGGED_OUT, Problem.RATE_LIMITED)
    named = clip(str(said.get("session") or ""), 200)
    return Report(
        session=(named.isprintable() and named) or (_session(job) if began else job.previous.session),
        cost_usd=_plus(job.previous.cost_usd, said.get("cost_usd")),
        tokens=tokens and int(tokens),
        problem=problem,
        message=clip(str(said.get("message") or errors or said.get("last", "")).strip(), 1000),
    )


def _command(name: str, settings: AgentSettings, root: Path) -> Program:
    line = partial(_invocation, settings, root)
    driver = Driver(headless=line, interactive=line, report=_report, describe=_described, reports_cost=True)
    executable = _executable(settings.start[0], root)
    return Program(name, driver, (executable,), resumes=bool(settings.resume))


def all_programs(plane: Plane) -> dict[str, Program]:
    hosts = {
        name: Program(name, host.driver, tuple(host.executables), host=host)
        for name, host in all_hosts(plane).items()
        if host.driver
    }
    programs = dict(hosts)
    for name, settings in run_settings(plane).agents.items():
        if settings.start:
            programs[name.lower()] = _command(name.lower(), settings, repo_of(plane).main_root)
        elif host := hosts.get((settings.host or name).lower()):
            programs[name.lower()] = attrs.evolve(host, name=name.lower(), arguments=settings.args)
        else:
            hint = f"Give it `start`, or one of these as its `host`: {', '.join(sorted(hosts))}."
            raise InvalidInput(f"[run.agents.{name}] has no command, and names no host", hint=hint)
    return programs


def program_name(programs: Mapping[str, Program], wanted: str) -> str:
    """With nothing `wanted`, the one program that it can only be."""
    if not wanted:
        own = [name for name, each in programs.items() if not each.host]
        if len(found := own or [name for name, each in programs.items() if each.is_installed]) == 1:
            return found[0]
        hint = (
            f"Pass --agent, or set `agent` under [run]. Choose from: {', '.join(sorted(found or programs))}."
        )
        raise InvalidInput("no agent is chosen", hint=hint)
    if wanted.lower() not in programs:
        hint = f"{nearest(wanted, programs)} Any other program needs a [run.agents.NAME] in .interlock.toml."
        raise InvalidInput(f"`run` knows no agent {clip(wanted, 80)!r}", hint=hint)
    return wanted.lower()
