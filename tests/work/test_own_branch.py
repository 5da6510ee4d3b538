"""What has landed is committed on the agent's branch, whatever the agent is doing, and its files stay."""

import os
import shlex
from pathlib import Path

import pytest

from interlock_agents.events import Moment
from tests.edits.crew import Hand, lands
from tests.hooks.support import contents
from tests.meanwhile import meanwhile
from tests.support import git
from tests.work.routes import on_main, own_paths, status_of

TIDYING = [("clean", "-fdq"), ("restore", "."), ("stash", "-u"), ("reset", "--hard")]


@pytest.fixture
def ann(ann):
    ann.edit("cart.py", "RATE = 20", "RATE = 21")
    ann.write({"tests/feature.sh": "true\n"})
    return ann


def uncommitted(hand):
    return [line.split()[-1] for line in git(hand.root, "status", "--porcelain", "-uall").splitlines()]


def has_the_work(repo):
    return "RATE = 21" in on_main(repo, "cart.py") and on_main(repo, "tests/feature.sh")


def test_landing_commits_the_work_and_writes_no_file(plane, repo, ann):
    def files():
        return {path: (ann.root / path).stat().st_mtime_ns for path in contents(ann.root)}

    before = files()
    lands(plane, "ann")
    assert uncommitted(ann) == [] and files() == before
    assert git(repo, "branch", "--list", "--merged", "main", "interlock/ann")


@pytest.mark.parametrize("tidying", TIDYING, ids=lambda command: command[0])
def test_tidying_does_not_take_back_landed_work(plane, repo, ann, tidying):
    lands(plane, "ann")
    ann.shell({"tests/junk.tmp": ""}, *tidying)
    ann.edit("notes.txt", "note 3", "three")
    lands(plane, "ann")
    assert has_the_work(repo) and "three" in on_main(repo, "notes.txt")


@pytest.mark.parametrize("tidying", TIDYING, ids=lambda command: command[0])
def test_tidying_does_not_take_back_borrowed_work(plane, repo, ann, bob, tidying):
    bob.sync("ann")
    bob.shell({"tests/junk.tmp": ""}, *tidying)
    bob.edit("notes.txt", "note 3", "three")
    lands(plane, "ann", "bob")
    assert has_the_work(repo) and "three" in on_main(repo, "notes.txt")


def test_work_lands_while_its_index_is_locked_and_is_committed_afterwards(plane, repo, ann):
    lock = Path(git(ann.root, "rev-parse", "--absolute-git-dir"), "index.lock")
    lock.touch()
    lands(plane, "ann")
    assert has_the_work(repo) and lock.exists() and own_paths(plane, "ann") == []
    lock.unlink()
    ann.shell({}, "clean", "-fdq")
    assert uncommitted(ann) == [] and ann.text("tests/feature.sh")


def test_a_staged_version_that_is_in_no_file_is_kept(plane, repo, ann):
    ann.shell({"notes.txt": "staged\n"}, "add", "notes.txt", "cart.py")
    ann.write({"notes.txt": "on disk\n"})
    staged = git(ann.root, "rev-parse", ":notes.txt")
    lands(plane, "ann")
    assert has_the_work(repo) and on_main(repo, "notes.txt") == "on disk" and uncommitted(ann) == []
    assert staged in git(repo, "rev-list", "--objects", "refs/interlock/before-sync/ann")


@pytest.mark.parametrize("then", ["true", "git add -A", "git add -A && git commit -qm Meanwhile"])
def test_what_an_agent_does_during_the_tests_is_kept_and_lands_next_time(plane, repo, ann, then):
    edits = "echo 'LATE = 1' > late.py && sed -i.old 's/RATE = 21/RATE = 22/' cart.py && rm cart.py.old"
    home = shlex.quote(os.environ["HOME"])
    command = f"cd {shlex.quote(str(ann.root))} && export HOME={home} && {edits} && {then}"
    with meanwhile(command) as wait:
        assert plane.land(["ann"], test=wait).landed == ["ann"]
    assert has_the_work(repo) and not on_main(repo, "late.py")
    assert "RATE = 22" in ann.text("cart.py") and own_paths(plane, "ann") == ["cart.py", "late.py"]
    assert uncommitted(ann) == ([] if "commit" in then else ["cart.py", "late.py"])
    assert "ann" in Hand.start(plane, "bob").edit("cart.py", "RATE = 21", "RATE = 23").denial
    assert plane.clean(["ann"]).refused
    lands(plane, "ann")
    assert "RATE = 22" in on_main(repo, "cart.py") and on_main(repo, "late.py")


def test_finished_work_keeps_its_place_after_its_lease(plane, ann, bob, later):
    ann.event(Moment.STOP)
    later(3 * 24 * 3600)
    assert status_of(plane, "ann").state == "expired"
    assert "ann" in bob.edit("cart.py", "RATE = 20", "RATE = 22").denial
    lands(plane, "ann")


def test_work_that_is_idle_for_a_week_only_warns(ann, bob, later):
    ann.event(Moment.STOP)
    later(8 * 24 * 3600)
    reply = bob.edit("cart.py", "RATE = 20", "RATE = 22")
    assert not reply.denial and "ann" in reply.context


def test_a_large_file_that_keeps_changing_is_not_stored_each_time(plane, repo, ann):
    data = os.urandom(10_000_000)
    for number in range(4):
        ann.shell({"dev.db": data + b"row\n" * number})
    ann.shell({"dev.db": None})
    lands(plane, "ann")
    assert sum(file.stat().st_size for file in (repo / ".git").rglob("*") if file.is_file()) < 2 * len(data)
