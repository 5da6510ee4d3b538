"""`clean` waits for a turn to end, and never deletes the only copy of a file."""

import json
import os
from pathlib import Path

import pytest

from interlock import Plane
from tests.hooks.support import after_shell, started, stop
from tests.support import commit, git, write

TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"


def landed(plane, name="ann"):
    write(folder := Path(plane.start(name).path), {f"{name}.py": "a = 1\n"})
    assert plane.land([name], no_test=True).landed == [name]
    return folder


def reason(plane, *names, **flags):
    return "".join(kept.reason for kept in plane.clean(names, dry_run=True, **flags).kept)


def test_a_landing_does_not_end_the_turn(plane):
    folder = started(plane, "ann", {"a.py": "a = 1\n"})
    plane.land(["ann"], test="true")
    assert "at work" in reason(plane, "ann") and plane.status().agents[0].activity == "landed"
    after_shell(plane, folder)
    stop(plane, folder, hook_event_name="SubagentStop", agent_id="helper")
    assert "at work" in reason(plane)
    stop(plane, folder)
    assert plane.clean().removed


@pytest.mark.parametrize("who", [{}, {"agent_id": "helper"}])
def test_a_turn_that_is_led_from_the_main_checkout_ends_there(plane, repo, who):
    folder = Path(plane.start("ann").path)
    write(folder, {"a.py": "a = 1\n"})
    call = {"tool_name": "Write", "tool_input": {"file_path": str(folder / "a.py")}}
    sent = {"hook_event_name": "PostToolUse", "cwd": str(repo), "session_id": "repo"}
    plane.hook("claude", json.dumps(sent | call | who))
    plane.land(["ann"], test="true")
    assert "at work" in reason(plane)
    stop(plane, repo, hook_event_name="SubagentStop" if who else "Stop", **who)
    assert plane.clean().removed


def test_only_what_was_provided_and_is_unchanged_may_go(repo, tmp_path):
    write(tmp_path, {"older.csv": "the only copy"})
    setup = "mkdir -p data node_modules; echo 1 >data/seed; echo 1 >made.txt; echo 1 >node_modules/made"
    ignored = {".gitignore": "data/\n.env\nnode_modules\n", ".worktreeinclude": ".env\n"}
    commit(repo, {".interlock.toml": f"setup = '{setup}'", **ignored})
    write(repo, {".env": "KEY=1\n"})
    with Plane.open(repo=repo) as plane:
        folder = landed(plane)
        caches = {".cache/.gitignore": "*", ".cache/CACHEDIR.TAG": TAG, "node_modules/pad/package.json": "{}"}
        write(folder, caches | {"data/seed": "1\n"})
        write(repo, {".env": "KEY=2\n"})
        assert reason(plane) == "" and not (repo / "made.txt").exists()
        for place in ("data/older.csv", "node_modules/older.csv"):
            os.rename(tmp_path / "older.csv", folder / place)
            assert place in reason(plane)
            os.rename(folder / place, tmp_path / "older.csv")
        for name in ("data/seed", "made.txt"):
            times = (folder / name).stat()
            write(folder, {name: "2\n"})
            os.utime(folder / name, ns=(times.st_atime_ns, times.st_mtime_ns))
            assert name in reason(plane)
            write(folder, {name: "1\n"})
        (repo / ".env").unlink()
        assert ".env" in reason(plane)


def test_what_no_snapshot_takes_goes_only_with_both_flags(plane, repo, tmp_path):
    commit(repo, {"local.py": "DEBUG = 0\n"})
    folder = landed(plane)
    commit(repo, {".gitignore": "*.csv\n"})
    git(folder, "update-index", "--assume-unchanged", "local.py")
    write(folder, {"local.py": "DEBUG = 1\n", "rows.csv": "1"})
    (folder / "shortcut").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe")
    for flags in ({}, {"ignored": True}, {"drop": True}):
        assert "only copy of local.py, rows.csv, shortcut," in reason(plane, "ann", **flags)
    assert plane.clean(["ann"], drop=True, ignored=True).removed


def test_a_submodule_goes_unless_it_holds_something_of_its_own(plane, repo, tmp_path):
    git(repo, "config", "--global", "protocol.file.allow", "always")
    git(tmp_path, "init", "-q", "lib")
    commit(tmp_path / "lib", {"lib.c": "1", ".gitignore": "*.db\n"})
    git(repo, "submodule", "-q", "add", tmp_path / "lib", "vendor")
    commit(repo, {})
    vendor = landed(plane) / "vendor"
    write(vendor, {"fix.c": "hours of work"})
    assert "vendor/fix.c" in reason(plane, ignored=True)
    write(vendor, {"fix.c": None})
    git(vendor.parent, "submodule", "-q", "update", "--init")
    write(vendor, {"rows.db": "1"})
    assert "vendor/rows.db" in reason(plane)
    write(vendor, {"rows.db": None, "lib.c": "2"})
    git(vendor, "stash", "-q")
    assert "commits of the submodule vendor" in reason(plane, ignored=True)
    git(vendor, "stash", "drop")
    assert plane.clean().removed and git(repo, "status", "--short") == ""


def test_teardown_runs_first_with_the_variables_and_its_failure_keeps_the_worktree(repo, tmp_path):
    teardown = f"echo $INTERLOCK_AGENT $INTERLOCK_PORT $PWD >>{tmp_path}/gone; echo no daemon; exit 3"
    commit(repo, {".interlock.toml": f"teardown = '{teardown}'"})
    with Plane.open(repo=repo) as plane:
        ann = plane.start("ann")
        plane.clean(["ann"], drop=True, dry_run=True)
        assert not (tmp_path / "gone").exists()
        (kept,) = plane.clean(["ann"], drop=True).kept
        assert "status 3: no daemon" in kept.reason and "ann --drop --no-teardown" in kept.reason
        assert plane.clean(["ann"], drop=True, teardown=False).removed
    assert (tmp_path / "gone").read_text() == f"ann {ann.env['INTERLOCK_PORT']} {ann.path}\n"
