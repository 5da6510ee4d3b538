"""Ends the daemons that a command leaves in a checkout.

A server that one test run left behind would answer the next run with the old tree's code. A daemon has left
its command's process group, so it is known by a variable that it has inherited.
"""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from interlock_git.locks import Locked, file_lock
from interlock_git.repo import Repo

VARIABLE = "INTERLOCK_COMMAND_ID"
_PROC = Path("/proc")
_GRACE = 2.0  # seconds after each signal


def _environments() -> Iterator[tuple[int, bytes]]:
    """Each process that we may look into, with its environment."""
    if (_PROC / "self/environ").exists():
        for name in filter(str.isdecimal, os.listdir(_PROC)):
            with suppress(OSError):
                yield int(name), (_PROC / name / "environ").read_bytes()
        return
    with suppress(OSError):
        ps = subprocess.run(["ps", "axeww", "-o", "pid=", "-o", "command="], capture_output=True, check=False)
        for pid, _, rest in (line.strip().partition(b" ") for line in ps.stdout.split(b"\n")):
            if pid.isdigit():
                yield int(pid), rest


def _end(command_id: str) -> None:
    mark = os.fsencode(f"{VARIABLE}={command_id}")
    for number in (signal.SIGTERM, signal.SIGKILL):
        deadline, signalled = time.monotonic() + _GRACE, set[int]()
        while time.monotonic() < deadline:
            running = {pid for pid, environment in _environments() if mark in environment}
            if not running:
                return
            for pid in running - signalled:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, number)
            signalled |= running
            time.sleep(0.02)


@contextmanager
def ending_daemons(repo: Repo) -> Iterator[dict[str, str]]:
    """The variable to give to a command. Whatever has inherited it ends with the block.

    Each running command has a locked file. One that is not locked was left by a crash, so its daemons
    end first.
    """
    folder, command_id = repo.state_dir / "commands", os.urandom(16).hex()
    for left in folder.glob("?" * len(command_id)):
        with suppress(Locked), file_lock(left, wait=False):
            _end(left.name)
            left.unlink(missing_ok=True)
    with file_lock(folder / command_id):
        try:
            yield {VARIABLE: command_id}
        finally:
            _end(command_id)
            (folder / command_id).unlink(missing_ok=True)
