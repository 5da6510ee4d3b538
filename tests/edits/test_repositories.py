"""Edits and syncs in repositories where the files on disk are not simply git's blobs."""

import os
import subprocess

import pytest

from interlock import Plane
from interlock_agents.events import Reply
from tests.edits.crew import PROJECT, Hand, lands
from tests.support import commit, git, write

SILENT = Reply()


def conflict_sync_and_land(plane):
    """The whole way round, on notes.txt. Returns the agent that synced."""
    ann, bob = Hand.start(plane, "ann"), Hand.start(plane, "bob")
    assert ann.edit("notes.txt", "note 3", "three") == bob.edit("notes.txt", "note 9", "nine") == SILENT
    assert "+three" in bob.edit("notes.txt", "note 3", "drei").denial
    commit(plane.cwd, {"other.txt": "other\n"})
    assert bob.sync().files == ("other.txt",)
    assert bob.sync("ann").files == ("notes.txt",)
    assert bob.edit("notes.txt", "three", "drei") == SILENT
    assert git(bob.root, "status", "--short") == "M notes.txt"
    lands(plane, "ann", "bob")
    notes = PROJECT["notes.txt"].replace("note 3", "drei").replace("note 9", "nine")
    assert git(plane.cwd, "show", "main:notes.txt") == notes.strip()
    return bob


def test_sha256(tmp_path):
    git(tmp_path, "init", "-q", "--object-format=sha256", "long")
    commit(tmp_path / "long", PROJECT)
    with Plane.open(repo=tmp_path / "long") as plane:
        conflict_sync_and_land(plane)


def test_shallow_history(repo, tmp_path):
    git(tmp_path, "clone", "-q", "--depth=1", repo.as_uri(), "shallow")
    with Plane.open(repo=tmp_path / "shallow") as plane:
        conflict_sync_and_land(plane)


def test_a_filter_and_converted_line_endings(plane, repo):
    git(repo, "config", "core.autocrlf", "true")
    git(repo, "config", "filter.dress.smudge", "sed 's/^/> /'")
    git(repo, "config", "filter.dress.clean", "sed 's/^> //'")
    commit(repo, {".gitattributes": "notes.txt filter=dress\n"})
    assert "> drei\r\n> note 4\r\n" in conflict_sync_and_land(plane).text("notes.txt")


def test_links_modes_binary_files_and_odd_names_come_in_and_go_out(plane, ann, bob):
    files = {"a b/ü\n\x1b.bin": b"\0\xff", "-rf": "x\n", ":(top)*": "y\n", os.fsdecode(b"caf\xe9"): "z\n"}
    (ann.root / "link").symlink_to("cart.py")
    (ann.root / "report.py").chmod(0o755)
    assert ann.shell(files | {"notes.txt": None, "notes.txt/inner": "now a folder\n"}) == ""
    (bob.root / "link").symlink_to("report.py")
    assert "link does not merge" in bob.shell()
    (bob.root / "link").unlink()
    assert set(bob.sync("ann").files) == {*files, "link", "report.py", "notes.txt", "notes.txt/inner"}
    assert subprocess.run(["diff", "-r", "--no-dereference", "-x.git", ann.root, bob.root]).returncode == 0
    assert os.access(bob.root / "report.py", os.X_OK)
    bob.sync(without=["ann"])
    assert git(bob.root, "status", "--short") == ""


def takes_in_and_lands(plane, bob):
    """Ann also changes cart.py, so that bob does not seem to have dropped all of her work."""
    bob.edit("notes.txt", "note 3", "three")
    assert bob.sync("ann").synced
    assert bob.edit("notes.txt", "note 9", "nine") == SILENT
    assert bob.shell() == ""
    lands(plane, "ann", "bob")


def test_a_producers_work_outside_a_sparse_checkout_is_not_undone(plane, repo):
    commit(repo, {"far/away.txt": "old\n", "far/gone.txt": "old\n", "near/by.txt": "old\n"})
    ann, bob = Hand.start(plane, "ann"), Hand.start(plane, "bob")
    git(bob.root, "sparse-checkout", "set", "near")
    far = {"far/away.txt": "new\n", "far/more.txt": "new\n", "far/gone.txt": None}
    ann.shell(ann.changed("cart.py", "20", "21") | far)
    takes_in_and_lands(plane, bob)
    assert {path.name: path.read_text() for path in (repo / "far").iterdir()} == {
        "away.txt": "new\n",
        "more.txt": "new\n",
    }


def test_a_producers_file_that_git_would_ignore_is_not_undone(plane, repo, ann, bob):
    write(ann.root, {"nested/kept.txt": "kept\n"})
    ann.shell(ann.changed("cart.py", "20", "21"), "add", "-f", "nested/kept.txt")
    ann.shell({}, "commit", "-qm", "Keep")
    takes_in_and_lands(plane, bob)
    assert (repo / "nested/kept.txt").read_text() == "kept\n"


def test_a_producers_mode_is_not_undone_where_git_does_not_read_modes(plane, repo, ann, bob):
    git(repo, "config", "core.fileMode", "false")
    ann.shell(ann.changed("cart.py", "20", "21"), "update-index", "--chmod=+x", "report.py")
    takes_in_and_lands(plane, bob)
    assert git(repo, "ls-tree", "main", "report.py").startswith("100755")


@pytest.fixture
def versions(repo, tmp_path):
    """Two commits of a submodule, lib. The project has the first."""
    git(tmp_path, "config", "--global", "protocol.file.allow", "always")
    git(tmp_path, "init", "-q", "lib")
    old, new = (commit(tmp_path / "lib", {"version": text}) for text in ("old", "new"))
    git(repo, "submodule", "add", "-q", str(tmp_path / "lib"))
    git(repo / "lib", "checkout", "-q", old)
    commit(repo, {})
    return old, new


def move_submodule(root, to):
    git(root, "submodule", "update", "-q", "--init")
    git(root / "lib", "checkout", "-q", to)


@pytest.mark.parametrize("checked_out", [False, True])
def test_a_submodule_that_a_producer_moved_is_not_moved_back(plane, repo, versions, ann, bob, checked_out):
    if checked_out:
        move_submodule(bob.root, versions[0])
    move_submodule(ann.root, versions[1])
    ann.shell(ann.changed("cart.py", "20", "21"))
    takes_in_and_lands(plane, bob)
    assert git(repo, "rev-parse", "main:lib") == versions[1]


def test_a_submodule_that_the_target_moved_follows_it(plane, repo, versions, bob):
    move_submodule(bob.root, versions[0])
    bob.edit("notes.txt", "note 3", "three")
    newest = commit(repo / "lib", {"version": "newest"})  # which bob's copy lacks
    commit(repo, {})
    assert bob.sync().files == ("lib",)
    assert bob.text("lib/version") == "newest"
    assert git(bob.root, "status", "--short") == "M notes.txt"
    lands(plane, "bob")
    assert git(repo, "rev-parse", "main:lib") == newest


def test_a_text_file_that_git_is_told_not_to_merge_conflicts_at_the_edit(plane, repo):
    commit(repo, {".gitattributes": "cart.py -merge\n"})
    ann, bob = Hand.start(plane, "ann"), Hand.start(plane, "bob")
    ann.edit("cart.py", "20", "21")
    assert "--with ann" in bob.edit("cart.py", "title", "upper").denial
