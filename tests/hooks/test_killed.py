"""SIGKILL before each step of the verbs that change people's files."""

import itertools
import os
import shutil
import signal
import sys
from functools import partial
from pathlib import Path

import pytest

from interlock.errors import WrongState
from tests.hooks.support import contents, started
from tests.support import commit, git, write

pytestmark = pytest.mark.one_store
_CHANGING = {"update-ref", "worktree", "commit-tree", "/bin/sh"}


def is_step(event, details):
    if event == "subprocess.Popen":
        return not _CHANGING.isdisjoint(details[1]) and "list" not in details[1]
    if event == "os.remove":
        return os.path.lexists(details[0]) and os.path.isabs(details[0])
    return event in ("os.rename", "os.link", "test.write")


def killed_at(plane, step, action):
    """Whether a child process died just before its `step`th change of a file, a ref or the store."""
    plane.close()  # a connection must not cross a fork
    if child := os.fork():
        status = os.waitpid(child, 0)[1]
        assert status in (0, signal.SIGKILL)
        return bool(status)
    steps, begin = itertools.count(), type(plane).write
    type(plane).write = lambda self: sys.audit("test.write") or begin(self)
    sys.addaudithook(lambda *e: is_step(*e) and next(steps) == step and os.kill(os.getpid(), signal.SIGKILL))
    try:
        action()
        os._exit(0)
    finally:
        os._exit(1)


@pytest.fixture
def init(plane, repo, monkeypatch):
    monkeypatch.setattr("interlock_agents.upkeep.uninstall.stop_server", lambda _: None)  # none runs here
    write(repo, {".mcp.json": "{}", ".git/hooks/pre-commit": "#!/usr/bin/env python3\n"})
    (repo / ".git/hooks/pre-commit").chmod(0o755)
    git(repo, "worktree", "add", "-q", "../linked")
    return partial(plane.init, agent=["claude"], pre_commit=True)


def both(repo):
    return contents(repo), contents(repo.with_name("linked"))


def test_a_killed_init_loses_nothing_and_is_finished_or_undone(plane, repo, init):
    before = both(repo)
    init()
    installed = both(repo)
    plane.uninstall()
    for step in itertools.count():
        if not killed_at(plane, step, init):
            break
        for folder in (repo, repo.with_name("linked")):
            assert "settings.local.json\n" not in git(folder, "status", "--porcelain", "-uall") + "\n"
        assert os.access(repo / ".git/hooks/pre-commit", os.X_OK)
        init()
        assert both(repo) == installed
        plane.uninstall()
        assert killed_at(plane, step, init)
        plane.uninstall()
        assert both(repo) == before
    assert step >= 10


def test_a_killed_uninstall_is_finished_by_the_next(plane, repo, init):
    before = both(repo)
    for step in itertools.count():
        init()
        if not killed_at(plane, step, plane.uninstall):
            break
        assert os.access(repo / ".git/hooks/pre-commit", os.X_OK)
        plane.uninstall()
        assert both(repo) == before, step
    assert step >= 10


def test_a_killed_start_is_finished_by_the_next(plane, repo):
    commit(repo, {".gitignore": ".env\ndeps\n", ".worktreeinclude": ".env\n"})
    write(repo, {".env": "A=1", ".interlock.toml": 'setup = "cp .env deps"'})
    plane = type(plane).open(repo=repo)
    for step in itertools.count():
        start = partial(plane.start, f"a{step}", scope=[f"f{step}"])
        if not killed_at(plane, step, start):
            break
        folder = Path(start().path)
        assert (folder / "deps").read_text() == "A=1" and git(folder, "status", "--porcelain") == ""
        with pytest.raises(WrongState, match="already started"):
            start()
    plane.close()
    assert step >= 6


def test_a_worktree_that_git_did_not_finish_is_never_handed_out(plane, repo):
    folder = repo.with_name("repo.worktrees") / "alice"
    git(repo, "worktree", "add", "-q", "--no-checkout", "--lock", "-b", "interlock/alice", folder)
    with pytest.raises(WrongState, match="partly checked out") as refusal:
        plane.start("alice")
    git(repo, *refusal.value.hint.split("`")[1].split()[1:])
    assert (Path(plane.start("alice").path) / "README.md").exists()

    git(repo, "worktree", "add", "-q", "-b", "interlock/bob", folder.with_name("bob"))
    shutil.rmtree(folder.with_name("bob"))
    assert (Path(plane.start("bob").path) / "README.md").exists()


def test_a_killed_clean_loses_no_work_and_is_finished_by_the_next(plane, repo):
    for step in itertools.count():
        write(folder := started(plane, name := f"a{step}"), {"a.txt": f"{step}\n"})
        drop = partial(plane.clean, [name], drop=True)
        if not killed_at(plane, step, drop):
            break
        saved = drop().removed[0].saved_at or f"refs/interlock/dropped/{name}"
        assert git(repo, "show", f"{saved}:a.txt") == str(step) and not folder.exists()
        refs = git(repo, "for-each-ref", "--format=%(refname)").split()
        assert [ref for ref in refs if "/dropped/" not in ref] == ["refs/heads/main"]
        assert plane.status().agents == () and plane.intent(name).state == "released"
    assert step >= 6
