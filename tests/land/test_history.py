"""Carrying on after a landing, and landing on top of other agents' work."""

import attrs
import pytest

from interlock_git.checkout import update_files
from interlock_git.merging import merge_trees
from interlock_land.agents import AGENTS, snapshot_of, worktree_of
from interlock_land.ordering import in_order
from tests.support import commit, git, intent, write

NO_BAD = "! grep -r BAD --include='*.txt' ."


@pytest.fixture
def take(plane):
    """`take(name, producer)` puts the producer's work so far, or else main, into an agent's files."""

    def taken(name, producer=None):
        with plane.read() as tx:
            agent, other = AGENTS.get(tx, name), producer and AGENTS.get(tx, producer)
        worktree, mine = worktree_of(agent), snapshot_of(plane, agent).commit
        theirs = snapshot_of(plane, other).commit if other else worktree.commit("main")
        update_files(worktree, mine, merge_trees(worktree, mine, theirs).tree)
        change = {"holds": agent.holds | {producer: theirs}} if other else {"carried": (theirs,)}
        with plane.write() as tx:
            AGENTS.put(tx, attrs.evolve(agent, **change))

    return taken


def test_an_agent_carries_on_from_uncommitted_work_that_landed(repo, start, land):
    path = start("a", {"README.md": "# One\n", "new": "1\n", "temporary": "1"}, scope=["*"])
    assert land("a")["a"].landed
    assert land("a")["a"].result == "nothing_to_land"
    commit(repo, {"outside": "1"})
    write(path, {"README.md": "# Sample\n", "new": "2\n", "temporary": None})
    assert land("a")["a"].changed_files == 3
    commit(path, {"new": "3\n"})
    assert land("a")["a"].changed_files == 1
    assert git(repo, "ls-files").split() == ["README.md", "new", "outside"]
    assert [(repo / name).read_text() for name in ("README.md", "new")] == ["# Sample\n", "3\n"]


@pytest.mark.parametrize(
    "tidy", ["restore .", "reset -q --hard", "stash -q -u", "checkout -qf --detach main~2"]
)
def test_tidying_a_worktree_never_takes_landed_work_back(repo, start, land, tidy):
    commit(repo, {"older": "1"})
    path = start("a", {"README.md": "# Landed\n"})
    land("a")
    git(path, *tidy.split())
    write(path, {"next": "1"})
    assert land("a")["a"].changed_files == 1
    assert (repo / "README.md").read_text() == "# Landed\n"


def test_a_stash_that_was_popped_is_not_tidying(repo, start, land):
    commit(repo, {"notes": "0\n"})
    path = start("a", {"notes": "1\n2\n3\n"})
    land("a")
    git(path, "stash", "-q")
    git(path, "stash", "pop", "-q")
    write(path, {"notes": "1\ntwo\n3\n"})
    assert land("a")["a"].landed


def test_tidying_never_takes_back_what_was_synced(repo, start, land, take):
    path = start("a")
    commit(repo, {"README.md": "# Theirs\n"})
    take("a")
    git(path, "restore", ".")
    write(path, {"next": "1"})
    assert land("a")["a"].landed
    assert (repo / "README.md").read_text() == "# Theirs\n"


def test_a_dependant_that_tidied_still_waits_and_never_undoes_its_producer(repo, start, land, take):
    start("producer", {"README.md": "# Theirs\n", "new": "1"})
    path = start("consumer", {"c": "1"})
    take("consumer", "producer")
    git(path, "restore", ".")
    assert land("consumer")["consumer"].result == "waiting"
    assert all(each.landed for each in land("producer", "consumer").values())
    assert (repo / "README.md").read_text() == "# Theirs\n"


def test_a_dependant_lands_after_or_with_its_producer(repo, start, land, take):
    start("producer", {"p.txt": "1"}, scope=["p.txt"])
    start("consumer", {"c.txt": "1"}, scope=["c.txt"])
    take("consumer", "producer")
    commit(repo, {"moved": "on"})
    assert land("consumer")["consumer"].result == "waiting"
    results = land("consumer", "producer")
    assert [(name, each.changed_files) for name, each in results.items() if each.landed] == [
        ("producer", 1),
        ("consumer", 1),
    ]


def test_a_dependant_is_dropped_with_a_culprit_and_never_revives_what_that_took_back(repo, start, land, take):
    producer = start("producer", {"p.txt": "BAD"})
    start("consumer", {"c.txt": "1"})
    start("other", {"o.txt": "1"})
    take("consumer", "producer")
    results = land("producer", "consumer", "other", test=NO_BAD)
    assert [results[name].result for name in ("producer", "consumer", "other")] == [
        "failed",
        "waiting",
        "landed",
    ]
    write(producer, {"p.txt": None, "q.txt": "1"})
    assert land("producer")["producer"].landed and land("consumer")["consumer"].landed
    assert git(repo, "ls-files").split() == ["README.md", "c.txt", "o.txt", "q.txt"]


def test_a_ring_lands_together_or_not_at_all(repo, start, land, take):
    one, two = start("one", {"a.txt": "1"}), start("two", {"b.txt": "1"})
    take("one", "two")
    take("two", "one")
    write(one, {"c.txt": "1"})
    write(two, {"d.txt": "BAD"})
    assert land("one")["one"].result == "waiting"
    assert not any(each.landed for each in land("one", "two", test=NO_BAD).values())
    write(two, {"d.txt": "1"})
    assert all(each.landed for each in land("one", "two", test=NO_BAD).values())


def test_a_branch_cut_from_a_refused_one_does_not_carry_it_in(repo, start, land):
    commit(start("low", scope=["a"]), {"stray": "1"})
    git(repo, "checkout", "-qb", "high", "interlock/low")
    commit(repo, {"b": "1"})
    git(repo, "checkout", "-q", "main")
    assert {name: each.result for name, each in land("high", "low").items()} == {
        "high": "waiting",
        "low": "refused",
    }


def test_declared_dependencies_order_the_batch(plane, repo, start, land):
    base = git(repo, "rev-parse", "HEAD")
    plane.admit(intent("producer", "p", base=base))
    plane.admit(intent("consumer", "c", base=base, dependencies=["producer"], acceptance=["test -e p"]))
    start("producer", {"p": "1"})
    start("consumer", {"c": "1"})
    assert land("consumer")["consumer"].result == "waiting"
    assert plane.land(["consumer", "producer"], run_acceptance=True).landed == ["producer", "consumer"]


def test_a_preference_gives_way_to_a_need():
    needs, follows = {"a": {"b"}, "b": set(), "c": set()}, {"a": set(), "b": {"a"}, "c": set()}
    assert in_order(["a", "b", "c"], needs, follows) == [("c",), ("b",), ("a",)]
