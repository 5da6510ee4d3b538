"""The server's `status` has git look only at worktrees that have changed, and still misses nothing."""

import copy
import subprocess
import sys

import pytest

from interlock_agents.status.verb import _resident
from interlock_git import snapshots
from interlock_git.listening import Listener
from tests.hooks.support import started
from tests.support import commit, git, write

pytestmark = pytest.mark.one_store

# Each changes what a status must say of ann, whose worktree is the current folder.
STEPS = [
    "echo x = 2 > src/a.py",
    "echo x > empty/inside/new.txt",
    "echo x > logs/kept.txt",  # until now the folder had only ignored files
    "mkdir -p new/er && echo x > new/er/b.txt",
    "echo x > new/er/c.txt",
    "mv new old",
    "echo x > old/er/d.txt",
    "chmod +x src/b.py",
    "echo '*.log' > .gitignore && git rm -q --cached src/b.py",
    "git reset -q && echo build/ >> .gitignore && echo '!seen.log' >> .gitignore",
    "echo empty/ >> $MAIN/.git/info/exclude",
    ": > $MAIN/.git/info/exclude",
    "echo y > empty/inside/other.txt",
    "mkdir -p ~/.config/git && echo d.txt > ~/.config/git/ignore",
    "echo c.txt > ~/skipped && git config core.excludesFile '~/skipped'",
    "git config core.fileMode false",
    "git add -f build/out.txt && git commit -qm Build",
    "echo more >> build/out.txt",
    "git update-index --assume-unchanged src/a.py",
    "cd $MAIN && echo kept.txt >> .gitignore && git commit -qam Ignore",
    "git stash -qu",
    "git init -q inner && git -C inner commit -q --allow-empty -m One",
    "git add inner 2>/dev/null",
    "git -C inner commit -q --allow-empty -m Two",
]


@pytest.fixture
def resident(plane):
    server = copy.copy(plane)
    server.resident = True
    yield server
    _resident()[0].close()
    _resident.cache_clear()


@pytest.fixture
def looks(monkeypatch):
    """The worktrees in which git has looked at the files."""
    seen, read = [], snapshots._read
    monkeypatch.setattr(snapshots, "_read", lambda r, *a, **k: seen.append(r.root.name) or read(r, *a, **k))
    return seen


def test_it_says_what_a_new_process_would(plane, repo, resident):
    commit(repo, {"src/a.py": "x = 1\n", "src/b.py": "y = 1\n", ".gitignore": "*.log\nbuild/\n"})
    ann = started(plane, "ann")
    write(ann, {"logs/a.log": "", "build/out.txt": ""})
    (ann / "empty/inside").mkdir(parents=True)
    last = resident.status()
    for step in STEPS:
        subprocess.run(["sh", "-ec", f'MAIN="$0"; {step}', repo], cwd=ann, check=True)
        now = resident.status()
        assert now == plane.status() == resident.status() and now != last, step
        last = now


def test_only_a_worktree_that_changed_is_looked_at(plane, repo, resident, looks):
    commit(repo, {".gitignore": "build/\n"})
    ann, bob, _ = (started(plane, name, {f"{name}.txt": "x", "build/a": ""}) for name in ("ann", "bob", "cy"))
    everyone = [] if sys.platform == "linux" and Listener()._queue else ["ann", "bob", "cy"]
    resident.status()
    looks.clear()
    write(ann, {"ann.txt": "y"})
    write(bob, {"build/a": "ignored"})
    git(repo, "commit", "--allow-empty", "-qm", "The target moves")
    resident.status()
    assert sorted(looks) == (everyone or ["ann"])


@pytest.mark.parametrize("lack", ["room", "a local disk"])
def test_a_worktree_that_cannot_be_heard_is_always_looked_at(plane, resident, looks, monkeypatch, lack):
    if lack == "room":
        monkeypatch.setattr("interlock_git.listening._SHARE", 1 << 40)
    else:
        monkeypatch.setattr("interlock_git.inotify._LOCAL", set())
    started(plane, "ann")
    looks.clear()
    assert resident.status() == resident.status() and looks == ["ann", "ann"]
