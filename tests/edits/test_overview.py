"""What `status` is told."""

from interlock_agents.events import Moment
from interlock_agents.status.overview import overview
from tests.edits.crew import Hand
from tests.support import git, write


def test_it_shows_files_symbols_meetings_waits_and_the_order(plane, ann, bob):
    cid, dot = Hand.start(plane, "cid"), Hand.start(plane, "dot")
    Hand.start(plane, "idle")
    cid.edit("cart.py", "def total(prices)", "def total(prices, discount=0)")
    bob.edit("cart.py", "def total(prices)", "def total(prices, tip=0)")
    ann.sync("cid")
    write(ann.root, {"new.py": "def fresh():\n    pass\n"})
    bob.edit("notes.txt", "note 3", "three")
    dot.shell(dot.changed("notes.txt", "note 3", "drei"))
    commits = plane.store.wait(None, 0)
    seen = overview(plane)
    assert plane.store.wait(None, 0) == commits
    agents = {agent.name: agent for agent in seen.agents}
    assert [(f.path, f.kind, f.symbols) for f in agents["ann"].files] == [("new.py", "added", ("fresh",))]
    assert agents["ann"].holds == ("cid",)
    assert "--with bob" in agents["dot"].obstacle
    assert {(o.agents, o.path, o.symbols, o.tier) for o in seen.overlaps} == {
        (("bob", "cid"), "cart.py", ("total",), "trial"),
        (("bob", "dot"), "notes.txt", (), "conflict"),
    }
    assert seen.order == (("bob",), ("cid",), ("ann",))


def test_a_rename_is_no_conflict_with_an_edit_but_a_deletion_is(plane, ann, bob):
    ann.edit("notes.txt", "note 3", "three")
    git(bob.root, "mv", "notes.txt", "moved.txt")
    seen = overview(plane)
    assert [overlap.tier for overlap in seen.overlaps] == ["certain"] and len(seen.order) == 2
    write(bob.root, {"moved.txt": None})
    seen = overview(plane)
    assert [overlap.tier for overlap in seen.overlaps] == ["conflict"] and seen.order == (("ann",),)


def test_a_conflict_that_the_other_side_has_undone_is_no_obstacle(plane, ann, bob):
    ann.edit("notes.txt", "note 3", "three")
    bob.shell(bob.changed("notes.txt", "note 3", "drei"))
    ann.shell(None, "stash")
    assert overview(plane).order == (("bob",),)


def test_a_file_with_markers_is_not_called_admitted(plane, ann, bob):
    ann.edit("notes.txt", "note 3", "three")
    bob.shell(bob.changed("notes.txt", "note 3", "drei"))
    bob.sync("ann", markers=True)
    assert bob.news() == "notes.txt has conflict markers. Resolve them before you land."


def test_the_prompt_that_came_before_enrolment_is_the_task(plane, ann):
    own = Hand.unstarted(plane, "own")
    own.event(Moment.PROMPT, prompt="Round the totals\nin detail")
    own.edit("notes.txt", "note 3", "three")
    own.event(Moment.PROMPT, prompt="Go on")
    assert [agent.task for agent in overview(plane).agents] == ["Raise the rate", "Round the totals"]
    assert [agent.task for agent in plane.list_agents()] == ["Raise the rate", "Round the totals"]
    assert 'Its task: "Round the totals"' in plane.at(own.root).who_am_i()
    assert "Round" not in str(plane.intent("own"))
