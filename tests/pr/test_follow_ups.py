"""Work that an agent does while its request is open, or after that is merged."""

import pytest

from interlock_agents.status.view import render
from tests.pr.conftest import BASE, function
from tests.support import git, write

pytestmark = pytest.mark.one_store


def activity(plane):
    return plane.status().agents[0].activity


def test_a_ready_mark_outlasts_a_rebuild_a_reviewers_commit_and_the_merge(
    plane, repo, mock, forge, start, pr
):
    ann = start("ann", {"ann.py": "x = 1\n"})
    pr("ann")
    write(ann, {"ann.py": "x = 2\n"})
    assert plane.ready("ann").by_request
    mock.push("interlock/ann", {"review.py": BASE})
    assert pr(ready=True) == {"ann": "updated"} and mock.read("ann.py", "interlock/ann") == "x = 2"

    write(ann, {"ann.py": "x = 3\n"})
    plane.ready("ann")
    start("cid", {"review.py": BASE + function("cid")})
    mock.push("main", {"later.md": "later\n"})
    assert pr("cid")["cid"] == "opened" and mock.read("ann.py", "interlock/ann") == "x = 2"
    assert activity(plane) == "ready"

    mock.merge(1, "squash")
    git(repo, "pull", "-q", "--ff-only")
    assert activity(plane) == "ready" and b"or `watch --pr` is there" in render(plane.status())
    assert pr(ready=True)["ann"] == "opened" and activity(plane) == "in_review"
    assert mock.read("ann.py", pr.last["ann"].branch) == "x = 3"


@pytest.mark.parametrize("is_marked", [False, True])
def test_an_open_request_does_not_bring_back_what_was_reverted(plane, mock, forge, start, pr, is_marked):
    ann = start("ann", {"bug.py": BASE})
    pr("ann")
    mock.merge(1, "squash", delete_branch=True)
    pr()
    write(ann, {"more.py": "x = 1\n"})
    pr("ann")
    head = mock.tip("interlock/ann")
    write(ann, {"more.py": "x = 2\n"})
    plane.ready("ann")
    mock.push("main", {"bug.py": None}, "Revert the bug")
    assert pr(ready=is_marked) == {"ann": "refused"} and mock.tip("interlock/ann") == head
    assert "bring back" in pr.last["ann"].reason and "bring back" in mock.requests[2].body

    if is_marked:
        plane.ready("ann")
    assert (pr(ready=True) if is_marked else pr("ann")) == {"ann": "updated"}
    mock.push("main", {"later.md": "later\n"})
    assert pr() == {"ann": "updated"} and mock.read("bug.py", "interlock/ann")


def test_auto_merge_is_asked_for_again_until_a_check_has_begun(mock, forge, start, pr):
    start("ann", {"ann.py": BASE})
    mock.checks_begun = False
    pr("ann", auto_merge=True)
    assert (pr.last["ann"].note, pr.report.refused) == ("No check has begun.", [])
    mock.checks_begun = True
    assert pr() == {"ann": "unchanged"} and mock.requests[1].auto_merge
