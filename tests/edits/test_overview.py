"""What `status` is told."""

from interlock_agents.overview import overview
from tests.edits.crew import Hand
from tests.support import write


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
