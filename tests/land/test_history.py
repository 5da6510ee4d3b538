"""Carrying on after a landing, and landing on top of other agents' work."""

import os
import time
from pathlib import Path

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


@pytest.mark.parametrize("tidy", ["reset -q --hard", "stash -q -u", "checkout -qf --detach main~2"])
def test_tidying_a_worktree_never_takes_landed_work_back(repo, start, land, tidy):
    commit(repo, {"older": "1"})
    path = start("a", {"README.md": "# Landed\n"})
    land("a")
    git(path, *tidy.split())
    write(path, {"next": "1"})
    landing = land("a")["a"]
    assert landing.changed_files == 1 and "lacks earlier work in README.md" in landing.note
    assert (repo / "README.md").read_text() == "# Landed\n"


def test_a_commit_after_tidying_does_not_overwrite_landed_lines(repo, start, land):
    path = start("a", {"README.md": "# Sample\nlanded\n"})
    land("a")
    git(path, "stash", "-q")
    commit(path, {"README.md": "# Sample\nnext\n"})
    land("a", test="true")
    assert "landed" in (repo / "README.md").read_text()


@pytest.mark.parametrize("own_commit", [False, True])
@pytest.mark.parametrize("how", ["edit and status", "restore", "restore and commit"])
def test_an_undoing_that_may_be_tidying_is_refused_with_a_way_out(plane, repo, start, land, how, own_commit):
    before = {"notes": "1\n2\n3\n4\n5\n"}
    commit(repo, before)
    path = start("a", {"notes": "one\n2\n3\n4\n5\n"})
    land("a")
    if how == "edit and status":
        write(path, before)
        os.utime(path / "notes", (time.time() + 1,) * 2)  # git may not look below a second
        git(path, "status")
    else:
        git(path, "restore", ".")
    if how == "restore and commit":
        commit(path, before := {"notes": "1\n2\n3\n4\nfive\n"})
    if own_commit:
        commit(path, {"next": "1"})
    landing = land("a")["a"]
    assert landing.result == "refused" and "notes" in landing.reason and "interlock sync" in landing.hint
    assert plane.at(path).sync().synced
    assert (path / "notes").read_text().startswith("one")
    commit(path, {})
    write(path, before)
    git(path, "status")
    assert land("a")["a"].landed
    assert (repo / "notes").read_text() == before["notes"]


@pytest.mark.parametrize("then", ["revert", "change"])
def test_landed_work_that_is_then_committed_can_be_reverted_or_changed(repo, start, land, then):
    path = start("a", {"README.md": "# Sample\nlanded\n"})
    land("a")
    wanted = "# Sample\n" if then == "revert" else "# Sample\nchanged\n"
    if then == "revert":
        commit(path, {})
        git(path, "revert", "--no-edit", "HEAD")
    else:
        commit(path, {"README.md": wanted})
    assert land("a")["a"].landed
    assert (repo / "README.md").read_text() == wanted


@pytest.mark.parametrize("squash", [False, True])
def test_an_amend_of_what_landed_lands_as_a_change_to_it(repo, start, land, squash):
    path = start("a")
    commit(path, {"first": "1"})
    commit(path, {"kept": "1\n", "dropped": "1"})
    land("a")
    if squash:
        git(path, "reset", "--soft", "HEAD~2")
        commit(path, {})
    write(path, {"kept": "2\n", "dropped": None})
    git(path, "commit", "-qa", "--amend", "--no-edit")
    assert land("a")["a"].changed_files == 2
    assert git(repo, "ls-files").split() == ["README.md", "first", "kept"]
    assert (repo / "kept").read_text() == "2\n"


def test_a_reset_past_what_landed_says_that_it_stays(start, land):
    path = start("a")
    commit(path, {"kept": "1"})
    land("a")
    git(path, "reset", "-q", "--hard", "HEAD~")
    landing = land("a")["a"]
    assert landing.result == "nothing_to_land" and "kept, which stays on main" in landing.note


def test_a_stash_that_was_popped_is_not_tidying(repo, start, land):
    commit(repo, {"notes": "0\n"})
    path = start("a", {"notes": "1\n2\n3\n"})
    land("a")
    git(path, "stash", "-q")
    git(path, "stash", "pop", "-q")
    write(path, {"notes": "1\ntwo\n3\n"})
    assert land("a")["a"].landed


@pytest.mark.parametrize(
    ("work", "options"),
    [({}, "-fd"), ({"README.md": "# Landed\n"}, "-fd"), ({"dir/spared": "1"}, "-f")],
    ids=["only new files", "beside an edit", "beside a new folder"],
)
def test_git_clean_never_deletes_landed_files_from_the_target(plane, repo, start, land, work, options):
    path = start("a", {"new": "1"} | work)
    landed = land("a")["a"].commit
    git(path, "clean", options)
    write(path, {"next": "2"})
    landing = land("a")["a"]
    assert (landing.result, git(repo, "rev-parse", "main")) == ("refused", landed)
    assert "landed in new is gone" in landing.reason and "interlock sync" in landing.hint
    assert plane.at(path).sync().synced and (path / "new").read_text() == "1"
    write(path, {"new": None})
    assert land("a")["a"].landed
    assert git(repo, "diff", "--name-status", landed, "main").split() == ["D", "new", "A", "next"]


@pytest.mark.parametrize("how", ["renamed", "committed first"])
def test_a_new_file_that_went_on_purpose_goes_from_the_target(repo, start, land, how):
    path = start("a", {"new": "some text\n"})
    land("a")
    if how == "renamed":
        (path / "new").rename(path / "newer")
    else:
        commit(path, {})
        commit(path, {"new": None, "newer": "other"})
    assert land("a")["a"].landed
    assert git(repo, "ls-files").split() == ["README.md", "newer"]


def test_git_clean_never_deletes_a_producers_new_files(plane, repo, start, land):
    start("producer", {"README.md": "# Theirs\n", "new": "1"})
    path = start("consumer")
    assert plane.at(path).sync(with_=["producer"]).synced
    git(path, "clean", "-fd")
    write(path, {"c": "2"})
    assert all(each.landed for each in land("producer", "consumer").values())
    assert git(repo, "ls-files").split() == ["README.md", "c", "new"]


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


@pytest.mark.parametrize("stray", [False, True])
def test_each_member_of_a_ring_answers_for_its_own_files(plane, repo, start, land, stray):
    one, two = start("one", {"a/1": "1"}, scope=["a"]), start("two", {"b": "1"})
    if stray:  # lending it and taking it back does not make it the other's
        write(one, {"stray": "1"})
    for turn in "23":
        for path, other in ((two, "one"), (one, "two")):
            assert plane.at(path).sync(with_=[other]).synced
        write(one, {f"a/{turn}": "1"})
    commit(repo, {"moved": "on"})
    results = land("one", "two")
    if stray:
        assert "stray" in results["one"].reason and results["two"].result == "waiting"
    else:
        assert [(each.landed, each.changed_files) for each in results.values()] == [(True, 3), (True, 1)]
        assert plane.verify_evidence(Path(results["one"].evidence_path), unsigned=True, repo_path=repo).valid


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
