"""Whichever way the work landed, `undo` takes out all of it and no more, and the work can land again."""

import pytest

from interlock.audit import EVENTS
from interlock_agents.events import Moment
from tests.edits.crew import CART, lands
from tests.support import commit, git
from tests.work import routes
from tests.work.routes import commit_work, on_main, own_paths, status_of

pytestmark = pytest.mark.one_store

ANNS = CART.replace("import math", "import math\nimport os").replace("(prices):", "(prices, tip=0):")
BOBS = CART.replace("import math", "import math\nimport os").replace("(prices):", "(prices, fee=0):")


def styled(style):
    def land(repo, hand):
        hand.event(Moment.STOP)
        assert hand.plane.land([hand.name], history=style).landed

    land.__name__ = f"land_{style}"
    return land


def work(ann):
    ann.write({"cart.py": ANNS})
    commit_work(ann, "Add a tip")
    ann.write({"feature.py": "FEATURE = 1\n"})


@pytest.mark.parametrize(
    ("route", "cleaned"),
    [
        (routes.land_by_a_merge, False),
        (styled("squash"), True),
        (styled("rebase"), False),
        (routes.rebase, True),
    ],
)
def test_later_work_stays_and_the_agent_lands_again_with_a_fix(plane, repo, ann, bob, route, cleaned):
    work(ann)
    bob.write({"cart.py": BOBS})
    route(repo, ann)
    styled("squash" if cleaned else "merge")(repo, bob)
    if cleaned:
        assert plane.clean(["ann"]).removed
    before = git(repo, "rev-parse", "main")

    report = plane.undo("ann")

    assert (report.result, report.restored, report.worktree) == ("undone", cleaned, str(ann.root)), report
    assert (git(repo, "rev-parse", "main^@"), git(repo, "status", "--porcelain")) == (before, "")
    assert (on_main(repo, "cart.py"), on_main(repo, "feature.py")) == (BOBS.strip(), "")
    assert [(each.name, each.why) for each in report.dependants] == [("bob", "same-change")]
    assert status_of(plane, "ann").activity == "reverted" and own_paths(plane, "ann") == [
        "cart.py",
        "feature.py",
    ]
    assert plane.land(all_=True).landed == [] and plane.undo("ann").result == "already_undone"
    assert "reverted" in ann.edit("feature.py", "1", "2").context
    ann.edit("cart.py", "tip=0", "tip=1")
    lands(plane, "ann")
    assert all(word in on_main(repo, "cart.py") for word in ("tip=1", "fee=0")) and on_main(
        repo, "feature.py"
    )
    assert (status_of(plane, "ann").activity, own_paths(plane, "ann")) == ("landed", [])
    assert plane.undo("ann", dry_run=True).files == ("cart.py", "feature.py")


@pytest.mark.parametrize("how", ["--no-ff", "--ff-only", "--squash"])
def test_a_plain_branch(plane, repo, how):
    git(repo, "switch", "-q", "-c", "topic/tip")
    commit(repo, {"cart.py": ANNS})
    commit(repo, {"feature.py": "FEATURE = 1\n"})
    git(repo, "switch", "-q", "main")
    git(repo, "merge", "-q", "--no-edit", how, "topic/tip")
    if how == "--squash":
        commit(repo, {}, "Squash")
    commit(repo, {"cart.py": ANNS.replace("tip=0", "tip=0, fee=0")})

    report = plane.undo("topic/tip")

    assert report.result == "undone" and "interlock land topic/tip" in report.note, report
    assert on_main(repo, "cart.py") == CART.replace("(prices):", "(prices, fee=0):").strip()
    assert not on_main(repo, "feature.py") and plane.undo("topic/tip").result == "already_undone"
    lands(plane, "topic/tip")
    assert "tip=0" in on_main(repo, "cart.py") and on_main(repo, "feature.py")
    assert plane.undo("topic/tip", dry_run=True).files == ("cart.py", "feature.py")


def test_each_of_a_batch_that_an_earlier_version_landed(plane, repo, ann, bob):
    ann.write({"cart.py": ANNS})
    bob.write({"cart.py": BOBS})
    ann.event(Moment.STOP), bob.event(Moment.STOP)
    lands(plane, "ann", "bob")
    plane.clean(["bob"])
    with plane.write() as tx:
        for event in (each for each in EVENTS.scan(tx) if each.event_type == "work_landed"):
            for key in ("before", "after", "base", "snapshot", "history"):
                del event.payload_json[key]
            EVENTS.put(tx, event)

    for name, left in (("ann", BOBS), ("bob", CART)):
        assert plane.undo(name).result == "undone"
        assert (on_main(repo, "cart.py"), own_paths(plane, name)) == (left.strip(), ["cart.py"])


@pytest.mark.like_macos
def test_only_the_last_landing_goes_however_often_it_is_asked(plane, repo, ann):
    ann.write({"first.py": "FIRST = 1\n"})
    lands(plane, "ann")
    ann.write({"second.py": "SECOND = 1\n"})
    routes.merge(repo, ann)
    ann.write({"third.py": "THIRD = 1\n"})
    ann.event(Moment.STOP)
    plane.ready("ann")

    assert [plane.undo("ann").result for _ in range(2)] == ["undone", "already_undone"]

    assert on_main(repo, "first.py") and not on_main(repo, "second.py")
    assert ann.sync().synced and own_paths(plane, "ann") == ["second.py", "third.py"]
    assert "reverted" in ann.news()
    ann.event(Moment.STOP)
    assert "undone" in plane.land(all_=True).results[0].reason and not plane.land(ready=True).results
    assert plane.clean(["ann"], drop=True).removed
    assert (again := plane.undo("ann")).result == "already_undone" and not again.restored
    assert on_main(repo, "first.py") and not on_main(repo, "second.py")


def test_the_agent_had_synced_and_git_has_pruned(plane, repo, ann, bob):
    def documented(*lines):
        return {"cart.py": '"""Cart.\n\n' + "".join(f"{line}\n" for line in lines) + '"""\n' + CART}

    commit(repo, documented("Old."))
    ann.sync()
    ann.write(documented("Old.", "Ann's first.", "Ann's last."))
    styled("squash")(repo, ann)
    bob.sync()
    bob.write(documented("Old.", "Ann's first.", "Bob's.", "Ann's last."))
    routes.squash(repo, bob)
    assert ann.sync().synced and plane.clean(["bob"]).removed
    commit(repo, {"later.txt": "later\n"})

    assert plane.undo("ann").result == "undone"
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "-q", "--prune=now")

    lands(plane, "ann")
    assert on_main(repo, "cart.py").count("Ann's") == 2
    assert plane.undo("bob").restored and "Bob's" not in on_main(repo, "cart.py")
