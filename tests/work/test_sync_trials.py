"""A sync shows each place that it merged by a trial."""

import pytest

from interlock_agents.sync.report import Spot, Synced, view
from tests.edits.crew import Hand
from tests.hooks.support import started
from tests.support import commit, git

TAX = "    amount += tax(amount)\n"


def test_a_trial_is_shown_as_it_is_on_disk_after_later_merges(plane, ann, bob):
    ann.edit("cart.py", TAX, TAX + "    amount -= 1\n")
    bob.edit("cart.py", TAX, TAX + "    amount *= 2\n")
    Hand.start(plane, "cid").edit("cart.py", "RATE = 20\n", "RATE = 20\n" + "# More to come.\n" * 9)
    done = bob.sync("ann", "cid")
    [spot], lines = done.check, bob.text("cart.py").splitlines()
    assert lines[spot.line - 1] in ("    amount -= 1", "    amount *= 2")
    assert spot.text.split("\n") == lines[18:26] and spot.text.startswith("def total")
    assert (
        f"cart.py:{spot.line}" in view(done) and "amount -= 1" in view(done) and "amount *= 2" in view(done)
    )


def test_every_place_is_listed_and_the_first_ten_have_their_text():
    spots = tuple(Spot("a.py", line, "both add here", f"text {line}.") for line in range(1, 14))
    shown = view(Synced("ann", True, took=("main",), check=spots))
    assert (shown.count("a.py:"), shown.count("text ")) == (13, 10)


@pytest.mark.parametrize("committed", [False, True])
def test_a_parameter_that_the_target_added_keeps_its_position(plane, repo, committed):
    source = "def shorten(text{}):\n    return text\n".format
    commit(repo, {"text.py": source("")})
    ann = started(plane, "ann", {"text.py": source(", limit=80")})
    if committed:
        commit(ann, {})
    commit(repo, {"text.py": source(", sep=' '")})
    assert plane.sync(agent="ann").synced
    assert (ann / "text.py").read_text() == source(", sep=' ', limit=80")
    assert bool(git(ann, "status", "--porcelain")) != committed
