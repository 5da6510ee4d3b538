import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from interlock import InterlockError, Plane
from interlock_agents.upkeep.clean import _view
from interlock_git import repo as repo_module
from interlock_work.refresh import admit_write
from tests.hooks.support import after_shell, started, stop
from tests.support import commit, git, intent, write


@pytest.fixture
def landed(plane, repo):
    """The worktree of an agent whose uncommitted work has landed."""
    commit(repo, {".gitignore": "*.db\n.env\n__pycache__/\n", ".worktreeinclude": ".env\n"})
    write(repo, {".env": "KEY=1\n"})
    folder = started(plane, "alice", {"a.py": "a = 1\n"})
    stop(plane, folder)
    plane.land(["alice"])
    return folder


@pytest.mark.like_macos
def test_landed_work_goes_with_its_branch_caches_copies_and_hook_settings(plane, repo, landed):
    plane.init(agent=["claude", "codex"])
    write(landed, {"__pycache__/a.pyc": ""})
    assert [each.name for each in plane.clean(dry_run=True).removed] == ["alice"] and landed.exists()
    assert [each.name for each in plane.clean().removed] == ["alice"]
    assert not landed.exists() and (repo / "a.py").exists()
    assert git(repo, "for-each-ref", "--format=%(refname)", "refs/heads") == "refs/heads/main"
    assert plane.start("alice").started


def commit_on_no_branch(folder):
    git(folder, "checkout", "-q", "--detach")
    commit(folder, {})


def stage_and_revert(folder):
    write(folder, {"README.md": "Only in the index\n"})
    git(folder, "add", "README.md")
    write(folder, {"README.md": "# Sample\n"})


def check_out_the_target(folder):
    git(folder, "checkout", "-qf", "--ignore-other-worktrees", "main")


def test_anything_that_would_be_lost_keeps_the_worktree(plane, repo, landed, later):
    later(10 * 365 * 86400)
    causes = [  # each is found before those above it
        (lambda folder: write(folder, {".env": "KEY=2\n"}), ".env"),
        (lambda folder: write(folder, {"local.db": "rows"}), "local.db"),
        (stage_and_revert, "staged"),
        (lambda folder: write(folder, {"a.py": "a = 2\n"}), "changed since it landed"),
        (lambda folder: write(folder, {"a.py": "a = 1\n", "notes.txt": "untracked"}), "changed since it"),
        (commit_on_no_branch, "commits that are not in main"),
        (lambda folder: git(folder, "worktree", "add", "-q", "inner"), "inside it"),
        (lambda folder: git(folder, "worktree", "lock", "."), "locked"),
        (check_out_the_target, "the target"),
    ]
    for cause, reason in causes:
        cause(landed)
        result = plane.clean(["alice"])
        assert result.refused and reason in result.kept[0].reason and landed.exists()
    assert plane.clean(["alice"], drop=True, ignored=True).refused


def test_ignored_data_goes_only_when_asked(plane, landed):
    write(landed, {"local.db": "rows"})
    assert plane.clean(["alice"], drop=True).refused
    assert plane.clean(ignored=True).removed and not landed.exists()


def test_a_live_or_silent_agent_stays_until_dropped_and_its_work_survives_that(plane, repo, later):
    folder = started(plane, "alice", {"a.py": "a = 1\n"}, scope=["*.py", "README.md"])
    stage_and_revert(folder)
    assert "at work" in plane.clean().kept[0].reason
    later(100_000)
    assert "--drop" in plane.clean().kept[0].reason
    with pytest.raises(InterlockError, match="names"):
        plane.clean(drop=True)
    ref = plane.clean(["alice"], drop=True).removed[0].saved_at
    assert not folder.exists() and git(repo, "show", f"{ref}:a.py") == "a = 1"
    assert git(repo, "show", f"{ref}^2:README.md") == "Only in the index"

    started(plane, "alice", {"a.py": "a = 2\n"})
    again = plane.clean(["alice"], drop=True).removed[0].saved_at
    assert [git(repo, "show", f"{each}:a.py") for each in (ref, again)] == ["a = 1", "a = 2"]


def test_an_agent_whose_worktree_is_gone_is_forgotten_but_its_commits_are_not(plane, repo):
    folder = started(plane, "alice", scope=["a.py"])
    work = commit(folder, {"a.py": "a = 1\n"})
    shutil.rmtree(folder)
    assert git(repo, "rev-parse", plane.clean().removed[0].saved_at) == work
    assert plane.start("bob", scope=["a.py"]).started


def test_a_dependant_of_a_dropped_agent_is_told_and_can_back_its_work_out(plane):
    started(plane, "alice", {"a.py": "a = 1\n"})
    bob = started(plane, "bob", {"b.py": "b = 1\n"})
    plane.sync(with_=["alice"], agent="bob")
    plane.clean(["alice"], drop=True)
    assert "--without alice" in after_shell(plane, bob)
    plane.sync(without=["alice"], agent="bob")
    assert sorted(path.name for path in bob.glob("*.py")) == ["b.py"]


def test_an_agent_that_did_nothing_is_not_said_to_have_unlanded_work(plane, later):
    started(plane, "idle")
    later(100_000)
    assert plane.clean().kept[0].reason.startswith("it has not changed anything yet. Remove it with")


@pytest.mark.parametrize("name", ["local/rows.db", ".mcp.json"])
def test_data_that_an_agent_adds_to_what_start_provided_is_kept(plane, repo, name):
    commit(repo, {".gitignore": "local/\n", ".worktreeinclude": "local/config\n"})
    write(repo, {"local/config": "x"})
    plane.init(agent=["claude"])
    alice, bob = (started(plane, each, {f"{each}.py": "a = 1\n"}) for each in ("alice", "bob"))
    plane.land(["alice", "bob"])
    stop(plane, alice), stop(plane, bob)
    write(alice, {name: '{"mine": 1}'})
    write(bob, {".claude/settings.local.json": '{"permissions": {"allow": ["Bash(ls)"]}}'})
    result = plane.clean()
    assert [each.name for each in result.removed] == ["bob"] and name.split("/")[0] in result.kept[0].reason


def test_the_uncommitted_edits_of_a_deleted_worktree_are_saved(plane, repo):
    shutil.rmtree(started(plane, "alice", {"a.py": "a = 1\n"}))
    assert git(repo, "show", f"{plane.clean().removed[0].saved_at}:a.py") == "a = 1"


def test_edits_that_git_has_pruned_since_are_named(plane, repo):
    folder = started(plane, "alice")
    commit(folder, {"kept.py": "a = 1\n"})
    write(folder, {"pruned.py": "b = 1\n"})
    after_shell(plane, folder)
    shutil.rmtree(folder)
    git(repo, "prune", "--expire=now")
    (removed,) = (result := plane.clean()).removed
    assert removed.lost == ("pruned.py",) and git(repo, "show", f"{removed.saved_at}:kept.py") == "a = 1"
    assert "is gone" in _view(result) and "edits to pruned.py are lost: too large" in _view(result)


def test_an_agent_may_be_named_by_its_folder(plane, landed):
    git(plane.cwd, "worktree", "add", "-q", "-b", "feature/x", str(own := landed.with_name("own")))
    write(own, {"b.py": "b = 1\n"})
    after_shell(plane, own)
    result = plane.clean(["own", f"{landed}/"], drop=True)
    assert [each.name for each in result.removed] == ["feature/x", "alice"]


def test_a_landing_that_was_taken_off_the_target_keeps_the_worktree(plane, repo, landed):
    git(repo, "reset", "-q", "--hard", "HEAD@{1}")
    assert "its work was reverted on main" in plane.clean().kept[0].reason


def test_each_landed_worktree_costs_two_runs_of_git(plane, landed, monkeypatch):
    stop(plane, started(plane, "bob", {"b.py": "b = 1\n"}))
    plane.land(["bob"])
    plane.clean(dry_run=True)
    repo_module._remembered.cache_clear()
    runs, run = [], repo_module.run
    monkeypatch.setattr(
        repo_module, "run", lambda *given, **more: runs.append(given[1]) or run(*given, **more)
    )
    assert len(plane.clean(dry_run=True).removed) == 2
    assert sorted(runs) == [*["status"] * 4, "worktree"]


def test_a_killed_sync_of_a_dropped_agent_does_not_reach_the_next_one_of_that_name(plane, monkeypatch):
    started(plane, "alice", {"a.py": "a = 1\n"})
    started(plane, "bob", {"b.py": "b = 1\n"})
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("interlock_work.sync_journal.update_files", lambda *_: sys.exit())
        plane.sync(with_=["alice"], agent="bob")
    plane.clean(["bob"], drop=True)
    again = started(plane, "bob", {"c.py": "c = 1\n"})
    assert [path.name for path in again.glob("*.py")] == ["c.py"]


def test_it_prunes_what_belongs_to_no_agent_unless_that_is_unlanded_work(plane, repo, tmp_path):
    for name in ("done", "undone", "reader"):
        git(repo, "worktree", "add", "-q", tmp_path / name)
        git(repo, "update-ref", f"refs/interlock/snapshots/{name}", commit(tmp_path / name, {name: "x"}))
    plane.land(["done"], test="true")
    plane.land(["reader"])
    (owner,) = Path.home().glob(".cache/interlock/checkouts/*/owner")
    prompt = {"hook_event_name": "UserPromptSubmit", "cwd": str(tmp_path / "reader"), "prompt": "Look around"}
    plane.hook("claude", json.dumps(prompt))
    assert plane.clean(dry_run=True).pruned == {} and plane.clean().pruned == {"snapshot": 2}
    assert git(repo, "for-each-ref", "--format=%(refname:lstrip=3)", "refs/interlock/snapshots") == "undone"

    shutil.rmtree(tmp_path / "reader")
    os.utime(owner, (0, 0))
    write(repo, {".interlock.toml": "[land]\nkeep_runs = 1"})
    with Plane.open(repo=repo) as plane:
        assert plane.clean().pruned == {"run": 1, "test checkout": 1, "worktree record": 1}
        assert plane.clean().pruned == {} and not owner.parent.exists()


def test_the_edits_of_a_finished_writer_that_was_no_agent_are_forgotten(plane, repo):
    plane.admit(intent("writer", "a.txt", base=git(repo, "rev-parse", "HEAD")))
    assert admit_write(plane, "writer", {"a.txt": b"x"}) is None
    assert plane.clean().pruned == {}
    plane.release_intent("writer")
    assert [plane.clean().pruned, plane.clean().pruned] == [{"worktree record": 1}, {}]


def test_a_branch_that_another_agent_lands_on_stays(plane, repo, landed):
    started(plane, "bob", {"b.py": "b = 1\n"}, into="interlock/alice")
    assert plane.clean(["alice"], drop=True).kept[0].reason == "its branch is the target of bob."
    assert landed.exists() and git(repo, "branch", "--list", "interlock/alice")
    assert len(plane.clean(["bob", "alice"], drop=True).removed) == 2
