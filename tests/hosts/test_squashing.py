"""A squash leaves the agent's snapshot out of the target, so another host must be sent it."""

from tests.hosts.test_two_hosts import hosts, origin, pair, settings
from tests.support import commit, git

__all__ = ["hosts", "origin", "pair", "settings"]


def test_an_agent_that_another_host_squashed_carries_on(origin, hosts, pair):
    (east, west), (_, bob) = hosts, pair
    bob.shell(bob.changed("notes.txt", "note 3", "three"), "commit", "-qam", "Spell it out")
    bob.edit("notes.txt", "three", "drei")
    commit(east.repo, {"other.txt": "x\n"})
    assert east.plane.land(["bob"], push=True, history="squash").landed == ["bob"]
    assert bob.edit("notes.txt", "drei", "trois").denial is None
    assert west.plane.land(["bob"], push=True, history="rebase").landed == ["bob"]
    assert "trois" in git(origin, "show", "main:notes.txt")
    assert git(origin, "log", "--format=%s", "main").split("\n")[:3] == ["Change notes.txt"] * 2 + ["Change"]
