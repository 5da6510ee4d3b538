"""The parent of all of one run's agents. It ends them when its input closes, as when the run is killed.

It reads requests and prints answers, one JSON object to a line. It runs as a script and imports nothing of
Interlock, to stay small.
"""

import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import psutil

GRACE_SECONDS = 3.0  # between SIGTERM and SIGKILL
_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36


@dataclass
class Agent:
    name: str
    child: "subprocess.Popen[bytes]"
    worktree: str
    status: int | None = None
    deadline: float | None = None  # set once it is being ended
    asked: set[psutil.Process] = field(default_factory=set)  # these have had their SIGTERM

    def owns(self, process: psutil.Process, others: Iterable["Agent"]) -> bool:
        """Of our own children. One that has left its session and its parent is known by its folder."""
        with suppress(psutil.Error, OSError):
            if (session := os.getsid(process.pid)) in (each.child.pid for each in others):
                return session == self.child.pid
            return f"{process.cwd()}/".startswith(f"{self.worktree}/")
        return False


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def _answer(name: str, **facts: object) -> None:
    with suppress(OSError):  # the run has died, and our input will say so
        os.write(1, json.dumps({"name": name, **facts}).encode() + b"\n")


def _start(request: dict[str, Any]) -> Agent | None:
    try:
        with (
            open(request["stdin"], "rb") as stdin,
            open(request["stdout"], "ab") as stdout,
            open(request["stderr"], "ab") as stderr,
        ):
            child = subprocess.Popen(
                request["argv"],
                cwd=request["cwd"],
                env=request["env"],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                preexec_fn=lambda: _prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL),
            )
    except (OSError, ValueError) as error:
        _answer(request["name"], error=str(error))
        return None
    _answer(request["name"], pid=child.pid)
    return Agent(request["name"], child, request["cwd"])


def _reap(agents: dict[str, Agent]) -> None:
    with suppress(ChildProcessError):
        while (found := os.waitpid(-1, os.WNOHANG))[0]:
            for agent in (each for each in agents.values() if each.child.pid == found[0]):
                agent.status = agent.child.returncode = os.waitstatus_to_exitcode(found[1])
                agent.deadline = agent.deadline or time.monotonic() + GRACE_SECONDS


def _end(roots: Iterable[psutil.Process], asked: set[psutil.Process], deadline: float) -> bool:
    """Signal these and their descendants, and say whether none is left."""
    alive = []
    for root in {*roots, *asked}:
        with suppress(psutil.Error):
            if root.is_running() and root.status() != psutil.STATUS_ZOMBIE:
                alive += [root] if root in asked else [root, *root.children(recursive=True)]
    for process in alive:
        with suppress(psutil.Error):
            if time.monotonic() >= deadline:
                process.kill()
            elif process not in asked:
                process.terminate()
        asked.add(process)
    return not alive or time.monotonic() > deadline + GRACE_SECONDS  # such as one that became root's


def _finish(agents: dict[str, Agent]) -> None:
    """A turn is over once nothing that it started could still write in its worktree."""
    ending = [(each, each.deadline) for each in agents.values() if each.deadline]
    children = psutil.Process().children() if ending else []
    for agent, deadline in ending:
        roots = [each for each in children if agent.owns(each, agents.values())]
        if _end(roots, agent.asked, deadline) and agent.status is not None:
            with suppress(OSError):  # where orphans do not become our children, as on macOS
                os.killpg(agent.child.pid, signal.SIGKILL)
            del agents[agent.name]
            _answer(agent.name, status=agent.status)


def _serve(agents: dict[str, Agent]) -> None:
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    pending = b""
    while True:
        is_ending = any(each.deadline for each in agents.values())
        readable, _, _ = select.select([0, woken], [], [], 0.05 if is_ending else None)
        if woken in readable and set(os.read(woken, 4096)) != {signal.SIGCHLD}:
            return
        if 0 in readable:
            if not (chunk := os.read(0, 1 << 16)):
                return
            *lines, pending = (pending + chunk).split(b"\n")
            for request in map(json.loads, lines):
                if "argv" in request and (started := _start(request)):
                    agents[started.name] = started
                elif agent := agents.get(request["name"]):
                    agent.deadline = agent.deadline or time.monotonic() + GRACE_SECONDS
        _reap(agents)
        _finish(agents)


def main() -> None:
    _prctl(_SET_CHILD_SUBREAPER, 1)  # so that a process which outlives its parent is still our descendant
    agents: dict[str, Agent] = {}
    try:
        _serve(agents)
    finally:
        asked, deadline = set[psutil.Process](), time.monotonic() + GRACE_SECONDS
        while not _end(psutil.Process().children(), asked, deadline):
            time.sleep(0.03)
        for agent in agents.values():
            with suppress(OSError):
                os.killpg(agent.child.pid, signal.SIGKILL)
        _reap(agents)


if __name__ == "__main__":
    main()
