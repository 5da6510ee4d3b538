"""Agents that were in flight under version 0.2.0 carry on, with nothing lost.

That version left landed and borrowed work uncommitted. It wrote the fixture: a repository, a worktree for
each agent, and the store's rows. make.py, beside the fixture, shows what each agent had done.
"""

import json
import tarfile
import time
from pathlib import Path

import pytest

from interlock import Plane
from interlock_agents.events import Moment
from tests.edits.crew import Hand, lands
from tests.support import git, write
from tests.work.routes import on_main, own_paths, status_of

FIXTURE = Path(__file__).parents[1] / "fixtures" / "in-flight-0.2.0" / "files.tar.xz"
TIDIED = ["restored", "cleaned", "stashed"]


def values(first=0, last=0):
    return f"FIRST = {first}\nA = 0\nB = 0\nC = 0\nLAST = {last}"


@pytest.fixture
def repo(tmp_path):
    with tarfile.open(FIXTURE) as archive:
        files = {each.name: archive.extractfile(each).read() for each in archive}
    write(tmp_path, {name: content.replace(b"@TOP@", bytes(tmp_path)) for name, content in files.items()})
    rows = json.loads((tmp_path / "store.json").read_text())["rows"]
    with Plane.open(repo=tmp_path / "repo") as plane, plane.write() as tx:
        tx.write({key.encode(): value.encode() for key, value in rows.items()})
    return tmp_path / "repo"


@pytest.fixture
def project(repo):
    return repo


@pytest.fixture(autouse=True)
def _a_minute_after_it_was_saved(later, tmp_path):
    later(json.loads((tmp_path / "store.json").read_text())["saved_at"] + 60 - time.time())


@pytest.fixture
def hand(plane, tmp_path):
    return lambda name: Hand(plane, tmp_path / "repo.worktrees" / name)


def uncommitted(hand):
    return [line.split()[-1] for line in git(hand.root, "status", "--porcelain").splitlines()]


@pytest.mark.parametrize("hours", [0, 24])
def test_admitted_edits_still_deny_a_conflict(plane, repo, hand, later, hours):
    later(hours * 3600)
    assert "editor" in hand("caller").edit("editor.py", "FIRST = 0", "FIRST = 3").denial
    assert not hand("caller").edit("editor.py", "LAST = 0", "LAST = 3").denial
    lands(plane, "caller", "editor")
    assert on_main(repo, "editor.py") == values(1, 3)


def test_landed_work_is_committed_before_the_next_command_can_tidy_it(plane, hand):
    landed = hand("landed")
    assert status_of(plane, "landed").activity == "landed"
    landed.shell({}, "clean", "-fdq")
    assert uncommitted(landed) == [] and landed.text("landed_new.py")


@pytest.mark.parametrize("hook_first", [False, True])
@pytest.mark.parametrize(("name", "first", "last"), [("again", 2, 1), ("undone", 0, 1), ("all_undone", 0, 0)])
def test_an_edit_of_landed_lines_lands(plane, repo, hand, name, first, last, hook_first):
    if hook_first:
        hand(name).shell()
        assert uncommitted(hand(name)) == [f"{name}.py"]
    assert own_paths(plane, name) == [f"{name}.py"]
    lands(plane, name)
    assert on_main(repo, f"{name}.py") == values(first, last) and on_main(repo, f"{name}_new.py")


@pytest.mark.parametrize("synced", [False, True])
@pytest.mark.parametrize("name", TIDIED)
def test_landed_work_that_was_tidied_away_stays_on_the_target(plane, repo, hand, name, synced):
    if synced:
        assert hand(name).sync().synced
        assert hand(name).text(f"{name}.py").strip() == values(1, 1) and hand(name).text(f"{name}_new.py")
    assert not hand(name).write({"more.py": "MORE = 1\n"}).denial
    lands(plane, name)
    assert on_main(repo, f"{name}.py") == values(1, 1) and on_main(repo, f"{name}_new.py")
    assert on_main(repo, "more.py")


def test_borrowed_work_is_committed_and_the_edit_of_it_is_not(plane, repo, hand):
    borrower = hand("borrower")
    borrower.shell({}, "clean", "-fdq")
    assert uncommitted(borrower) == own_paths(plane, "borrower") == ["lender.py"]
    assert plane.land(["borrower"]).not_landed == ["borrower"]
    lands(plane, "lender", "borrower")
    assert on_main(repo, "lender.py") == values(2, 1) and on_main(repo, "lender_new.py")


def test_borrowed_work_can_be_backed_out(plane, repo, hand):
    borrower = hand("borrower")
    borrower.edit("lender.py", "FIRST = 2", "FIRST = 1")
    borrower.write({"more.py": "MORE = 1\n"})
    assert borrower.sync(without=["lender"]).dropped == ("lender",)
    lands(plane, "borrower")
    assert on_main(repo, "more.py") and on_main(repo, "lender.py") == values()
    lands(plane, "lender")
    assert on_main(repo, "lender.py") == values(1, 1) and on_main(repo, "lender_new.py")


def test_a_ring_lands_together(plane, repo):
    assert ("ring1", "ring2") in plane.status().order
    assert plane.land(["ring1"]).not_landed == ["ring1"]
    lands(plane, "ring1", "ring2")
    assert (on_main(repo, "ring1.py"), on_main(repo, "ring2.py")) == (values(1), values(1, 2))


@pytest.mark.parametrize(("name", "rival"), [("unadmitted", "editor"), ("renamer", "caller")])
def test_whoever_caused_a_conflict_still_has_to_fix_it(plane, name, rival):
    assert f"sync --with {rival}" in status_of(plane, name).obstacle and status_of(plane, rival).can_land
    assert plane.land([name, rival]).landed == [rival]


def test_a_failed_landing_is_remembered_and_told(plane, hand):
    assert status_of(plane, "failed").last_test == "failed" and "failed" not in plane.status().next
    assert "did not land" in hand("failed").news()
    hand("failed").write({"broken.txt": None, "fixed.txt": "x\n"})
    lands(plane, "failed")


def test_a_sync_that_was_killed_before_it_wrote_is_finished(plane, repo, hand):
    syncing = hand("syncing")
    syncing.event(Moment.PROMPT)
    assert syncing.text("landed_new.py") and uncommitted(syncing) == ["syncing.py"]
    lands(plane, "syncing")
    assert on_main(repo, "syncing.py") == values(1) and on_main(repo, "landed_new.py")


def test_a_sync_that_was_killed_after_it_wrote_is_finished(plane, repo, hand):
    hand("written").event(Moment.PROMPT)
    assert uncommitted(hand("written")) == ["written.py"] and status_of(plane, "written").holds == ("editor",)
    lands(plane, "editor", "written")
    assert on_main(repo, "written.py") == on_main(repo, "editor.py") == values(1)


@pytest.mark.parametrize("hook_first", [False, True])
def test_a_landing_that_was_killed_is_recorded_by_the_next(plane, repo, hand, hook_first):
    tip = git(repo, "rev-parse", "main")
    if hook_first:
        hand("landing").event(Moment.PROMPT)
        hand("landing").event(Moment.STOP)
    lands(plane, "landing")
    assert git(repo, "rev-parse", "main") == tip and uncommitted(hand("landing")) == []
    assert plane.clean(["landing"]).kept == [] and not hand("landing").root.exists()


def test_clean_removes_only_those_with_nothing_left_to_land(plane):
    removed = {each.name for each in plane.clean().removed}
    assert {"landed"} <= removed <= {"landed", "landing", *TIDIED}
