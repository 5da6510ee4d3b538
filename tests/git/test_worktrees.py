import os
import subprocess

import pytest

from interlock_git import trees
from interlock_git.checkout import WouldOverwrite, update_checkout, update_files
from interlock_git.repo import open_repo
from interlock_git.scratch import changes_since, drop_scratch, scratch, switch
from interlock_git.snapshots import CannotSnapshot, take_snapshot
from interlock_git.uncommitted import uncommitted
from interlock_git.worktrees import add_worktree, copy_included, list_worktrees
from tests.support import commit, git, write


def frozen(folder):
    found = open_repo(folder)
    tree = take_snapshot(found, "test").tree
    return {path: found.read(tree, path) for path in trees.entries(found, tree)}


def on_disk(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def later_commit(repo, files):
    """A commit on top of HEAD that the checkout has not seen."""
    found = open_repo(repo)
    return trees.commit_tree(found, trees.edit_tree(found, "HEAD", files), ["HEAD"], "Later")


def test_freezing_takes_everything_and_touches_nothing(repo):
    commit(repo, {".gitignore": ".env\n", "gone": "x", "staged": "1", "folder/a": "a", "file": "f"})
    write(repo, {"staged": "2"})
    git(repo, "add", "staged")
    write(repo, {"gone": None, "staged": "3", "file": None, "folder/a": None, ".env": "secret"})
    (repo / "folder").rmdir()
    write(repo, {"file/inner": "i", "folder": "now a file", os.fsdecode(b"\xe9 \n"): "odd"})
    index, files = (repo / ".git/index").read_bytes(), on_disk(repo)
    assert frozen(repo) == {path: content for path, content in files.items() if path != ".env"}
    assert ((repo / ".git/index").read_bytes(), on_disk(repo)) == (index, files)


def test_unchanged_work_keeps_its_id(repo, monkeypatch):
    found = open_repo(repo)
    assert take_snapshot(found, "a").commit == found.commit("HEAD")
    write(repo, {"new": "1"})
    first = take_snapshot(found, "a")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2001-01-01T00:00:00")
    assert take_snapshot(found, "a") == first
    assert take_snapshot(found, "b", parents=lambda *_: [first.commit]).commit == first.commit


def test_every_freeze_sees_the_latest_edit_and_the_latest_index(repo):
    commit(repo, {".gitignore": "*.log\n", "a": "0"})
    for number in "123":
        write(repo, {"a": number})
        assert frozen(repo)["a"] == number.encode()
    write(repo, {"forced.log": ""})
    git(repo, "add", "-f", "forced.log")
    assert "forced.log" in frozen(repo)
    assert len(list((repo / ".git").glob("interlock-index-*"))) <= 1


def test_hidden_edits_are_seen_or_refused(repo):
    commit(repo, {"assumed": "1", "skipped": "1"})
    git(repo, "update-index", "--assume-unchanged", "assumed")
    git(repo, "update-index", "--skip-worktree", "skipped")
    write(repo, {"assumed": "2"})
    assert frozen(repo)["assumed"] == b"2"
    write(repo, {"skipped": "password"})
    with pytest.raises(CannotSnapshot, match="skip-worktree"):
        frozen(repo)


def test_a_nested_worktree_is_left_out_and_a_nested_repository_refused(repo):
    git(repo, "worktree", "add", "-q", ".claude/worktrees/x")
    assert list(frozen(repo)) == ["README.md"]
    git(repo, "add", "-A")
    assert list(frozen(repo)) == ["README.md"]
    git(repo, "init", "-q", "vendored")
    with pytest.raises(CannotSnapshot, match="vendored/ is a git repository"):
        frozen(repo)


def test_a_merge_is_refused_until_resolved_and_then_is_a_parent(repo):
    other = later_commit(repo, {"README.md": b"theirs\n"})
    commit(repo, {"README.md": "ours\n"})
    subprocess.run(["git", "merge", other], cwd=repo, capture_output=True)
    with pytest.raises(CannotSnapshot, match="unresolved"):
        frozen(repo)
    write(repo, {"README.md": "both\n"})
    git(repo, "add", "-A")
    assert open_repo(repo).is_ancestor(other, take_snapshot(open_repo(repo)).commit)


def test_submodules_are_filled_in_scratch_and_refused_when_dirty(repo, tmp_path):
    git(tmp_path, "clone", "-q", "repo", "library")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", "../library", "lib")
    head = commit(repo, {})
    with scratch(open_repo(repo), head) as checkout:
        assert (checkout.root / "lib/README.md").exists()
        assert changes_since(checkout, head)[1] == []
    write(repo, {"lib/README.md": "edited"})
    with pytest.raises(CannotSnapshot, match="submodule lib"):
        frozen(repo)


@pytest.mark.parametrize("flag", ["--sparse-index", "--no-sparse-index"])
def test_sparse_checkouts_freeze_update_and_test_the_whole_tree(repo, flag):
    old = commit(repo, {"in/a": "1", "out/b": "1"})
    git(repo, "sparse-checkout", "set", flag, "in")
    new = later_commit(repo, {"in/a": b"2", "out/b": b"2", "out/c": b"2"})
    update_checkout(open_repo(repo), old, new)
    assert on_disk(repo) == {"README.md": b"# Sample\n", "in/a": b"2"}
    assert take_snapshot(open_repo(repo)).tree == open_repo(repo).tree(new)
    with scratch(open_repo(repo), new) as checkout:
        assert on_disk(checkout.root)["out/c"] == b"2"
        assert changes_since(checkout, new)[1] == []


def test_filters_line_endings_and_sha256(tmp_path):
    git(tmp_path, "init", "-q", "--object-format=sha256")
    git(tmp_path, "config", "core.autocrlf", "true")
    git(tmp_path, "config", "filter.case.clean", "tr a-z A-Z")
    git(tmp_path, "config", "filter.case.smudge", "tr A-Z a-z")
    commit(tmp_path, {".gitattributes": "*.up filter=case\n"})
    write(tmp_path, {"a.up": "quiet", "b.txt": "one\r\n"})
    assert frozen(tmp_path).items() >= {"a.up": b"QUIET", "b.txt": b"one\n"}.items()
    snapshot = take_snapshot(open_repo(tmp_path))
    with scratch(open_repo(tmp_path), snapshot.commit) as checkout:
        assert on_disk(checkout.root).items() >= {"a.up": b"quiet", "b.txt": b"one\r\n"}.items()
        assert changes_since(checkout, snapshot.commit) == (snapshot.tree, [])


def test_updating_a_checkout_keeps_all_other_work(repo):
    old = commit(repo, {"a": "1", "b": "1", "c": "1", "dir/x": "1"})
    new = later_commit(repo, {"a": b"2", "dir/x": None, "dir": b"file", "same": b"same"})
    write(repo, {"b": "staged"})
    git(repo, "add", "b")
    write(repo, {"c": "unstaged", "loose": "untracked", "same": "same"})
    os.utime(repo / "a", (1, 1))
    update_checkout(open_repo(repo), old, new)
    update_checkout(open_repo(repo), old, new)
    git(repo, "update-ref", "HEAD", new)
    assert git(repo, "status", "--porcelain").split("\n") == ["M  b", " M c", "?? loose"]


@pytest.mark.parametrize(
    "work",
    [
        {"a": "mine"},
        {"a": None},
        {"new": "mine"},
        {"x.log": "mine"},
        {"new/deep.log": "mine"},
        {"d.log": "mine"},
    ],
)
def test_work_in_the_way_is_refused_untouched(repo, work):
    old = commit(repo, {"a": "1", ".gitignore": "*.log\n"})
    new = later_commit(repo, {"a": b"2", "new": b"2", "x.log": b"2", "d.log/inner": b"2"})
    git(repo, "update-index", "--assume-unchanged", "a")
    write(repo, work)
    index, files = (repo / ".git/index").read_bytes(), on_disk(repo)
    with pytest.raises(WouldOverwrite) as refusal:
        update_checkout(open_repo(repo), old, new)
    assert refusal.value.paths == list(work)
    assert ((repo / ".git/index").read_bytes(), on_disk(repo)) == (index, files)


def test_files_move_from_a_snapshot_without_the_index(repo):
    found = open_repo(repo)
    write(repo, {"README.md": "edited\n", "loose": "1"})
    old = take_snapshot(found).tree
    index = (repo / ".git/index").read_bytes()
    update_files(
        found, old, trees.edit_tree(found, old, {"README.md": b"merged\n", "loose": None, "b": b"2"})
    )
    assert on_disk(repo) == {"README.md": b"merged\n", "b": b"2"}
    assert (repo / ".git/index").read_bytes() == index


def test_scratch_is_reused_cleaned_and_never_listed(repo):
    found, one = open_repo(repo), commit(repo, {".gitignore": "cache\ndeps\n"})
    two = later_commit(repo, {"b": b"2"})
    with scratch(found, one) as first, scratch(found, one) as second:
        assert first.root != second.root
    assert drop_scratch(found) == 2
    with scratch(found, one) as first:
        write(first.root, {"README.md": "changed", "junk": "", "cache": "", "deps/a": ""})
        assert changes_since(first, one)[1] == ["README.md", "junk"]
    with scratch(found, two, keep=["deps"]) as again:
        assert again.root == first.root
        assert sorted(on_disk(again.root)) == [".gitignore", "README.md", "b", "deps/a"]
        assert git(again.root, "status", "--porcelain") == ""
        assert [tree.path for tree in list_worktrees(found)] == [repo]
    with pytest.raises(ValueError, match="not a scratch"):
        switch(found, two)


def test_only_named_and_ignored_files_are_copied(repo, tmp_path):
    commit(repo, {".gitignore": ".env\n*.db\n", ".worktreeinclude": "\ufeff.env\r\nnotes\r\n"})
    write(repo, {".env": "A=1", "local.db": "", "notes": ""})
    git(repo, "branch", "work")
    linked = add_worktree(open_repo(repo), tmp_path / "work", "work")
    assert copy_included(linked) == [".env"] == uncommitted(linked).ignored
