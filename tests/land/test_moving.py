"""Moving the target: beside people's work and other landings."""

import os
import subprocess

import pytest

from interlock_land import move_branch
from tests.meanwhile import meanwhile
from tests.support import BIN, commit, git, write


def hook(repo, script):
    write(
        repo,
        {".git/hooks/reference-transaction": f"#!/bin/sh\ngrep -q refs/heads/main || exit 0\n{script}\n"},
    )
    (repo / ".git/hooks/reference-transaction").chmod(0o755)


def test_work_in_the_targets_checkout_survives_or_stops_only_what_it_is_in_the_way_of(repo, start, land):
    commit(repo, {"staged": "1", "edited": "1"})
    start("clear", {"a": "1"})
    start("blocked", {"loose": "theirs"})
    write(repo, {"staged": "2"})
    git(repo, "add", "staged")
    write(repo, {"edited": "2", "loose": "mine"})
    before = git(repo, "status", "--porcelain")
    results = land("blocked", "clear", test="true")
    assert results["clear"].landed
    assert "would be overwritten: loose" in results["blocked"].reason
    assert (git(repo, "status", "--porcelain"), (repo / "loose").read_text()) == (before, "mine")


def test_an_edit_made_during_the_tests_survives(repo, start, land):
    start("a", {"README.md": "theirs"})
    with meanwhile(f"printf mine > {repo}/README.md") as wait:
        assert land("a", test=wait)["a"].result == "refused"
    assert ((repo / "README.md").read_text(), git(repo, "show", "main:README.md")) == ("mine", "# Sample")


def test_a_target_in_a_linked_worktree_is_updated_there(repo, start, land, tmp_path):
    git(repo, "worktree", "add", "-q", "../release")
    start("a", {"a": "1"}, into="release")
    assert land("a")["a"].target == "release"
    assert (tmp_path / "release/a").exists()
    assert git(tmp_path / "release", "status", "--porcelain") == ""


def test_a_target_that_is_being_rebased_stays_put(repo, start, land):
    commit(repo, {"b": "1"})
    start("a", {"a": "1"})
    subprocess.run(["git", "rebase", "--exec", "false", "HEAD~"], cwd=repo, capture_output=True)
    assert "under way" in land("a")["a"].reason


def test_a_commit_made_during_the_tests_is_kept_and_tested(repo, start, land, tmp_path):
    start("a", {"a": "1"})
    meddle = f"cd {repo} && touch outside && git add outside && git commit -qm Outside"
    with meanwhile(meddle) as wait:
        assert land("a", test=f"ls > {tmp_path}/tested; {wait}")["a"].landed
    assert (
        (tmp_path / "tested").read_text().split()
        == git(repo, "ls-files").split()
        == ["README.md", "a", "outside"]
    )


@pytest.mark.one_store
def test_a_claim_taken_over_during_the_tests_stops_the_landing(repo, start, land, tmp_path):
    start("a", {"a": "1"}, scope=["a"])
    take_over = f"cd {repo} && {BIN}/interlock release-intent a && {BIN}/interlock start b --scope a"
    with meanwhile(take_over) as wait:
        assert land("a", test=wait)["a"].result == "refused"


@pytest.mark.parametrize("obstacle", ["veto", "busy index"])
def test_a_step_that_fails_is_never_called_landed(plane, repo, start, land, obstacle):
    start("a", {"a": "1"})
    before = git(repo, "rev-parse", "main")
    hook(repo, "exit 1" if obstacle == "veto" else "touch .git/index.lock")
    assert land("a")["a"].result == "refused"
    assert (git(repo, "rev-parse", "main"), git(repo, "status", "--porcelain")) == (before, "")
    assert plane.intent("a").state == "admitted"
    hook(repo, "")
    (repo / ".git/index.lock").unlink(missing_ok=True)
    assert land("a")["a"].landed


def test_a_move_that_says_it_worked_and_did_not_is_never_called_landed(repo, start, land):
    start("a", {"a": "1"})
    git(repo, "checkout", "-q", "--detach")
    before = git(repo, "rev-parse", "main")
    hook(
        repo, f'[ "$1" != committed ] || git -c core.hooksPath=/dev/null update-ref refs/heads/main {before}'
    )
    assert (land("a")["a"].result, git(repo, "rev-parse", "main")) == ("refused", before)


@pytest.mark.one_store
def test_concurrent_landings_queue(repo, start, tmp_path):
    for name in "abc":
        start(name, {name: "1"})
    alone = f"mkdir {tmp_path}/testing && sleep 0.2 && rmdir {tmp_path}/testing"
    commands = ([BIN / "interlock", "land", name, "--test", alone] for name in "abc")
    running = [subprocess.Popen(command, cwd=repo, stdout=subprocess.DEVNULL) for command in commands]
    assert [process.wait() for process in running] == [0, 0, 0]
    assert git(repo, "ls-files").split() == ["README.md", "a", "b", "c"]


@pytest.mark.parametrize("command", ["cherry-pick side", "stash pop"])
def test_a_conflict_in_the_targets_checkout_holds_the_branch_still(repo, start, land, command):
    start("a", {"a": "1"})
    git(repo, "checkout", "-qb", "side")
    commit(repo, {"README.md": "# Side\n"})
    git(repo, "checkout", "-q", "main")
    write(repo, {"README.md": "# Stashed\n"})
    git(repo, "stash", "-q")
    before = commit(repo, {"README.md": "# Main\n"})
    subprocess.run(["git", *command.split()], cwd=repo, capture_output=True)
    assert land("a")["a"].result == "refused"
    assert (git(repo, "rev-parse", "main"), git(repo, "status", "--porcelain")) == (before, "UU README.md")
    git(repo, "add", "README.md")
    assert land("a")["a"].landed == (command == "stash pop")  # a pick is under way until it is committed


@pytest.mark.parametrize("state", ["prepared", "committed"])
def test_a_commit_made_just_as_the_branch_moves_does_not_undo_the_landing(repo, start, land, state):
    start("a", {"a": "1"})
    write(repo, {"README.md": "# Mine\n"})
    hook(repo, f'[ "$1" != {state} ] || git -c core.hooksPath=/dev/null commit -qam Mine; exit 0')
    assert land("a", test="true")["a"].landed
    assert git(repo, "ls-tree", "--name-only", "main").split() == ["README.md", "a"]
    assert git(repo, "status", "--porcelain") == ("M README.md" if state == "prepared" else "")
    assert (repo / "README.md").read_text() == "# Mine\n"


def test_the_commit_is_on_disk_before_the_store_says_landed(repo, start, land, monkeypatch):
    start("a", {"folder/a": "1"})
    synced, fsync, record = set(), os.fsync, move_branch._record

    def check_and_record(*args):
        oids = git(repo, "rev-parse", "main", "main:", "main:folder", "main:folder/a").split()
        files = ["refs/heads/main", *(f"objects/{oid[:2]}/{oid[2:]}" for oid in oids)]
        assert {(repo / ".git" / name).stat().st_ino for name in files} <= synced
        record(*args)

    monkeypatch.setattr(os, "fsync", lambda file: (synced.add(os.fstat(file).st_ino), fsync(file)))
    monkeypatch.setattr(move_branch, "_record", check_and_record)
    assert land("a", test="true")["a"].landed


@pytest.fixture
def pre_push(repo, configure, tmp_path):
    """Adds a remote. `pre_push(script)` installs the hook."""
    git(tmp_path, "clone", "-q", "--bare", repo, "origin.git")
    git(repo, "remote", "add", "origin", "../origin.git")
    configure('test = "true"\n[git]\npublic = ["**"]\n')

    def install(script):
        write(repo, {".git/hooks/pre-push": f"#!/bin/sh\n{script}\n"})
        (repo / ".git/hooks/pre-push").chmod(0o755)

    return install


@pytest.mark.parametrize(
    "check",
    ['read _ new _; ! git grep -q TODO $new -- "*.py"', "! grep -q TODO app.py", "! git grep -q TODO HEAD"],
)
def test_the_pre_push_hook_sees_what_it_would_under_plain_git(repo, start, land, pre_push, tmp_path, check):
    pre_push(f"{check} || {{ echo Finish it first; exit 1; }}")
    path, before = start("a", {"app.py": "# TODO\n"}), git(repo, "rev-parse", "main")
    assert "Finish it first" in land("a", push=True)["a"].reason
    assert [git(each, "rev-parse", "main") for each in (repo, tmp_path / "origin.git")] == [before, before]
    assert not (repo / "app.py").exists()
    write(path, {"app.py": "# Done\n"})
    pushed = land("a", push=True)["a"].commit
    assert [git(each, "rev-parse", "main") for each in (repo, tmp_path / "origin.git")] == [pushed, pushed]


@pytest.mark.one_store
def test_work_is_unlanded_while_its_pre_push_hook_runs(plane, start, land, pre_push):
    pre_push(f"{BIN}/interlock sync --agent b; exit 1")
    _, other = start("a", {"a": "1"}), start("b")
    assert land("a", push=True)["a"].result == "refused"
    assert "agent_synced" in [event.event_type for event in plane.audit().events]
    assert not (other / "a").exists()
