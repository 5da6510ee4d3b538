import os
import random
import subprocess

import pytest

from interlock.errors import InvalidInput, NotFound
from interlock_git import refs, text, trees
from interlock_git.locks import Locked, file_lock
from interlock_git.merging import merge_trees
from interlock_git.process import GitError
from interlock_git.refs import pin_intent
from interlock_git.repo import NotARepository, discover, open_repo
from tests.support import commit, git

ODD = ["café.py", "-rf", ":(glob)*", 'a b\n\t"c', os.fsdecode(b"caf\xe9.txt"), ".github/ci.yml"]


def test_discovery_starts_no_process(repo, tmp_path, monkeypatch):
    git(repo, "worktree", "add", "-q", "../linked")
    monkeypatch.setattr(subprocess, "Popen", None)
    linked = discover(tmp_path / "linked/not/yet.py")
    assert (linked.root, linked.main_root) == (tmp_path / "linked", repo)
    assert linked.state_dir == discover(repo / ".git/refs").state_dir == repo / ".git/interlock"
    assert discover(tmp_path) is None
    with pytest.raises(NotARepository):
        open_repo(tmp_path)


def test_clones_share_an_identity_and_a_shallow_one_says_why_not(repo, tmp_path):
    commit(repo, {"a": "1"})
    git(tmp_path, "clone", "-q", "--bare", "repo", "bare.git")
    git(tmp_path, "clone", "-q", "--depth=1", f"file://{repo}", "shallow")
    assert open_repo(tmp_path / "bare.git").identity() == open_repo(repo).identity()
    with pytest.raises(GitError, match="first commit"):
        open_repo(tmp_path / "shallow").identity()


def test_text_is_never_an_option_and_inherited_variables_are_ignored(repo, monkeypatch):
    head = git(repo, "rev-parse", "HEAD")
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    found = open_repo(repo)
    assert found.resolve("main") == head
    assert [found.resolve(bad) for bad in ("--all", "^main", "main..main", "a\0b", "", "@{u}")] == [None] * 6
    assert not found.related(head, "f" * 40)
    assert refs.branch_tip(found, "main~0") is None


def test_odd_names_are_read_searched_patched_and_rebuilt(repo):
    found = open_repo(repo)
    base = found.commit("HEAD")
    tip = commit(repo, dict.fromkeys(ODD, b"needle \xe9\n") | {"bin": b"\0needle"})
    assert [found.read(tip, name) for name in ODD] == [b"needle \xe9\n"] * len(ODD)
    assert [found.read(tip, "no\nsuch"), found.read(tip, ".github"), found.read("f" * 40, "a")] == [None] * 3
    assert sorted(found.mentioning(tip, ["needle", "-x"])) == sorted(ODD)
    assert sorted(found.mentioning(None, ["needle"])) == sorted(ODD)
    assert found.mentioning(tip, ["needl"]) == []
    deltas = trees.diff(found, base, tip)
    assert trees.hunks(found, base, tip, deltas) == {name: [(1, 0, 1, 1)] for name in ODD} | {"bin": []}
    assert trees.edit_tree(found, base, {delta.path: delta.new for delta in deltas}) == found.tree(tip)
    assert trees.apply_patch(found, base, trees.patch(found, base, tip)) == found.tree(tip)


def test_a_patch_may_rename_or_be_empty_and_must_fit(repo):
    found, base = open_repo(repo), commit(repo, {"dir/a": "1\n", "dir/b": "2\n", "file": "3\n"})
    tip = commit(repo, {"dir/a": None, "moved/a": "1\n"})
    renaming = found.run("diff", "-M", base, tip).stdout
    assert b"rename from" in renaming and trees.apply_patch(found, base, renaming) == found.tree(tip)
    assert trees.apply_patch(found, base, b"") == found.tree(base)
    for in_the_way in ({"moved": b"a file"}, {"moved/a/deeper": b""}, {"dir/a": None}):
        with pytest.raises(GitError):
            trees.apply_patch(found, trees.edit_tree(found, base, in_the_way), renaming)


def test_editing_a_tree_keeps_modes_and_refuses_bad_names(repo):
    (repo / "run").touch(0o755)
    found, base = open_repo(repo), commit(repo, {"run": "old\n"})
    tree = trees.edit_tree(found, base, {"run": b"new\r\n", "d/e": b"# Sample\n", "README.md": None})
    moved, run = trees.diff(found, base, tree, renames=True)
    assert (moved.renamed_from, moved.path, run.new.mode) == ("README.md", "d/e", "100755")
    assert found.read(tree, "run") == b"new\r\n"
    with pytest.raises(GitError):
        trees.edit_tree(found, base, {".git/config": b""})


def test_line_changes_rebuild_the_new_text():
    assert text.line_changes(b"a\nb\nc\n", b"a\nx\nb\n") == [(2, 0, 2, 1), (3, 1, 4, 0)]
    chance = random.Random(1)
    for _ in range(25):
        pieces = [b"a\n", b"+\r\n", b"@@ -1 +1\n", b"\0\x0c\n", b"\n"]
        old, new = (
            [*chance.choices(pieces, k=chance.randrange(12)), *chance.choice([[], [b"z"]])] for _ in "ab"
        )
        rebuilt = list(old)
        for start, removed, at, added in reversed(text.line_changes(b"".join(old), b"".join(new))):
            rebuilt[start - 1 : start - 1 + removed] = new[at - 1 : at - 1 + added]
        assert rebuilt == new


def test_line_merge_is_byte_exact():
    merged = text.merge_lines(b"a\r\n\xe9\r\nc", b"A\r\n\xe9\r\nc", b"a\r\n\xe9\r\nC")
    assert (merged.text, merged.conflicts) == (b"A\r\n\xe9\r\nC", 0)
    clash = text.merge_lines(b"a\n", b"b\n", b"c\n", labels=("-x", "base", "y"))
    assert (clash.text, clash.conflicts) == (b"<<<<<<< -x\nb\n=======\nc\n>>>>>>> y\n", 1)
    assert text.merge_lines(b"\0a", b"\0b", b"\0c").conflicts == 1


def test_tree_merge_reports_stages_and_takes_an_explicit_base(repo):
    found, base = open_repo(repo), commit(repo, {"a": "1\n"})
    ours = commit(repo, {"a": "2\n"})
    git(repo, "checkout", "-q", base)
    theirs = commit(repo, {"a": "3\n", "b": "new\n"})
    merge = merge_trees(found, ours, theirs, base=base)
    (file,) = merge.unmerged
    assert [found.blobs([s.oid])[s.oid] for s in (file.base, file.ours, file.theirs)] == [
        b"1\n",
        b"2\n",
        b"3\n",
    ]
    assert ("CONFLICT (contents)", ("a",)) in [(message.kind, message.paths) for message in merge.messages]
    again = merge_trees(found, ours, found.tree(theirs), base=ours)
    assert (again.unmerged, again.tree) == ((), found.tree(theirs))


def test_a_ref_moves_only_from_the_expected_commit(repo):
    found, one, two = open_repo(repo), commit(repo, {}), commit(repo, {})
    ref = refs.interlock_ref("test", "../a b.lock")
    assert refs.swap_ref(found, ref, one, None)
    assert not refs.swap_ref(found, ref, two, None)
    assert not refs.swap_ref(found, ref, one, two)
    assert refs.swap_ref(found, ref, two, one)
    assert refs.list_refs(found, "refs/interlock/") == {ref: two}
    with pytest.raises(InvalidInput):
        refs.require_interlock_ref(found, "refs/heads/main")


def test_tracked_files_are_never_ignored(repo):
    commit(repo, {"kept.log": ""})
    commit(repo, {".gitignore": "*.log\nbuild/\n"})
    asked = ["kept.log", "new.log", ":x.log", "build/a/b", "src/a.py"]
    assert open_repo(repo).ignored(asked) == {"new.log", ":x.log", "build/a/b"}


def test_a_lock_excludes_others_until_released(tmp_path):
    with file_lock(tmp_path / "lock"), pytest.raises(Locked), file_lock(tmp_path / "lock", wait=False):
        pass
    with file_lock(tmp_path / "lock", wait=False) as descriptor:
        assert descriptor >= 0


def test_pinning_replaces_an_earlier_pin(plane, repo):
    pinned = pin_intent(plane, {"base_revision": "main", "base_commit": "old", "other": 1})
    assert pinned == {"base_revision": "main", "base_commit": git(repo, "rev-parse", "HEAD"), "other": 1}
    with pytest.raises(NotFound):
        pin_intent(plane, {"base_revision": "nope"})


def test_a_repository_needs_no_config_file(repo):
    (repo / ".git/config").unlink()
    assert open_repo(repo).ignore_case == (repo / ".GIT").exists()


def test_a_name_of_any_length_makes_a_ref_of_its_own(repo):
    found, head = open_repo(repo), git(repo, "rev-parse", "HEAD")
    for last in "一二":
        refs.set_ref(found, refs.interlock_ref("test", "長" * 90 + last), head)
    assert len(refs.list_refs(found, "refs/interlock/")) == 2


@pytest.mark.parametrize("index", ["sparse-checkout set --sparse-index in", "update-index --split-index"])
def test_attributes_are_read_whatever_the_kind_of_index(repo, index):
    commit(repo, {".gitattributes": "*.bin merge=binary\n", "in/a": "1", "out/b": "1"})
    git(repo, *index.split())
    found = open_repo(repo).attribute("merge", ["in/a.bin", "in/a"])
    assert found == {"in/a.bin": "binary", "in/a": "unspecified"}
