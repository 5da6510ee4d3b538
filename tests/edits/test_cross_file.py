"""Conflicts across files, and failed tests: who is told, who may land, and what `status` says."""

from itertools import pairwise

import pytest

from interlock_agents.status.overview import overview
from tests.edits.crew import Hand, lands
from tests.support import commit, write

CALLER = {"shelf.py": "from cart import label\n\n\ndef shelf(name):\n    return label(name)\n"}


def obstacles(plane):
    return {agent.name: agent.obstacle for agent in overview(plane).agents if agent.obstacle}


def rename(hand):
    return hand.edit("cart.py", "def label", "def caption").context


def test_whoever_causes_one_is_the_one_that_cannot_land(plane, ann, bob):
    bob.write(CALLER)
    assert "sync --with bob" in rename(ann)
    told = bob.edit("shelf.py", "label(name)", "label(name.strip())").context
    assert "is removed" in told and "sync --with" not in told
    assert list(obstacles(plane)) == ["ann"] and "sync --with bob" in obstacles(plane)["ann"]
    assert "sync --with bob" in plane.land(["ann"]).results[0].reason
    assert [each.name for each in plane.land(["ann", "bob"]).results if each.landed] == ["bob"]
    assert "it conflicts with main" in obstacles(plane)["ann"]
    assert "now conflicts with main" in ann.news() and "it conflicts with main" in obstacles(plane)["ann"]
    ann.sync()
    ann.write({"shelf.py": ann.text("shelf.py").replace("label", "caption")})
    assert obstacles(plane) == {}
    lands(plane, "ann")


def test_news_of_one_is_taken_back_once_it_is_mended_and_told_again_if_it_returns(plane, ann, bob):
    rename(ann)
    assert "now conflicts" in bob.write(CALLER).context
    bob.write({"shelf.py": None})
    assert ann.news() == ""
    assert "now conflicts" in bob.write(CALLER).context
    bob.sync("ann")
    bob.write({"shelf.py": CALLER["shelf.py"].replace("label", "caption")})
    assert ann.news() == ""
    lands(plane, "ann", "bob")


def test_it_ends_when_the_other_side_gives_way_or_is_idle_for_a_week(plane, ann, bob, later):
    bob.write(CALLER)
    rename(ann)
    bob.write({"shelf.py": None})
    assert obstacles(plane) == {}
    lands(plane, "ann")
    cid, dot = Hand.start(plane, "cid"), Hand.start(plane, "dot")
    cid.write({"fees.py": "from cart import tax\n\nFEE = tax(5)\n"})
    assert "now conflicts" in dot.shell({"cart.py": dot.text("cart.py").replace("tax", "levy")})
    later(100_000)
    assert plane.land(["dot"]).not_landed == ["dot"]
    later(7 * 24 * 3600)
    lands(plane, "dot")


def test_status_sees_one_that_no_hook_saw(plane, repo, ann, bob):
    write(ann.root, ann.changed("cart.py", "def label", "def caption"))
    write(bob.root, CALLER)
    assert overview(plane).order == (("ann",),) and "sync --with ann" in obstacles(plane)["bob"]
    commit(repo, {"cart.py": ann.text("cart.py")})
    assert "it conflicts with main" in obstacles(plane)["bob"]


def test_a_signature_that_changes_back_and_forth_is_told_each_time(ann, bob):
    ann.edit("cart.py", "RATE = 20", "RATE = 21")
    bob.read("cart.py")
    for old, new in pairwise(["name", "text", "word", "text", "name", "text"]):
        ann.edit("cart.py", f"label({old})", f"label({new})")
        assert f"is now `label({new})`" in bob.news()
        assert bob.news() == ""


def test_an_agent_hears_that_it_failed_to_land_and_status_remembers_until_it_changes(plane, ann, bob):
    ann.write({"bad.txt": "x"})
    bob.write({"good.txt": "x"})
    plane.land(["ann", "bob"], test="test ! -e bad.txt")
    assert "cannot land: `test ! -e bad.txt` failed" in ann.news() and ann.news() == bob.news() == ""
    assert "failed to land" in obstacles(plane)["ann"] and overview(plane).order == ()
    ann.write({"bad.txt": "y"})
    assert obstacles(plane) == {}
    plane.land(["ann"], test="false")
    lands(plane, "ann")
    assert ann.news() == ""


def test_status_names_the_way_out_of_abandoned_work_and_holds_nobody_to_it(plane, ann, bob, later):
    ann.edit("notes.txt", "note 3", "three")
    cid = Hand.start(plane, "cid")
    cid.sync("ann")
    cid.write({"new.txt": "x"})
    bob.shell(bob.changed("notes.txt", "note 3", "drei"))
    plane.clean(["ann"], drop=True)
    assert obstacles(plane) == {
        "cid": "it holds the abandoned work of ann. Run `interlock sync --without ann`."
    }


@pytest.mark.parametrize("landed", [False, True])
def test_a_new_file_in_a_folder_that_another_has_moved_is_told_at_once(plane, repo, landed):
    commit(repo, {"old/a.txt": "a\n"})
    ann, bob = Hand.start(plane, "ann"), Hand.start(plane, "bob")
    ann.shell({}, "mv", "old", "new")
    if landed:
        lands(plane, "ann")
    assert "now conflicts" in bob.write({"old/b.txt": "b\n"}).context


def test_a_new_file_where_the_target_has_made_a_folder_is_told_at_once(repo, ann):
    commit(repo, {"guide/a.txt": "a\n"})
    assert "as a folder" in ann.write({"guide": "b\n"}).denial
