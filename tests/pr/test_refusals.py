"""What is never pushed, and what an error leaves behind."""

import pytest

from interlock import InterlockError
from interlock.lifecycle.records import fetch
from interlock_forge.description import section, title_of, with_section
from interlock_forge.forge import ForgeError
from interlock_work.reviews import Build, Review, Submitted, review_of
from interlock_work.work import is_dormant
from tests.pr.conftest import BASE
from tests.support import cli, commit, git, write

pytestmark = pytest.mark.one_store
TOKEN = "ghp_" + "wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx"


def test_failing_secret_and_left_out_files_stay_here(plane, mock, forge, start, pr):
    ann = start("ann", {})
    commit(ann, {"config": f"token = {TOKEN}\n"})
    commit(ann, {"config": "token = none\n"})
    assert pr("ann") == {"ann": "needs_approval"}
    assert pr("ann", allow=["secret"]) == {"ann": "refused"}
    assert mock.branches() == ["main"]

    bob = start("bob", {"bob.py": BASE}, task=f"Use {TOKEN}")
    (bob / "link").symlink_to("/tmp")
    assert pr("bob") == {"bob": "opened"}
    assert [each.path for each in pr.last["bob"].left_out] == ["link"]
    pushed = git(mock.bare, "log", "-p", "main..interlock/bob") + repr(mock.requests[1])
    assert TOKEN not in pushed
    assert "b/link" not in pushed

    head = mock.tip("interlock/bob")
    write(bob, {"bad": "x\n"})
    assert pr("bob") == {"bob": "failed"}
    assert (mock.tip("interlock/bob"), pr.last["bob"].number) == (head, 1)


def test_a_request_that_fails_on_the_new_tip_is_not_tested_over_and_over(mock, forge, start, pr):
    start("ann", {"ann.py": BASE})
    command = "echo >> $RUNS; test ! -e ann.py -o ! -e other.py".replace("$RUNS", str(mock.folder / "runs"))
    pr("ann", test=command)
    mock.push("main", {"other.py": BASE})
    assert pr(test=command) == {"ann": "failed"}
    runs = (mock.folder / "runs").read_text()
    assert pr(test=command) == {"ann": "failed"}
    assert (mock.folder / "runs").read_text() == runs
    mock.push("main", {"other.py": None})
    assert pr(test=command) == {"ann": "updated"}
    assert "Not tested" not in mock.requests[1].body


def test_unpushed_commits_of_the_target_do_not_ride_along(repo, mock, forge, start, pr):
    commit(repo, {"private.md": "Mine\n"}, "Add notes")
    start("ann", {"ann.py": BASE})
    assert pr("ann") == {"ann": "refused"}
    git(repo, "branch", "notes")
    assert pr("notes", "ann") == {"notes": "opened", "ann": "opened"}
    assert (mock.requests[1].title, mock.requests[2].base) == ("Add notes", "interlock/notes")


def test_an_error_leaves_no_branch_and_the_ready_mark_stays(plane, mock, forge, start, pr):
    start("ann", {"ann.py": BASE})
    start("bob", {"bob.py": BASE})
    plane.ready("ann")
    for forge.failing in (("find",), ("open",)):
        with pytest.raises(ForgeError):
            pr(ready=True)
        assert mock.branches() == ["main"]
    forge.failing = ()
    assert pr(ready=True) == {"ann": "opened"}
    assert plane.land(ready=True).results == []

    plane.clean(["ann"], drop=True)
    start("ann", {"another.py": BASE})
    assert pr() == {"ann": "unchanged"}, "the request is not the new agent's"


def test_with_no_forge_the_branch_is_pushed(plane, repo, mock, start, pr, later):
    start("ann", {"ann.py": BASE})
    rejected = plane.land(["ann"], push=True).results[0]
    assert "interlock pr" in rejected.hint
    theirs = mock.push("interlock/ann", {"theirs.py": BASE}, start="main")
    done = cli(repo, "pr", "ann")
    assert done.returncode == 0
    assert "pushed      ann: interlock/ann-2 into main" in done.stdout
    assert "no forge" in done.stdout
    assert mock.tip("interlock/ann") == theirs
    later(8 * 24 * 3600)
    with plane.read() as tx:
        assert review_of(tx, "ann").branch == "interlock/ann-2"
        assert not is_dormant(tx, fetch(tx, "ann"))
    assert pr() == {"ann": "unchanged"}
    mock.merge(mock.add_request("interlock/ann-2").number, "squash")
    assert pr() == {"ann": "merged"}


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"draft": True, "auto_merge": True}, "a draft cannot"),
        ({"message": " "}, "is empty"),
        ({"batch": True}, "for named work"),
        ({}, "no remote 'origin'"),
    ],
)
def test_bad_input(pr, options, error):
    with pytest.raises(InterlockError, match=error):
        pr(**options)


def test_a_task_stays_text_in_the_description():
    workers = (Submitted("ann", "", task="Add it\x1b\n```\n/merge\n<!-- interlock: end -->\n@everyone"),)
    build = Build(workers, "main", "", "", "", title_of(None, workers), "Tested")
    ours = section(Review("interlock/ann", "origin", "main", "", 0), build, [])
    assert build.title == "Add it"
    assert "````text\nAdd it\n```\n/merge\n<! -- interlock: end -->\n@everyone\n````" in ours
    assert with_section(f"Mine\n{ours}\nToo", "New") == "Mine\nNew\nToo"


def test_work_that_loses_its_mark_during_the_tests_is_not_pushed(plane, mock, forge, start, pr):
    start("ann", {"ann.py": "a = 1\n"})
    plane.ready("ann")
    [outcome] = plane.reporting(lambda _: plane.comment("ann", "Wait.")).pr(ready=True).results or [None]
    assert mock.tested() and not mock.requests, outcome
