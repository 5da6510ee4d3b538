"""A producer and its dependants agree on what a loan changes, and a conflict names whom to sync with."""

import re

import attrs
import pytest

from interlock.errors import NotFound
from interlock_agents.events import Moment
from interlock_work.tables import LAST_CHECKS
from tests.edits.crew import Hand, lands
from tests.support import commit, git
from tests.work import routes
from tests.work.routes import on_main, own_paths, status_of

each_route = pytest.mark.parametrize("route", [routes.squash, routes.merge])


@pytest.fixture
def cid(plane):
    return Hand.start(plane, "cid")


@pytest.fixture
def lent(ann, bob):
    """Bob has borrowed a file that ann has not committed."""
    ann.write({"new.txt": "one\n"})
    bob.sync("ann")
    bob.write({"bob.txt": "bob\n"})


def advised(message):
    """The producers that a message's `sync` command names."""
    return re.findall(r"--with (\w+)", re.search(r"`interlock sync[^`]*`", message)[0])


@each_route
def test_a_loan_that_lands_after_it_was_taken_back_is_not_undone(plane, repo, ann, bob, cid, lent, route):
    Hand.start(plane, "dee").sync("ann")  # so the loan is still held once bob's branch has landed
    ann.write({"new.txt": None, "ann.txt": "ann\n"})
    route(repo, bob)
    cid.sync("ann")
    assert own_paths(plane, "ann") == ["ann.txt"]
    lands(plane, "ann", "cid")
    assert on_main(repo, "new.txt") == "one" and on_main(repo, "ann.txt")


@each_route
def test_a_dependant_is_told_once_a_borrowed_deletion_is_its_alone(plane, repo, ann, bob, cid, lent, route):
    ann.write({"new.txt": None})
    cid.sync("ann")
    route(repo, bob)
    commit(repo, {"new.txt": "one\ntwo\n"})
    told = cid.news()
    ann.event(Moment.PROMPT)
    assert "new.txt does not merge" in told + cid.news()


@each_route
def test_a_later_loan_stays_its_producers_when_an_earlier_one_lands(plane, repo, ann, bob, cid, lent, route):
    ann.write({"new.txt": "two\n"})
    cid.sync("ann")
    cid.write({"cid.txt": "cid\n"})
    route(repo, bob)
    bob.event(Moment.STOP)
    assert not ann.write({"new.txt": "three\n"}).denial
    assert git(ann.root, "show", "HEAD:new.txt") == "one"
    lands(plane, "ann", "cid")
    assert on_main(repo, "new.txt") == "three" and on_main(repo, "cid.txt")


@each_route
def test_a_second_loan_lands_in_a_dependant_that_changed_it(plane, repo, ann, bob, lent, route):
    ann.write({"new.txt": "two\n"})
    bob.sync("ann")
    ann.event(Moment.STOP)
    bob.write({"new.txt": "three\n"})
    route(repo, bob)
    assert status_of(plane, "ann").activity == "landed"


@pytest.fixture
def resolved(ann, bob, cid):
    """Cid has borrowed ann's and bob's versions of one line, which conflict, and has written a third."""
    ann.edit("cart.py", "RATE = 20", "RATE = 21")
    bob.shell(bob.changed("cart.py", "RATE = 20", "RATE = 22"))
    cid.sync("ann")
    assert cid.sync("bob", markers=True).conflicts
    cid.shell({"cart.py": ann.text("cart.py").replace("RATE = 21", "RATE = 23")})


@pytest.mark.parametrize("busy", [False, True])
def test_a_conflict_names_the_producer_that_took_its_lines_back(plane, repo, ann, bob, cid, resolved, busy):
    ann.edit("cart.py", "RATE = 21", "RATE = 20")
    bob.shell({"bob.txt": "bob\n"} if busy else {})
    assert advised(cid.edit("cart.py", "RATE = 23", "RATE = 24").denial) == ["ann"]
    cid.sync("ann", markers=True)
    cid.shell({"cart.py": bob.text("cart.py").replace("RATE = 22", "RATE = 24")})
    lands(plane, "bob", "cid", "ann")
    assert "RATE = 24" in on_main(repo, "cart.py")


def test_a_graft_that_was_stored_as_a_commit_is_found_anew(plane, repo, ann, bob):
    ann.edit("cart.py", "RATE = 20", "RATE = 21")
    routes.squash(repo, ann)
    ann.edit("cart.py", "RATE = 21", "RATE = 22")
    with plane.write() as tx:
        last = LAST_CHECKS.get(tx, "ann")
        LAST_CHECKS.put(tx, attrs.evolve(last, bases=attrs.evolve(last.bases, grafts=(last.bases.tip,))))
    assert ann.news() == ""
    with plane.read() as tx:
        assert last.bases.grafts and LAST_CHECKS.get(tx, "ann") == last


@each_route
@pytest.mark.parametrize("lends_again", [False, True])
def test_backing_out_a_producer_keeps_a_loan_whose_replacement_landed(
    plane, repo, ann, bob, cid, lends_again, route
):
    cid.write({"cid.txt": "cid\n"})
    ann.sync("cid")
    ann.write({"ann.txt": "ann\n"})
    bob.sync("ann")
    bob.write({"bob.txt": "bob\n"})
    ann.sync(without=["cid"])  # which replaces bob's loan
    route(repo, ann)
    cid.sync()  # any sync forgets the loans that have landed
    if lends_again:
        ann.write({"more.txt": "more\n"})
        bob.sync("ann")
        bob.sync(without=["ann"])
    with pytest.raises(NotFound, match="no unlanded work of ann"):
        bob.sync(without=["ann"])
    bob.sync(without=["cid"])
    lands(plane, "bob")
    assert [bool(on_main(repo, f"{name}.txt")) for name in ("ann", "bob", "cid", "more")] == [1, 1, 0, 0]
