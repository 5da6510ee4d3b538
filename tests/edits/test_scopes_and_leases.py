"""Edits against declarations, and what a lease has to do with either."""

import pytest

from interlock_agents.events import Moment, Reply
from tests.edits.crew import Hand
from tests.support import git, intent, op, write

SILENT = Reply()


@pytest.fixture
def declare(plane, repo):
    base = git(repo, "rev-parse", "HEAD")
    return lambda name, *operations: plane.admit(intent(name, *operations, base=base))


def test_a_scope_confines_its_agent_and_keeps_others_out(plane, bob):
    ann = Hand.start(plane, "ann", scope=["cart.py", "lib/**"])
    assert ann.edit("cart.py", "20", "21") == ann.write({"lib/a.py": "a = 1\n"}) == SILENT
    assert "The scope of ann is cart.py, lib/**" in ann.edit("notes.txt", "note 3", "three").denial
    assert "reserved by ann" in bob.edit("cart.py", "title", "upper").denial
    assert "reserved by ann" in bob.event(Moment.BEFORE_EDIT, "lib/b.py").denial
    assert ann.event(Moment.BEFORE_EDIT, "notes.txt").denial
    assert "reserved by ann" in bob.shell({"lib/b.py": "b = 1\n"})
    assert ann.write({"cart.py": None}) == SILENT


@pytest.mark.parametrize(
    "claim", [op("write", "symbol", "cart.py::label"), op("write", "file", "cart.py", region="lines:16-17")]
)
def test_a_claim_on_part_of_a_file_leaves_the_rest_free(declare, bob, claim):
    assert declare("held", claim).allowed
    assert bob.edit("cart.py", "RATE = 20", "RATE = 21\nOTHER = 1") == SILENT
    assert "reserved by held" in bob.edit("cart.py", "title", "upper").denial


def test_a_declared_symbol_permits_edits_inside_it_only(plane, declare):
    declare("ann", op("write", "symbol", "cart.py::label"))
    ann = Hand.unstarted(plane, "ann")
    assert ann.edit("cart.py", "title", "upper") == SILENT
    assert "went beyond" in ann.edit("cart.py", "20", "21").denial


def test_contingent_scope_is_promoted_on_its_first_write(plane, declare, bob):
    declare("ann", "cart.py", op("write", "file", "*.txt", commitment="contingent"))
    ann = Hand.start(plane, "ann")
    bob.write({"taken.txt": "bob\n"})
    assert ann.edit("notes.txt", "note 3", "three") == SILENT
    assert "reserved by ann" in bob.edit("notes.txt", "note 9", "nine").denial
    assert "bob's unlanded edits" in ann.write({"taken.txt": "ann\n"}).denial


def test_a_declaration_meets_unlanded_edits_exactly_where_they_are(declare, ann, bob):
    ann.edit("cart.py", "title", "upper")
    write(bob.root, {"notes.txt": "unhooked\n"})
    assert declare("apart", op("write", "symbol", "cart.py::tax")).allowed
    assert declare("new", op("write", "symbol", "*.py::fee")).allowed
    assert declare("same", op("write", "symbol", "cart.py::label")).kind == "serialize"
    assert declare("unseen", "*.txt").kind == "serialize"
    git(bob.root, "restore", ".")
    assert declare("undone", "*.txt").allowed


def test_activity_renews_the_lease_and_so_does_a_long_command(plane, ann, later):
    for _ in range(3):
        later(600)
        assert ann.news() == ""
    ann.event(Moment.BEFORE_SHELL)
    later(3600)
    assert ann.event(Moment.AFTER_SHELL) == SILENT
    later(901)
    assert plane.intent("ann").state == "expired"


def test_idle_work_keeps_its_place_and_its_agent_hears_nothing_of_the_lease(plane, ann, bob, later):
    ann.edit("cart.py", "20", "21")
    later(6 * 24 * 3600)
    assert plane.intent("ann").state == "expired"
    assert "sync --with ann" in bob.edit("cart.py", "20", "22").denial
    assert ann.news() == ""
    assert plane.land(["ann"]).landed == ["ann"]


def test_nobody_reserves_a_file_from_under_idle_work_until_a_week_has_passed(plane, ann, declare, later):
    cid = Hand.start(plane, "cid", scope=["notes.txt"])
    ann.edit("cart.py", "20", "21")
    cid.edit("notes.txt", "note 3", "three")
    later(901)
    assert declare("one", "cart.py").kind == declare("two", "*.txt").kind == "serialize"
    assert declare("free", "report.py").allowed
    later(7 * 24 * 3600)
    assert declare("three", "cart.py", "notes.txt").allowed


def test_work_that_is_idle_for_a_week_warns_and_loses_nothing(ann, bob, later):
    ann.write(ann.changed("cart.py", "20", "21") | ann.changed("notes.txt", "note 3", "three"))
    later(7 * 24 * 3600 + 901)
    reply = bob.edit("cart.py", "20", "22")
    assert reply.denial is None and "ann has been idle for over a week" in reply.context
    assert bob.edit("cart.py", "22", "23") == SILENT
    assert "sync --with bob --markers" in ann.news()
    assert "RATE = 21" in ann.text("cart.py")
    assert bob.edit("notes.txt", "note 3", "drei").denial


def test_a_former_holder_cannot_write_once_another_has_its_scope(plane, later):
    ann = Hand.start(plane, "ann", scope=["cart.py"])
    later(901)
    Hand.start(plane, "bob", scope=["cart.py"])
    assert "no longer free" in ann.news()
    assert "no longer free" in ann.edit("cart.py", "20", "21").denial


def test_kernel_notices_ride_on_replies_once_and_stay_pending(plane, repo, declare):
    declare("maker", op("write", "contract", "fee", signature="fee(a)"))
    declare("ann", "cart.py", op("read", "contract", "fee", signature="fee(a)"))
    ann = Hand.start(plane, "ann")
    base = git(repo, "rev-parse", "HEAD")
    plane.amend(intent("maker", op("write", "contract", "fee", signature="fee(a, b)"), base=base))
    assert "fee(a) is now fee(a, b)" in ann.news()
    assert ann.news() == ""
    assert len(plane.notices("ann")) == 1
    assert "stale" in ann.edit("cart.py", "20", "21").denial
