"""Commits that other people push to a request's branch."""

import itertools

import attrs
import pytest

from interlock_work.news import deliver
from tests.pr.conftest import BASE, function
from tests.support import git, write

pytestmark = pytest.mark.one_store
BRANCH = "interlock/ann"


def test_a_reviewers_commit_stays_and_reaches_the_agent(plane, mock, forge, start, pr):
    ann = start("ann", {"ann.py": "x = 1\n"})
    pr("ann")
    theirs = mock.push(BRANCH, {"ann.py": "x = 2\n"}, "Fix x")
    write(ann, {"more.py": BASE})
    assert pr("ann") == {"ann": "updated"}
    assert git(mock.bare, "rev-parse", f"{BRANCH}^") == theirs
    assert ((ann / "ann.py").read_text(), mock.tree(BRANCH)) == ("x = 2\n", mock.tested()[-1])
    assert "reviewer pushed" in deliver(plane, "ann")[0]

    mock.push("main", {"README.md": "Moved\n"})
    assert pr() == {"ann": "updated"}
    assert git(mock.bare, "log", "--format=%s", f"main..{BRANCH}") == "Add ann\nFix x\nAdd ann"
    mock.push(BRANCH, {"ann.py": "x = 3\n"}, "Fix x again")  # and merged before `pr` sees it
    mock.merge(1, "squash")
    assert pr("ann") == {"ann": "merged"}
    assert plane.at(ann).sync().synced
    assert (ann / "ann.py").read_text() == "x = 3\n"


def test_a_conflict_with_a_reviewer_overwrites_neither(mock, forge, start, pr):
    ann = start("ann", {"ann.py": "x = 1\n"})
    pr("ann")
    theirs = mock.push(BRANCH, {"ann.py": "x = 2\n"})
    write(ann, {"ann.py": "x = 3\n"})
    assert pr("ann") == {"ann": "refused"}
    assert (mock.tip(BRANCH), (ann / "ann.py").read_text()) == (theirs, "x = 3\n")
    git(ann, "commit", "-qam", "Use 3")
    git(ann, "merge", "-X", "ours", pr.last["ann"].hint.split("git merge ")[1][:12])
    assert pr("ann") == {"ann": "updated"}
    assert (git(mock.bare, "rev-parse", f"{BRANCH}^"), mock.read("ann.py", BRANCH)) == (theirs, "x = 3")


def test_a_push_during_the_tests_is_taken_in(plane, mock, forge, start, pr, tmp_path):
    ann = start("ann", {"ann.py": "x = 1\n"})
    pr("ann")
    ours, theirs = mock.tip(BRANCH), mock.push(BRANCH, {"theirs.py": BASE})
    git(mock.bare, "update-ref", f"refs/heads/{BRANCH}", ours)
    write(ann, {"ann.py": "x = 2\n"})
    push = f"env -u GIT_DIR git -C {mock.bare} update-ref refs/heads/{BRANCH} {theirs} {ours}; true"
    plane.settings = attrs.evolve(plane.settings, test=push)
    assert pr("ann") == {"ann": "updated"}
    assert git(mock.bare, "rev-parse", f"{BRANCH}^") == theirs


def test_a_change_to_lines_of_the_request_below(plane, mock, forge, start, pr):
    start("ann", {"lib.py": BASE + function("ann")})
    bob = start("bob", {"lib.py": BASE + function("bob")})
    pr("ann", "bob")
    text = mock.read("lib.py", "interlock/bob").replace("'ann'", "'reviewed'") + "\n"
    theirs = mock.push("interlock/bob", {"lib.py": text})
    assert pr() == {"ann": "unchanged", "bob": "unchanged"}
    assert (mock.tip("interlock/bob"), mock.tree(theirs)) == (theirs, mock.tested()[-1])
    assert (bob / "lib.py").read_text() == text
    mock.merge(1, "squash")
    assert pr()["bob"] == "updated"
    mock.merge(2, "squash")
    assert mock.read("lib.py") + "\n" == text


@pytest.mark.parametrize("when", ["during the tests", "just before the push"])
def test_work_that_comes_after_the_merge_is_not_taken_for_landed(mock, forge, start, pr, monkeypatch, when):
    ann = start("ann", {"ann.py": "x = 1\n"})
    pr("ann")
    write(ann, {"ann.py": "x = 2\n"})
    find, calls = forge.find, itertools.count(1)

    def find_then_merge(branch):
        request = find(branch)
        if next(calls) == (1 if when == "during the tests" else 2):
            mock.merge(1, "squash")
        return request

    monkeypatch.setattr(forge, "find", find_then_merge)
    monkeypatch.setattr(forge, "update", lambda request, _: request)
    assert pr("ann") == {"ann": "opened" if when == "during the tests" else "updated"}
    pr("ann")
    assert (mock.read("ann.py"), mock.read("ann.py", mock.requests[2].head)) == ("x = 1", "x = 2")
