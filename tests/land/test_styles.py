"""The commits that a landing writes: their shape, messages and signatures, and life afterwards."""

import subprocess
from pathlib import Path

import pytest

from interlock import InterlockError
from interlock_git.trees import SigningFailed
from interlock_land import move_branch
from interlock_work.agents import AGENTS
from interlock_work.drafts import task_message
from interlock_work.refresh import visit
from tests.support import cli, commit, git, write
from tests.work.routes import own_paths

pytestmark = pytest.mark.one_store

LINES = "".join(f"line {number}\n" for number in range(12))


def subjects(repo, *revisions):
    return git(repo, "log", "--topo-order", "--reverse", "--format=%s", *revisions).split("\n")


def trailers(repo, revision="main"):
    return git(repo, "log", "-1", "--format=%(trailers:only)", revision).split("\n")


def edit(worktree, old, new):
    write(worktree, {"notes.txt": (worktree / "notes.txt").read_text().replace(old, new)})


def states(plane):
    return {each.name: each.activity for each in plane.status().agents}


@pytest.fixture
def key(repo, tmp_path):
    """Turns signing on, with a key that git trusts."""
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    write(tmp_path, {"signers": f"test@example.invalid {(tmp_path / 'key.pub').read_text()}"})
    git(repo, "config", "gpg.format", "ssh")
    git(repo, "config", "gpg.ssh.allowedSignersFile", tmp_path / "signers")
    git(repo, "config", "user.signingKey", tmp_path / "key")
    git(repo, "config", "commit.gpgsign", "true")
    return tmp_path / "key"


def signatures(repo, *revisions):
    return set(git(repo, "log", "--format=%G?", *revisions).split())


SHAPES = {
    "merge": {
        "Add a",
        "Add notes",
        'Merge "Add notes" into main',
        "Add b.txt",
        'Merge "Add b.txt" into main',
    },
    "rebase": ["Add a", "Add notes", "Add b.txt"],
    "squash": ["Add notes", "Add b.txt"],
}


@pytest.mark.parametrize("style", SHAPES)
def test_a_style_lands_the_tested_tree_and_everyone_carries_on(
    plane, repo, start, land, key, tmp_path, style
):
    first = commit(repo, {"notes.txt": LINES})
    ann, bob, cid = start("ann", task="Add notes"), start("bob", {"b.txt": "b\n"}), start("cid")
    write(ann, {"a.txt": "a\n"})
    git(ann, "add", "-A")
    git(ann, "commit", "-qm", "Add a", "--author", "Agent <agent@example.invalid>")
    edit(ann, "line 1\n", "lent\n")
    plane.at(cid).sync(with_=["ann"])
    edit(ann, "lent\n", "changed since\n")
    tip = commit(repo, {"main.txt": "moved\n"})

    def land_and_check(*names):
        results = land(*names, history=style, test=f"git rev-parse 'HEAD^{{tree}}' > {tmp_path}/tested")
        assert [each.history for each in results.values()] == [style] * len(names)
        assert (tmp_path / "tested").read_text().strip() == git(repo, "rev-parse", "main^{tree}")
        checked = plane.verify_evidence(Path(results[names[0]].evidence_path), unsigned=True, repo_path=repo)
        assert (checked.problems, checked.rebuilt) == ((), True)
        return results

    results = land_and_check("ann", "bob")
    assert type(SHAPES[style])(subjects(repo, f"{tip}..main")) == SHAPES[style]
    run = Path(results["bob"].evidence_path).parents[1].name
    assert trailers(repo) == ["Interlock-Agent: bob", f"Interlock-Evidence: {run}"]
    credit = "Co-authored-by: Agent <agent@example.invalid>" if style == "squash" else "Agent: Add a"
    assert credit in git(repo, "log", "--format=%an: %B")
    events = [each.payload_json for each in plane.audit().events if each.event_type == "work_landed"]
    steps = [git(repo, "diff", "--name-only", each["before"], each["after"]).split() for each in events]
    assert (events[0]["before"], steps) == (tip, [["a.txt", "notes.txt"], ["b.txt"]])
    assert [git(each, "status", "--porcelain") for each in (ann, bob)] == ["", ""]

    # Ann changes her own line again, and cid has an older version of that line.
    edit(ann, "changed since\n", "changed twice\n")
    edit(cid, "line 10\n", "by cid\n")
    land_and_check("cid", "ann")
    assert (repo / "notes.txt").read_text() == LINES.replace("line 1\n", "changed twice\n").replace(
        "line 10", "by cid"
    )
    plane.at(ann).sync()
    edit(ann, "by cid\n", "by ann\n")
    last = land_and_check("ann")["ann"]
    assert subjects(repo, "main").count("Add a") == (style != "squash")
    assert bool(git(repo, "rev-list", "--merges", "main")) == (style == "merge")

    git(repo, "restore", "--source", last.before, "--staged", "--worktree", ".")
    git(repo, "commit", "-qm", "Take that out")
    assert states(plane) == {"ann": "reverted", "bob": "landed", "cid": "landed"}
    land_and_check("ann")
    assert ("by ann" in (repo / "notes.txt").read_text(), states(plane)["ann"]) == (True, "landed")
    assert signatures(repo, "--branches", f"^{first}") == {"G"}


def test_a_rebase_keeps_each_commit_though_a_merge_resolved_their_conflict(plane, repo, start, land):
    commit(repo, {"notes.txt": LINES})
    ann = start("ann")
    commit(ann, {"notes.txt": LINES.replace("line 1\n", "ann\n")}, "Change the line")
    commit(ann, {"a.txt": "a\n"}, "Add a\n\nWith a body.")
    tip = commit(repo, {"notes.txt": LINES.replace("line 1\n", "main\n")})
    git(ann, "merge", "-q", "-s", "ours", "main")
    git(repo, "config", "merge.ff", "only")
    result = land("ann", message="Unused")["ann"]
    assert (result.history, "-m was not used" in result.note) == ("rebase", True)
    assert git(repo, "log", "--format=%B", f"{tip}..main") == "Add a\n\nWith a body.\n\nChange the line"
    assert git(repo, "rev-parse", "main^{tree}") == git(ann, "rev-parse", "HEAD^{tree}")
    bob = start("bob")
    head = commit(bob, {"b.txt": "b\n"})
    write(bob, {"b.txt": "lent\n"})
    plane.at(ann).sync(with_=["bob"])
    assert git(repo, "rev-parse", f"{land('bob')['bob'].commit}~") == head  # it needs no copy
    assert [each.kind for each in plane.log("bob").entries] == ["started", "landed"]


@pytest.mark.parametrize("style", ["rebase", "squash"])
def test_a_plain_branch_lands_once_and_carries_on(repo, land, style):
    git(repo, "worktree", "add", "-q", side := repo.with_name("side"))
    commit(side, {"a.txt": "one\n"}, "One")
    commit(side, {"a.txt": "two\n"}, "Two")
    tip = commit(repo, {"main.txt": "moved\n"})
    landed = land("side", history=style)["side"].commit
    assert land("side", history=style)["side"].reason == f"already landed in {landed[:7]}"
    commit(side, {"a.txt": "three\n"}, "Three")
    assert land("side", history=style)["side"].landed
    assert subjects(repo, f"{tip}..main") == [
        *(["One", "Two"] if style == "rebase" else ["Add a.txt"]),
        "Three",
    ]


CONVENTION = """#!/bin/sh
head -1 "$1" | grep -qE '^(feat|fix): ' || { echo 'Start with feat: or fix:'; exit 1; }
git interpret-trailers --in-place --trailer 'Reviewed: no' "$1"
"""


def test_the_commit_msg_hook_edits_a_message_or_keeps_that_work_out(plane, repo, start, land):
    write(repo, {".git/hooks/commit-msg": CONVENTION})
    (repo / ".git/hooks/commit-msg").chmod(0o755)
    tip = git(repo, "rev-parse", "main")
    start("ann", {"a.txt": "a\n"}, task="feat: add a")
    bob, cid = start("bob", {"b.txt": "b\n"}, task="Add b"), start("cid", task="Add c")
    commit(cid, {"c.txt": "c\n"}, "fix: add c")
    results = land("ann", "bob", "cid")
    assert (results["bob"].result, results["bob"].details) == ("refused", "Start with feat: or fix:")
    assert not (repo / "b.txt").exists() and git(bob, "status", "--porcelain") == "?? b.txt"
    assert sorted(subjects(repo, f"{tip}..main")) == ["feat: add a", "fix: add c", "fix: add c"]
    assert trailers(repo, results["ann"].after)[::2] == ["Interlock-Agent: ann", "Reviewed: no"]

    plane.at(cid).sync(with_=["bob"])  # this commits bob's work with his task as its message
    done = cli(repo, "land", "bob", "--no-test", "-m", "feat: add b\n\nFixes: #1", "--json").json()
    assert "the commit-msg hook refuses" in done["results"][0]["note"]
    assert (subjects(repo, "-1"), trailers(repo)[0]) == (["feat: add b"], "Fixes: #1")
    assert "Add b" not in subjects(repo)
    write(cid, {"c.txt": "more\n"})
    plane.at(bob).sync(with_=["cid"])
    commit(cid, {}, "fix: more")  # as the hint says, though that work is lent already
    assert land("cid")["cid"].landed and "Add c" not in subjects(repo)
    for bad in ({"message": " \x1b"}, {"history": "fold"}):
        with pytest.raises(InterlockError, match=r"empty|squash"):
            land("ann", **bad)


def test_a_failed_signing_changes_nothing_and_no_unsigned_commit_lands(plane, repo, start, land, key):
    ann, bob = start("ann", {"a.txt": "a\n"}), start("bob")
    git(bob, "commit", "-qm", "Unsigned", "--allow-empty", "--no-gpg-sign")
    write(bob, {"b.txt": "b\n"})
    key.rename(away := key.with_name("away"))
    branches = git(repo, "branch", "-v")
    assert plane.test(["ann", "bob"], test="true").would_land == ["ann", "bob"]  # scratch needs no key
    for action in (lambda: land("ann"), lambda: plane.at(bob).sync(with_=["ann"])):
        with pytest.raises(SigningFailed, match=r"could not sign.*key"):
            action()
    assert git(repo, "branch", "-v") == branches
    assert [git(each, "status", "--porcelain") for each in (ann, bob)] == ["?? a.txt", "?? b.txt"]
    away.rename(key)
    plane.at(bob).sync(with_=["ann"])
    plane.at(bob).sync(without=["ann"])
    tip = git(repo, "rev-parse", "main")
    assert "is not signed" in land("ann", "bob")["bob"].note
    assert subjects(repo, f"{tip}..main") == ["Add a.txt", "Unsigned", "Add b.txt"]
    assert signatures(repo, f"{tip}..main") == {"G"}


def test_a_merge_that_a_hook_cannot_sign_waits_for_a_command(plane, repo, start, land, key, monkeypatch):
    first, ann = git(repo, "rev-parse", "main"), start("ann", {"a.txt": "a\n"})
    with monkeypatch.context() as killed:
        killed.setattr(move_branch, "_commit_on_branch", lambda *_: None)
        land("ann")
    own = commit(ann, {"b.txt": "b\n"})
    with plane.read() as tx:
        agent = AGENTS.get(tx, "ann")
    visit(plane, agent)
    assert (git(ann, "rev-parse", "HEAD"), own_paths(plane, "ann")) == (own, ["b.txt"])
    write(ann, {"c.txt": "c\n"})
    assert land("ann")["ann"].history == "merge" and git(ann, "status", "--porcelain") == ""
    assert signatures(repo, "--branches", f"^{first}") == {"G"}


def test_a_squash_that_was_pushed_and_cut_short_is_finished(
    repo, start, land, configure, tmp_path, monkeypatch
):
    git(tmp_path, "clone", "-q", "--bare", repo, "origin.git")
    git(repo, "remote", "add", "origin", tmp_path / "origin.git")
    configure('[land]\nhistory = "squash"\n')
    ann = start("ann", task="Add a")
    commit(ann, {"a.txt": "one\n"}, "First try")
    write(ann, {"a.txt": "two\n"})
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(move_branch, "_record", lambda *_: 1 / 0)
        land("ann", push=True)
    assert land("ann", push=True)["ann"].landed and git(ann, "status", "--porcelain") == ""
    write(ann, {"a.txt": "three\n"})
    assert land("ann", push=True, message="Again")["ann"].landed
    assert subjects(tmp_path / "origin.git") == ["Start", "Add a", "Again"]
    assert "* First try" in git(repo, "log", "-1", "--format=%b", "main~")


def test_a_long_task_gets_a_short_subject():
    task = "Add " + "more and " * 20 + "more.\nThen stop."
    subject, body = task_message(task).split("\n\n")
    assert (len(subject) <= 72, subject[-7:], body) == (True, " and...", task)
