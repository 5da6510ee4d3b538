"""An undo that is killed at each step, and then asked for again."""

import subprocess

import pytest

from tests.edits.crew import lands
from tests.forge.conftest import github  # noqa: F401
from tests.land.test_crashes import WITH_THE_SHELL, origin, stand_in  # noqa: F401
from tests.support import BIN, commit, git, write
from tests.work.routes import own_paths

pytestmark = pytest.mark.one_store


@pytest.fixture
def landed(plane, repo):
    """Ann has landed twice, and has been cleaned."""
    commit(repo, {".interlock.toml": 'test = "true"\n[git]\npublic = ["**"]\n'})
    path = plane.start("ann").path
    for name in ("first.txt", "second.txt"):
        write(path, {name: name})
        lands(plane, "ann")
    assert plane.clean(["ann"]).removed
    return git(repo, "rev-parse", "main")


def kill_undo(repo, tmp_path, call, then="", flag=""):
    env = stand_in(tmp_path, f"{call}) kill -9 $(cat {tmp_path}/pid); {then};;")
    command = f"echo $$ > {tmp_path}/pid; exec {BIN}/interlock undo ann {flag}"
    assert subprocess.run(["sh", "-c", command], cwd=repo, env=env, capture_output=True).returncode == -9


def assert_undone_once(plane, repo, landed, **options):
    assert plane.undo("ann", **options).result in ("undone", "already_undone")
    assert plane.undo("ann", **options).result == "already_undone"
    assert git(repo, "diff", "--name-only", landed, "main") == "second.txt"
    assert (git(repo, "rev-parse", "main~"), git(repo, "status", "--porcelain")) == (landed, "")
    assert [event.event_type for event in plane.audit().events].count("work_undone") == 1
    assert own_paths(plane, "ann") == ["second.txt"]


def test_each_step_of_an_undo(plane, repo, tmp_path, landed):
    """Each run gets further than the last."""
    for call, then, reached in [
        ("*read-tree?--reset*", "exit 1", []),  # in the test checkout
        ("*update-ref?-z*", "exit 1", ["evidence"]),
        ("update-ref?-m*", WITH_THE_SHELL, ["evidence", "journal"]),
        ("read-tree?-m*", WITH_THE_SHELL, ["evidence", "journal"]),
        ("*worktree?add*", "exit 1", ["evidence", "moved"]),
        ("*ls-files*", "exit 1", ["evidence", "moved", "worktree"]),
    ]:
        kill_undo(repo, tmp_path, call, then)
        steps = {
            "evidence": len([*repo.glob(".git/interlock/runs/*/*/evidence.json")]) > 2,
            "journal": (repo / ".git/interlock/landing.json").exists(),
            "moved": git(repo, "rev-parse", "main") != landed,
            "worktree": (tmp_path / "repo.worktrees/ann").exists(),
        }
        assert [step for step, is_done in steps.items() if is_done] == reached, call
    assert_undone_once(plane, repo, landed)


def test_a_push(plane, repo, tmp_path, landed, origin):  # noqa: F811
    kill_undo(repo, tmp_path, "*?push?*", "exit 1", "--push")
    assert git(origin, "rev-parse", "main") == landed
    kill_undo(repo, tmp_path, "*?push?*", "sleep 0.2", "--push")
    assert_undone_once(plane, repo, landed, push=True)
    assert git(origin, "rev-parse", "main") == git(repo, "rev-parse", "main")


def test_a_pull_request(plane, repo, tmp_path, landed, github):  # noqa: F811
    kill_undo(repo, tmp_path, "*?push?*", "sleep 0.2", "--pr")
    first, second = (plane.undo("ann", pr=True) for _ in range(2))
    assert (first.result, first.url, first.commit) == ("proposed", second.url, second.commit) and first.url
    assert len(github.requests) == 1 and git(repo, "rev-parse", "main") == github.tip() == landed
    github.merge(1, "squash", delete_branch=True)
    assert_undone_once(plane, repo, landed, pr=True)
