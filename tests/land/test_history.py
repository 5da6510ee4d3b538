"""Carrying on after a landing, and landing on top of other agents' work."""

from pathlib import Path

import pytest

from interlock_work.agents import landing_order
from tests.support import commit, git, intent, write

NO_BAD = "! grep -r BAD --include='*.txt' ."


@pytest.fixture
def take(plane):
    """`take(name, producer)` puts the producer's work so far, or else main, into an agent's files."""

    def taken(name, producer=None):
        assert plane.sync(agent=name, with_=[producer] if producer else []).synced

    return taken


def test_a_branch_that_merged_the_target_keeps_the_targets_first_parents(repo, start, land, take):
    commit(start("a"), {"a.txt": "1"})
    before = commit(repo, {"outside": "1"})
    take("a")
    assert land("a")["a"].landed and git(repo, "rev-parse", "main^") == before
    tip = commit(start("b"), {"b.txt": "1"})
    assert land("b")["b"].landed and git(repo, "rev-parse", "main") == tip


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
    "tidy", ["reset -q --hard", "stash -q -u", "restore .", "clean -fdq", "checkout -qf --detach main~2"]
)
def test_tidying_a_worktree_never_takes_landed_work_back(repo, start, land, tidy):
    commit(repo, {"older": "1"})
    path = start("a", {"README.md": "# Landed\n", "new": "1"})
    land("a")
    write(path, {"README.md": "# Junk\n"} if "clean" not in tidy else {"junk": "1"})
    git(path, *tidy.split())
    write(path, {"next": "1"})
    landing = land("a")["a"]
    assert landing.changed_files == 1
    assert ("lacks earlier work in README.md" in landing.note) == ("checkout" in tidy)
    assert [(repo / name).read_text() for name in ("README.md", "new")] == ["# Landed\n", "1"]


@pytest.mark.parametrize("committed", [False, True])
def test_an_edit_that_undoes_landed_work_lands(repo, start, land, committed):
    commit(repo, before := {"notes": "1\n2\n"})
    path = start("a", {"notes": "one\n2\n", "new": "1"})
    land("a")
    (commit if committed else write)(path, before | {"new": None})
    assert land("a")["a"].landed and land("a")["a"].result == "nothing_to_land"
    assert (repo / "notes").read_text() == before["notes"] and not (repo / "new").exists()


@pytest.mark.parametrize("then", ["revert", "change"])
def test_landed_work_can_be_reverted_or_changed(repo, start, land, then):
    path = start("a", {"README.md": "# Sample\nlanded\n"})
    land("a")
    wanted = "# Sample\n" if then == "revert" else "# Sample\nchanged\n"
    if then == "revert":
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
    assert landing_order(["a", "b", "c"], needs, follows) == [("c",), ("b",), ("a",)]
