"""A landing that is killed, or whose disk fills, at each step."""

import errno
import os
import shutil
import subprocess
import tempfile
from functools import partial

import pytest

from interlock import InterlockError
from interlock_git.branches import HalfDone
from interlock_git.scratch import drop_scratch
from interlock_land import evidence, move_branch
from tests.support import BIN, git, write

pytestmark = pytest.mark.one_store


@pytest.fixture
def origin(repo, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, "origin.git")
    git(repo, "remote", "add", "origin", tmp_path / "origin.git")
    return tmp_path / "origin.git"


@pytest.fixture
def no_secrets(configure):
    """Spares the tests the secret scanner's start."""
    configure('[git]\npublic = ["**"]\n')


def stand_in(tmp_path, cases):
    """An environment whose git first runs the matching one of these shell `case` branches."""
    write(tmp_path, {"bin/git": f'#!/bin/sh\ncase "$*" in {cases} esac\nexec {shutil.which("git")} "$@"\n'})
    (tmp_path / "bin/git").chmod(0o755)
    return os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}


def kill_landing(repo, tmp_path, call, then="", *flags):
    env = stand_in(tmp_path, f"{call}) kill -9 $(cat {tmp_path}/pid); {then};;")
    command = f"echo $$ > {tmp_path}/pid; exec {BIN}/interlock land a --test true {' '.join(flags)}"
    assert subprocess.run(["sh", "-c", command], cwd=repo, env=env, capture_output=True).returncode == -9


def assert_recovers(plane, repo, path, land, origin=None, landed=0):
    """The work lands once, and the agent carries on from it."""
    for number, text in [(1, "# One\n"), (2, "# Two\n")][landed:]:
        write(path, {"README.md": text})
        assert land("a", test="true", push=bool(origin))["a"].landed
        assert ((repo / "README.md").read_text(), git(repo, "status", "--porcelain", "-uno")) == (text, "")
        assert git(origin or repo, "rev-parse", "main") == git(repo, "rev-parse", "HEAD")
        assert [event.event_type for event in plane.audit().events].count("work_landed") == number
    assert len(git(repo, "worktree", "list").splitlines()) == 2
    assert drop_scratch(plane.repository) == 1


WITH_THE_SHELL = "kill -9 $PPID; exit 1"  # the one that moves the branch


@pytest.mark.parametrize(
    ("call", "then"),
    [
        ("*write-tree*", ""),
        ("*read-tree?--reset*", ""),
        ("update-ref?-m*", ""),
        ("update-ref?-m*", WITH_THE_SHELL),
        ("read-tree?-m*", WITH_THE_SHELL),
    ],
)
def test_a_killed_landing_loses_nothing_and_the_next_recovers(plane, repo, start, land, tmp_path, call, then):
    path = start("a", {"README.md": "# One\n"})
    kill_landing(repo, tmp_path, call, then)
    assert_recovers(plane, repo, path, land)


@pytest.mark.parametrize(
    ("call", "then"),
    [
        ("*?push?*", "exit 1"),
        ("*?push?*", "sleep 0.5"),
        ("read-tree?-m*", WITH_THE_SHELL),
    ],
    ids=["before the push", "during a slow push", "while catching up"],
)
def test_a_killed_push_is_settled_by_the_next(
    plane, repo, start, land, tmp_path, origin, no_secrets, call, then
):
    path = start("a", {"README.md": "# One\n"})
    kill_landing(repo, tmp_path, call, then, "--push")
    if then != "exit 1":  # it arrives, so there is nothing left to test
        assert land("a", test="false", push=True)["a"].landed
    assert_recovers(plane, repo, path, land, origin, landed=int(then != "exit 1"))


@pytest.mark.parametrize("push", [False, True])
def test_a_landing_that_ends_just_after_it_is_recorded_is_not_recorded_again(
    plane, repo, start, land, origin, no_secrets, push
):
    path, record = start("a", {"README.md": "# One\n"}), move_branch._record

    def record_and_end(*args):
        record(*args)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(move_branch, "_record", record_and_end)
        land("a", push=push)
    assert_recovers(plane, repo, path, land, origin if push else None)


def test_a_push_that_got_through_is_never_called_refused(
    plane, repo, start, land, tmp_path, origin, no_secrets
):
    path = start("a", {"README.md": "# One\n"})
    offline = stand_in(
        tmp_path, f"*?push?*) touch {tmp_path}/sent;; *?fetch?*) test ! -e {tmp_path}/sent || exit 128;;"
    )
    with pytest.MonkeyPatch.context() as patch, pytest.raises(HalfDone, match="origin/main is now at"):
        patch.setenv("PATH", offline["PATH"])
        land("a", push=True)
    assert_recovers(plane, repo, path, land, origin)


# A disk that fills while the checkout is being written.
FILLING = """
  read-tree?-m*) rm README.md; printf who > new; echo "No space left on device" >&2; exit 128;;
  *checkout-index*) echo "No space left on device" >&2; exit 128;;
"""


@pytest.mark.parametrize("edited", [False, True])
def test_a_checkout_that_broke_off_is_reported_and_then_finished(repo, start, land, tmp_path, edited):
    start("a", {"README.md": "# One\n", "new": "whole\n", "unreached": "1"})
    with pytest.MonkeyPatch.context() as patch, pytest.raises(HalfDone, match=r"main is now at .* No space"):
        patch.setenv("PATH", stand_in(tmp_path, FILLING)["PATH"])
        patch.setattr(tempfile, "TemporaryFile", partial(open, os.devnull, "rb"))  # no room for a log either
        land("a")
    if edited:
        write(repo, {"new": "mine\n"})
        with pytest.raises(HalfDone, match="would be overwritten"):
            land("a")
        assert (repo / "new").read_text() == "mine\n"
        (repo / "new").unlink()
    assert land("a")["a"].landed
    assert ((repo / "new").read_text(), git(repo, "status", "--porcelain")) == ("whole\n", "")


@pytest.mark.parametrize("step", ["write-tree", "commit-tree", "read-tree?--reset", "evidence", "journal"])
def test_a_disk_that_fills_before_the_move_leaves_the_target_alone(plane, repo, start, land, tmp_path, step):
    path, before = start("a", {"README.md": "# One\n"}), git(repo, "rev-parse", "main")

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        if writer := {
            "evidence": (evidence, "write_evidence"),
            "journal": (move_branch, "write_durably"),
        }.get(step):
            patch.setattr(*writer, full)
        patch.setenv("PATH", stand_in(tmp_path, f"*{step}*) echo No space left >&2; exit 128;;")["PATH"])
        try:
            said = land("a", test="true")["a"].reason
        except (InterlockError, OSError) as error:
            said = str(error)
    assert "No space left" in said and git(repo, "rev-parse", "main") == before
    assert_recovers(plane, repo, path, land)
