"""Unusual repositories land the right tree, or are refused with the reason."""

from pathlib import Path

import pytest

from interlock import Plane
from tests.support import commit, git, write

pytestmark = pytest.mark.one_store
LINES = "1\n2\n3\n4\n5\n"


def _plain(origin, folder, *options):
    git(origin, "clone", "-q", *options, f"file://{origin}", folder)


def _sha256(origin, folder):
    git(origin, "init", "-q", "--object-format=sha256", folder)
    commit(folder, {"in/lines": LINES, "out/other": "1"})


def _sparse(origin, folder):
    _plain(origin, folder)
    git(folder, "sparse-checkout", "set", "--sparse-index", "in")


def _filtered(origin, folder):
    _plain(origin, folder, "-c", "filter.mask.clean=tr x '#'", "-c", "filter.mask.smudge=tr '#' x")
    write(folder, {".git/info/attributes": "script filter=mask\n"})


KINDS = {
    "sha256": _sha256,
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
        write(two, {"in/lines": LINES.replace("5", "b").replace("\n", end), "in/\udce9 -\n": b"\0\xff"})
        (two / "in/link").symlink_to("lines")
        report = plane.land(
            ["one", "two"], test="test -x in/script -a -L in/link -a -e out/other && grep x in/script"
        )
        assert report.landed == ["one", "two"], report.results
        assert plane.verify_evidence(
            Path(report.results[0].evidence_path), unsigned=True, repo_path=folder
        ).valid
        assert plane.repository.read("main", "in/lines") == b"a\n2\n3\n4\nb\n"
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
