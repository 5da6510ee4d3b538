"""A worktree that has something other than its agent's branch checked out."""

import time

import pytest

from interlock_git.snapshots import CannotSnapshot
from tests.edits.crew import Hand
from tests.support import commit, git, write


@pytest.fixture
def ann(repo, start):
    """Her worktree, with one commit of her own. Somebody else has made the branch `experiment`."""
    git(repo, "branch", "release")
    git(repo, "switch", "-qc", "experiment")
    commit(repo, {"experiment": "1"})
    git(repo, "switch", "-q", "main")
    commit(path := start("ann"), {"feature": "1\n"})
    return path


def run(path, steps):
    for number, step in enumerate(steps.split("; ")):
        if step in ("commit", "edit"):
            (commit if step == "commit" else write)(path, {f"more{number}": "1"})
        else:
            git(path, *step.split())


@pytest.mark.parametrize(
    "steps",
    [
        "switch experiment; commit",
        "switch --detach experiment; switch -c mine; edit",
        "checkout HEAD~",
        "switch release",
        "switch -c fix; commit; switch experiment",
    ],
)
def test_it_does_not_land_until_the_agent_is_back(repo, ann, land, steps):
    run(ann, steps)
    refused = land("ann", test="true")["ann"]
    assert (refused.result, git(repo, "ls-files")) == ("refused", "README.md")
    run(ann, refused.hint.split("`")[1].removeprefix("git "))
    assert land("ann", test="true")["ann"].landed
    assert ((repo / "feature").exists(), (repo / "experiment").exists()) == (True, False)


@pytest.mark.parametrize(
    ("steps", "files"),
    [
        ("switch -c fix; commit --amend -m Better; edit", "feature more2"),
        ("switch -c fix main; edit", "more1"),
        ("switch --detach; commit", "feature more1"),
        ("switch -c fix; merge experiment; switch release; switch fix", "experiment feature"),
    ],
)
def test_an_agent_that_carries_on_elsewhere_lands(repo, ann, land, steps, files):
    run(ann, steps)
    assert land("ann", test="true")["ann"].landed
    assert git(repo, "ls-files").split() == ["README.md", *files.split()]


def test_its_own_work_keeps_its_place_meanwhile(plane, repo, ann, land):
    bob = Hand.start(plane, "bob")
    Hand(plane, ann).shell({}, "switch", "-q", "experiment")
    assert "unlanded work of ann" in bob.write({"feature": "2\n"}).denial
    assert bob.propose({"experiment": "2"}).denial is None
    assert [each.path for each in plane.diff("experiment").files] == ["experiment"]


def test_with_no_reflog_it_must_build_on_its_branch(repo, ann, land):
    git(repo, "config", "core.logAllRefUpdates", "false")
    (repo / ".git/worktrees/ann/logs/HEAD").unlink()
    git(ann, "switch", "-q", "experiment")
    assert "has experiment checked out" in land("ann", test="true")["ann"].reason


def test_an_agent_on_no_branch_begins_where_it_was_enrolled(plane, repo, ann, tmp_path, monkeypatch):
    git(repo, "worktree", "add", "-q", "--detach", "../eve")
    eve = Hand(plane, tmp_path / "eve")
    git(eve.root, "switch", "-q", "--detach", "experiment")
    eve.write({"own": "1"})
    assert [each.path for each in plane.diff("eve").files] == ["experiment", "own"]
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) + 5} +0000")
    git(eve.root, "switch", "-q", "--detach", "interlock/ann")
    with pytest.raises(CannotSnapshot, match="checked out"):
        plane.diff("eve")
