"""Unusual repositories land the right tree, or are refused with the reason."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from interlock import Plane
from interlock_git.trees import EXECUTABLE, FILE, SYMLINK, entries
from tests.support import commit, git, write

pytestmark = pytest.mark.one_store
LINES = "1\n2\n3\n4\n5\n"
ODD = "in/\udce9 -\n"


def _plain(origin, folder, *options):
    git(origin, "clone", "-q", *options, f"file://{origin}", folder)


def _sha256(origin, folder):
    git(origin, "init", "-q", "--object-format=sha256", folder)
    commit(folder, {"in/lines": LINES, "out/other": "1"})


def _reftable(origin, folder):
    if subprocess.run(
        ["git", "clone", "-q", "--ref-format=reftable", origin, folder], capture_output=True
    ).returncode:
        pytest.skip("this git is older than 2.45")


def _sparse(origin, folder):
    _plain(origin, folder)
    git(folder, "sparse-checkout", "set", "--sparse-index", "in")


def _filtered(origin, folder):
    _plain(origin, folder, "-c", "filter.mask.clean=tr x '#'", "-c", "filter.mask.smudge=tr '#' x")
    write(folder, {".git/info/attributes": "script filter=mask\n"})


KINDS = {
    "sha256": _sha256,
    "reftable": _reftable,
    "sparse": _sparse,
    "filter": _filtered,
    "shallow": lambda origin, folder: _plain(origin, folder, "--depth=1"),
    "partial": lambda origin, folder: _plain(origin, folder, "--filter=blob:none", "--sparse"),
    "autocrlf": lambda origin, folder: _plain(origin, folder, "-c", "core.autocrlf=true"),
    "bare": lambda origin, folder: _plain(origin, folder, "--bare"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_two_agents_land_the_tree_that_was_tested(repo, tmp_path, kind):
    commit(repo, {"in/lines": LINES, "out/other": "1"})
    git(repo, "config", "uploadpack.allowFilter", "true")
    KINDS[kind](repo, folder := tmp_path / "the copy")
    end = "\r\n" if kind == "autocrlf" else "\n"
    with Plane.open(repo=folder) as plane:
        one, two = (Path(plane.start(name).path) for name in ("one", "two"))
        write(one, {"in/lines": LINES.replace("1", "a").replace("\n", end), "in/script": "x"})
        (one / "in/script").chmod(0o755)
        write(two, {"in/lines": LINES.replace("5", "b").replace("\n", end), ODD: b"\0\xff"})
        (two / "in/link").symlink_to("lines")
        report = plane.land(
            ["one", "two"], test="test -x in/script -a -L in/link -a -e out/other && grep x in/script"
        )
        assert report.landed == ["one", "two"], report.results
        assert plane.verify_evidence(
            Path(report.results[0].evidence_path), unsigned=True, repo_path=folder
        ).valid
        assert plane.repository.read("main", "in/lines") == b"a\n2\n3\n4\nb\n"
        landed = entries(plane.repository, "main", ["in", "out"])
        modes = {"in/lines": FILE, "in/link": SYMLINK, "in/script": EXECUTABLE, ODD: FILE, "out/other": FILE}
        assert {path: entry.mode for path, entry in landed.items()} == modes
        assert [plane.repository.read("main", path) for path in (ODD, "in/link")] == [b"\0\xff", b"lines"]
    assert git(folder, "show", "main:in/script") == ("#" if kind == "filter" else "x")
    if kind != "bare":
        assert git(folder, "status", "--porcelain") == ""


def test_history_that_a_shallow_clone_lacks_is_named(repo, tmp_path):
    git(repo, "branch", "old")
    commit(repo, {"a": "1"})
    _plain(repo, tmp_path / "shallow", "--depth=1", "--no-single-branch")
    with Plane.open(repo=tmp_path / "shallow") as plane:
        assert "--unshallow" in plane.land(["origin/old"]).results[0].hint


def test_a_worktree_that_cannot_be_frozen_holds_nobody_up(start, land):
    git(start("nested"), "init", "-q", "vendored")
    start("fine", {"a": "1"})
    results = land("nested", "fine")
    assert results["fine"].landed
    assert "vendored/ is a git repository" in results["nested"].reason


def test_python_bytecode_that_nobody_ignores_is_not_work(repo, start, land):
    path = start("a", {"lib.py": "X = 1\n"}, scope=["lib.py"])
    for folder in (path, repo):
        write(folder, {"__pycache__/lib.cpython-311.pyc": folder.name})
    assert land("a", test=f"{sys.executable} -m compileall -q .")["a"].landed
    assert git(repo, "ls-files").split() == ["README.md", "lib.py"]


def test_large_files_are_tested_whole_and_land_as_pointers(repo, start, land):
    if not (shutil.which("git-lfs") or os.environ.get("CI")):
        pytest.skip("git-lfs is not installed")
    git(repo, "lfs", "install", "--local")
    commit(repo, {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "old.bin": b"\0old"})
    start("a", {"new.bin": b"\0new"})
    start("b", {"old.bin": b"\0newer"})
    assert all(each.landed for each in land("a", "b", test="test $(cat *.bin | wc -c) = 10").values())
    assert [(repo / name).read_bytes() for name in ("new.bin", "old.bin")] == [b"\0new", b"\0newer"]
    assert git(repo, "show", "main:new.bin").endswith("size 4")
    assert git(repo, "status", "--porcelain") == ""


@pytest.fixture
def submodule(tmp_path):
    git(tmp_path, "config", "--global", "protocol.file.allow", "always")
    git(tmp_path, "init", "-q", "library")
    commit(tmp_path / "library", {"version": "1"})
    return tmp_path / "library"


def test_a_submodules_new_commit_is_tested_and_outlives_the_worktree(repo, start, land, submodule):
    git(repo, "submodule", "add", "-q", submodule, "lib")
    commit(repo, {})
    path = start("a")
    git(path, "submodule", "update", "--init", "-q")
    made = commit(path / "lib", {"version": "2"})
    assert land("a", test="! grep 2 lib/version")["a"].result == "failed"
    assert land("a", test="grep 2 lib/version")["a"].landed
    git(repo, "worktree", "remove", "--force", path)
    git(repo / "lib", "gc", "-q", "--prune=now")
    git(repo, "submodule", "update", "--no-fetch", "-q")
    assert git(repo / "lib", "rev-parse", "HEAD") == made


def test_a_submodule_commit_that_would_be_lost_or_untested_is_refused(repo, start, land, submodule):
    path = start("a")
    git(path, "submodule", "add", "-q", submodule, "lib")
    commit(path / "lib", {"version": "2"})
    assert "is only in" in land("a")["a"].reason
    git(path / "lib", "push", "-q", "origin", "HEAD:refs/heads/next")
    assert land("a", test="grep 2 lib/version")["a"].landed
    other = start("b")
    git(other, "update-index", "--cacheinfo", f"160000,{commit(submodule, {'version': '3'})},lib")
    assert "git fetch" in land("b")["b"].hint


def test_a_task_reaches_the_log_as_plain_text(repo, start, land):
    start("a", {"-x": "1"}, task="--amend \x1b[2J$(touch ran)")
    assert land("a")["a"].landed
    assert git(repo, "log", "-1", "--format=%s") == "--amend [2J$(touch ran)"


def test_a_file_that_git_always_calls_modified_is_nobodys_change(repo, start, land):
    commit(repo, {"old.txt": "a\r\n"})
    write(repo, {".gitattributes": "*.txt text\n"})
    git(repo, "add", ".gitattributes")
    git(repo, "commit", "-qm", "Normalise from now on")
    path = start("a", {"a": "1"}, scope=["a"])
    os.utime(path / "old.txt", (1, 1))
    assert git(path, "diff", "--name-only") == "old.txt"
    assert land("a", test="touch old.txt")["a"].landed
    assert git(repo, "diff", "--name-only", "main~", "main") == "a"
