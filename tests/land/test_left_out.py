"""What is never taken from a worktree, unless the agent committed it."""

import os
import subprocess

import pytest

from interlock_git.checkout import WouldOverwrite
from interlock_git.provided import record_provided
from interlock_git.repo import open_repo
from interlock_git.snapshots import take_snapshot
from tests.sandbox.backends import needs_bubblewrap
from tests.support import BIN, commit, git, write

PLACEHOLDERS = [".bashrc", ".gitmodules", ".idea", ".mcp.json", ".claude/commands", "HEAD"]


@pytest.fixture
def taken(plane):
    """`taken(name)` gives the files that would land, and by path why others would not."""

    def of(name):
        change = plane.diff(name, stat=True)
        return [each.path for each in change.files], {each.path: each.reason for each in change.left_out}

    return of


def test_the_targets_ignore_rules_hold_until_a_file_is_committed(repo, start, land, taken):
    commit(repo, {".gitignore": "*.local\r\nbuild/\r\n", "sub/.gitignore": "/data\n"})
    many = {f"build/{number}/out": "x" for number in range(5)}
    files = {".gitignore": "dist/\n", "sub/.gitignore": None, "a.local": "1", "sub/data": "2", "data": "3"}
    path = start("ann", files | many | {"dist/cache": "4"})
    git(path, "init", "-q", "build/clone")
    left_out = dict.fromkeys(["a.local", "build/", "sub/data"], "ignored on main")
    assert taken("ann") == ([".gitignore", "data", "sub/.gitignore"], left_out)
    git(path, "add", "a.local", "sub")
    assert taken("ann")[1] == left_out
    git(path, "commit", "-qm", "Meant", "a.local")
    assert land("ann", test="true")["ann"].landed
    assert git(repo, "ls-files").split() == [".gitignore", "README.md", "a.local", "data"]
    assert (path / "sub/data").read_text() == "2"
    write(path, {"build/later": "5"})
    assert taken("ann") == ([], dict.fromkeys(["build/", "sub/data"], "ignored at an earlier landing"))


def test_rules_that_the_target_gained_count_and_a_forced_add_does_not(repo, start, taken):
    commit(repo, {"kept.log": "history\n"})
    commit(repo, {".gitignore": "*.log\n"})
    path = start("ann", {"notes.tmp": "1", "forced.log": "2"})
    commit(repo, {".gitignore": "*.log\n*.tmp\n"})
    git(path, "add", "-f", "forced.log")
    git(path, "mv", "kept.log", "moved.log")
    assert taken("ann") == (["moved.log"], dict.fromkeys(["forced.log", "notes.tmp"], "ignored on main"))


def test_what_was_provided_stays_out_when_no_rule_covers_it(repo, start, taken, tmp_path):
    commit(repo, {".gitignore": "local.ini\n", ".worktreeinclude": "local.ini\n", "lock": "1", "other": "1"})
    write(repo, {"local.ini": "mine"})
    path = start("ann", {"generated": "1", "lock": "2", "other": "2"})
    record_provided(open_repo(path))
    write(path, {"other": "the agent's", ".gitignore": ""})
    files, left_out = taken("ann")
    assert (files, list(left_out)) == ([".gitignore", "other"], ["generated", "local.ini", "lock"])
    commit(repo, {".gitignore": "", "local.ini": None})
    write(repo, {".git/info/exclude": "", ".gitignore": "local.ini\n", "local.ini": "mine"})
    git(repo, "worktree", "add", "-q", "../hosts")
    write(tmp_path / "hosts", {"local.ini": "mine"})
    assert taken("hosts") == ([], {"local.ini": "put there by .worktreeinclude or setup"})


def test_links_that_lead_out_and_special_files_stay_out(repo, start, taken, tmp_path):
    commit(repo, {"vendor/lib": "1", "config.ini": "1", "pipe": "1"})
    path = start("ann", {"vendor/lib": None, "config.ini": None, "pipe": None, "sub/a": "1"})
    (path / "vendor").rmdir()
    os.mkfifo(path / "pipe")
    out = {"vendor": tmp_path, "config.ini": "../x", "absolute": path / "sub", "round": "../ann/sub"}
    for name, target in (out | {"through": "vendor/repo", "sub/inside": "../README.md"}).items():
        (path / name).symlink_to(target)
    links = dict.fromkeys([*out, "through"], "a link that leads out of the tree")
    assert taken("ann") == (["sub/a", "sub/inside"], links | {"pipe": "a device, socket or pipe"})
    git(path, "add", "vendor", "config.ini", "absolute")
    assert taken("ann")[0] == ["sub/a", "sub/inside"]
    git(path, "commit", "-qm", "Meant", "absolute")
    assert "absolute" in taken("ann")[0]


def test_placeholders_stay_out_and_other_empty_files_land(start, taken):
    own = [".claude/agents/.gitkeep", "fixtures/.bashrc", "pkg/__init__.py"]
    nested = [f"web/{name}" for name in PLACEHOLDERS]
    path = start("ann", dict.fromkeys([*PLACEHOLDERS, *nested, "guarded.json", *own], "") | {".zshrc": "x"})
    (path / "guarded.json").chmod(0o444)
    git(path, "add", ".idea")
    files, left_out = taken("ann")
    assert (set(files), set(left_out)) == ({*own, ".zshrc"}, {*PLACEHOLDERS, "web/", "guarded.json"})


@pytest.mark.one_store
@needs_bubblewrap
def test_sync_works_where_a_sandbox_has_mounted_devices(repo, start, taken):
    commit(repo, {".mcp.json": "{}"})
    path = start("ann", {"a": "1"})
    commit(repo, {"b": "2"})
    mounts = [word for name in PLACEHOLDERS for word in ("--ro-bind", "/dev/null", path / name)]
    command = ["bwrap", "--dev-bind", "/", "/", *mounts, BIN / "interlock", "sync"]
    done = subprocess.run(command, cwd=path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert ((path / "b").read_text(), taken("ann")[0]) == ("2", ["a"])


def test_an_assumed_file_keeps_its_mark_and_its_edit_through_sync_and_loans(plane, repo, start, taken):
    commit(repo, {"local.ini": "password =\n"})
    path, bob = start("ann", {"a": "1"}), start("bob")
    git(path, "update-index", "--assume-unchanged", "local.ini")
    commit(repo, {"local.ini": "user =\npassword =\n"})
    plane.sync(agent="ann")
    write(path, {"local.ini": "user =\npassword = mine\n"})
    assert taken("ann") == (["a"], {"local.ini": "marked assume-unchanged"})
    plane.sync(agent="bob", with_=["ann"])
    assert ((bob / "a").read_text(), (bob / "local.ini").read_text()) == ("1", "user =\npassword =\n")
    commit(repo, {"local.ini": "host =\nuser =\npassword =\n"})
    with pytest.raises(WouldOverwrite, match=r"local\.ini"):
        plane.sync(agent="ann")
    assert "mine" in (path / "local.ini").read_text()
    git(repo, "config", "core.ignoreStat", "true")
    assert taken("ann") == (["a", "local.ini"], {})


def test_sync_neither_deletes_nor_overwrites_what_is_left_out(plane, repo, start, tmp_path):
    commit(repo, {".gitignore": "data\n"})
    path = start("ann", {".gitignore": "", "data": "mine", ".bashrc": ""})
    (path / "deps").symlink_to(tmp_path)
    commit(repo, {"b": "1"})
    assert plane.sync(agent="ann").files == ("b",)
    write(repo, {"data": "theirs", "deps/lib": "theirs"})
    git(repo, "add", "-f", "deps")
    git(repo, "commit", "-qm", "Vendor")
    with pytest.raises(WouldOverwrite, match="deps"):
        plane.sync(agent="ann")
    assert ((path / "data").read_text(), (path / ".bashrc").exists()) == ("mine", True)
    assert not (tmp_path / "lib").exists()


def test_with_no_rule_every_file_is_taken_as_integrate_needs(repo):
    write(repo, {".bashrc": ""})
    (repo / "out").symlink_to("/")
    snapshot = take_snapshot(open_repo(repo))
    assert git(repo, "ls-tree", "--name-only", snapshot.tree).split() == [".bashrc", "README.md", "out"]
