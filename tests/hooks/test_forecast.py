"""`status` says that an agent can land just where `land` then takes it."""

import pytest

from tests.hooks.support import ALICE, BASE, BOB, after_shell, rivals, started
from tests.support import commit, git, intent, op, write


def obstacle(plane, name):
    """What status has against an agent, once landing has agreed."""
    (agent,) = (each for each in plane.status().agents if each.name == name)
    (result,) = plane.land([name]).results
    assert agent.can_land == (result.result == "landed"), (agent, result)
    return agent.obstacle


def test_a_write_that_no_hook_saw_is_held_against_scopes(plane):
    docs, other = started(plane, "docs", scope=["docs/**"]), started(plane, "other")
    write(docs, {"docs/a.md": "A\n", "code.py": "a = 1\n"})
    write(other, {"docs/b.md": "B\n"})
    assert "code.py was added, but the intent does not declare it" in obstacle(plane, "docs")
    assert "docs/b.md is reserved by docs" in obstacle(plane, "other")
    write(docs, {"code.py": None})
    assert obstacle(plane, "docs") == obstacle(plane, "other") == ""


def test_contingent_scope_is_no_obstacle(plane, repo):
    spare = op("write", "file", "spare.py", commitment="contingent")
    plane.admit(intent("ann", "own.py", spare, base=git(repo, "rev-parse", "HEAD")))
    write(started(plane, "ann"), {"own.py": "a = 1\n", "spare.py": "b = 1\n"})
    assert obstacle(plane, "ann") == ""


def test_a_claim_that_was_given_up_is_no_obstacle(plane):
    plane.claim("docs/", owner="writer", claim_type="scope")
    started(plane, "ann", {"docs/a.md": "A\n"})
    assert "reserved" in plane.status().agents[0].obstacle
    plane.release("writer")
    assert obstacle(plane, "ann") == ""


def test_a_conflict_that_the_target_has_undone_is_no_obstacle(plane, repo):
    alice, _ = rivals(plane)
    commit(repo, {"shop.py": BOB})
    assert "does not merge with main" in after_shell(plane, alice)
    assert "interlock sync --markers" in plane.status().agents[0].obstacle
    commit(repo, {"shop.py": BASE})
    assert obstacle(plane, "alice") == ""


def test_a_rival_that_has_undone_its_change_is_not_blamed(plane, repo):
    alice, bob = rivals(plane)
    write(bob, {"shop.py": BOB})
    after_shell(plane, bob)
    write(alice, {"shop.py": BASE})
    commit(repo, {"shop.py": ALICE})
    found = obstacle(plane, "bob")
    assert "main" in found and "alice" not in found


@pytest.mark.parametrize(
    ("command", "words"), [("init -q inner", "a git repository of its own"), ("bisect start", "bisect")]
)
def test_work_that_cannot_be_frozen_cannot_land(plane, command, words):
    git(started(plane, "ann", {"a.py": "a = 1\n"}), *command.split())
    assert words in obstacle(plane, "ann")
