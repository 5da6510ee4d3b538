"""What a reviewer needs: approval of what was read, what has changed since, merged places and failures."""

import pytest

from interlock import InterlockError
from interlock.errors import NotAllowed
from interlock.trust import Policy
from interlock_land.diff import diff
from tests.support import commit, git, write

CART = "def total(prices):\n    amount = sum(prices)\n    return amount\n"


def with_step(step):
    return CART.replace("    return", f"    amount {step}\n    return")


def test_an_approval_is_of_the_content_that_was_read(plane, repo, start, configure):
    configure("land.review = true")
    path = start("ann", {"a.py": "x = 1\n", "b.py": "y = 1\n"})
    read = plane.diff("ann")
    assert read.content == plane.status().agents[0].content
    commit(repo, {"theirs.py": "z = 1\n"})
    plane.at(path).sync()
    write(path, {"a.py": "x = 2\n", "b.py": None})
    with pytest.raises(InterlockError) as refusal:
        plane.approve("ann", content=read.content)
    assert refusal.value.code == "edited-since" and plane.status().agents[0].needs_approval == ("review",)
    since = plane.diff("ann", since=read.commit)
    assert [(each.path, each.change) for each in since.files] == [("a.py", "modified"), ("b.py", "deleted")]
    assert "-x = 1\n+x = 2\n" in since.patch
    git(path, "add", "-A")
    git(path, "commit", "-qm", "A commit changes nothing")
    plane.approve("ann", content=since.content, reason=["settings"])
    assert plane.status().agents[0].needs_approval == ("review",)
    plane.approve("ann", content=since.content, reason=["review"])
    assert plane.status().agents[0].can_land


@pytest.mark.one_store
def test_a_trial_merge_shows_both_sides_and_the_result(plane, repo, start):
    commit(repo, {"cart.py": CART, "rate.py": "RATE = 1\n"})
    start("ann", {"cart.py": with_step("+= 5"), "rate.py": "RATE = 2\n"})
    bob = start("bob", {"cart.py": with_step("*= 2"), "rate.py": "RATE = 3\n"})
    assert plane.diff("ann", merges=True).merges == ()
    with_bob = plane.diff("ann", with_=["bob"], stat=True)
    assert "+     amount *= 2" in diff.traits["view"](with_bob)
    commit(repo, {name: (bob / name).read_text() for name in ("cart.py", "rate.py")})
    for other, found in (("bob", with_bob), ("main", plane.diff("ann", merges=True))):
        conflict, trial = found.merges
        assert (conflict.tier, conflict.other, conflict.path) == ("conflict", other, "rate.py")
        assert "RATE = 2" in conflict.markers and "RATE = 3" in conflict.markers
        assert (trial.tier, trial.other, trial.symbol) == ("trial", other, "total")
        assert (trial.theirs.lines, trial.theirs.changed) == (tuple(with_step("*= 2").splitlines()), (3,))
        assert (trial.ours.lines, trial.ours.changed) == (tuple(with_step("+= 5").splitlines()), (3,))
        assert set(trial.result.lines) == {*trial.ours.lines, *trial.theirs.lines}
        assert trial.result.changed == (3, 4)


def test_the_output_of_a_failure_is_kept_until_the_work_passes(plane, repo, start, land, configure):
    configure("test = '! grep wrong a.txt'")
    path = start("ann", {"a.txt": "this is wrong\n"})
    assert plane.failure("ann").reason == ""
    assert land("ann")["ann"].result == "failed"
    assert "this is wrong" in plane.failure("ann").output
    write(path, {"a.txt": "right\n"})
    assert land("ann")["ann"].landed and plane.failure("ann").output == ""
    assert list((repo / ".git/interlock/failures").iterdir()) == []


@pytest.mark.one_store
def test_a_policy_for_a_person_serves_only_what_it_lists(plane, start):
    start("ann", {"a.py": "x = 1\n"})
    policy, verb = Policy(only={"land": ["names"]}), plane.host.verb
    for name, arguments in [("status", {}), ("approve", {"name": "ann"}), ("land", {"test": "true"})]:
        with pytest.raises(NotAllowed):
            policy.call(plane, verb(name), arguments)
    assert policy.call(plane, verb("land"), {"names": ["ann"]}).landed == ["ann"]
