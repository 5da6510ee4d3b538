import fcntl
import os
import shlex
import subprocess
import sys

import pytest

from interlock import sandbox
from interlock_git import daemons
from interlock_git.daemons import ending_daemons
from interlock_git.repo import open_repo

# Holds a lock as a server holds its port. It outlives a failing test by half a minute at most.
DAEMON = """
import fcntl, os, signal, sys, time
fcntl.flock(held := open(sys.argv[1], "w"), fcntl.LOCK_EX)
if sys.argv[2:]:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
ready, say_ready = os.pipe()
if os.fork():
    sys.exit(os.read(ready, 1) != b"1")
os.setsid()
os.write(say_ready, b"1")
time.sleep(30)
"""


def daemon(lock, *more):
    return shlex.join([sys.executable, "-S", "-c", DAEMON, str(lock), *more]) + " >/dev/null 2>&1"


def is_running(lock):
    with lock.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@pytest.mark.parametrize("has_proc", [True, False])
def test_a_daemon_ends_with_its_own_command_and_no_other(plane, repo, tmp_path, monkeypatch, has_proc):
    if not has_proc:
        monkeypatch.setattr(daemons, "_PROC", tmp_path)
    first, second = tmp_path / "first", tmp_path / "second"
    with ending_daemons(open_repo(repo)) as outer:
        assert sandbox.run(plane, daemon(first), repo, env=outer).passed
        with ending_daemons(open_repo(repo)) as inner:
            assert sandbox.run(plane, daemon(second), repo, env=inner).passed
            assert is_running(first) and is_running(second)
        assert is_running(first) and not is_running(second)
    assert not is_running(first)


@pytest.mark.like_macos
def test_a_daemon_that_ignores_the_request_is_killed(plane, repo, tmp_path, monkeypatch):
    monkeypatch.setattr(daemons, "_GRACE", 0.3)
    with ending_daemons(open_repo(repo)) as mark:
        assert sandbox.run(plane, daemon(tmp_path / "lock", "stubborn"), repo, env=mark).passed
    assert not is_running(tmp_path / "lock")


@pytest.mark.like_macos
def test_after_a_crash_a_daemon_ends_before_the_next_command(repo, tmp_path):
    crash = """
import os, subprocess, sys
from interlock_git.daemons import ending_daemons
from interlock_git.repo import open_repo
with ending_daemons(open_repo(".")) as mark:
    subprocess.run(sys.argv[1], shell=True, env=os.environ | mark, check=True)
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", crash, daemon(tmp_path / "lock")], cwd=repo, check=True)
    assert is_running(tmp_path / "lock")
    with ending_daemons(open_repo(repo)):
        assert not is_running(tmp_path / "lock")
    assert not os.listdir(repo / ".git/interlock/commands")
