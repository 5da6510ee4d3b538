"""What an integration leaves behind outlives later runs and `git gc`."""

import shutil
from pathlib import Path

import pytest

from interlock import load
from interlock.errors import InvalidInput
from interlock_land.integrate import RunSpec
from tests.support import commit, git, intent, write


@pytest.fixture
def integrate(plane, repo, tmp_path):
    base = git(repo, "rev-parse", "HEAD")
    assert plane.admit(intent("ann", "a.txt", base=base)).allowed
    git(repo, "worktree", "add", "-q", "--detach", tmp_path / "ann", base)
    write(tmp_path / "ann", {"a.txt": "1"})
    workers = [{"intent_id": "ann", "repo_path": str(tmp_path / "ann")}]
    spec = {"run_id": "run", "base_repo": ".", "base_revision": base, "workers": workers}
    return lambda **more: plane.integrate(load(spec | more, RunSpec))


def test_a_result_survives_git_gc_until_its_run_is_pruned(repo, integrate, configure):
    configure("[land]\nkeep_runs = 1\n")
    pruned, archived = integrate(run_id="old"), integrate(run_id="old", artifact_dir="archive")
    latest = integrate(run_id="new")
    git(repo, "gc", "-q", "--prune=now")
    kept = git(repo, "for-each-ref", "--format=%(objectname)", "refs/interlock/runs").split()
    assert sorted(kept) == sorted([archived.result_commit, latest.result_commit])
    assert git(repo, "show", f"{latest.result_commit}:a.txt") == "1"
    assert not Path(pruned.artifact_dir).exists()


@pytest.mark.parametrize("change", [write, commit])
def test_running_again_never_deletes_work_in_a_kept_checkout(integrate, change):
    integrate(keep_integration_worktree=True)
    kept = Path(integrate(keep_integration_worktree=True).attempts[0].merge.worktree_path)
    change(kept, {"fix.txt": "mine"})
    with pytest.raises(InvalidInput, match="has changed since an earlier run kept it"):
        integrate()
    assert (kept / "fix.txt").read_text() == "mine"
    shutil.rmtree(kept)
    assert integrate().clean
