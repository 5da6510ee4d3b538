"""Work has landed once the target holds it, by whatever route, and is reverted if that is taken out."""

import pytest

from interlock.errors import NotFound, WrongState
from interlock_agents.events import Moment
from tests.edits.crew import Hand, lands
from tests.support import cli, commit, git
from tests.work import routes
from tests.work.routes import commit_work, on_main, own_paths, squash, status_of

FEATURE = {"feature.py": "FEATURE = 1\n"}
each_route = pytest.mark.parametrize("route", routes.ROUTES)
each_undoing = pytest.mark.parametrize("undo", [routes.revert, routes.reset])


@pytest.fixture
def before(repo, ann):
    """The tip of main, before it gets ann's work: one commit, and a new file that is not committed."""
    ann.edit("cart.py", "RATE = 20", "RATE = 21")
    commit_work(ann, "Raise the rate")
    ann.write(FEATURE)
    return git(repo, "rev-parse", "main")


def set_rate(repo, old, new):
    commit(repo, {"cart.py": (repo / "cart.py").read_text().replace(f"RATE = {old}", f"RATE = {new}")})


def removed(plane):
    return [each.name for each in plane.clean().removed]


@each_route
def test_work_on_the_target_has_landed_and_is_cleaned_up(plane, repo, ann, before, route):
    route(repo, ann)
    shown = status_of(plane, "ann")
    assert (shown.activity, shown.files, plane.status().next) == ("landed", (), ())
    assert removed(plane) == ["ann"] and not ann.root.exists()
    assert git(repo, "branch", "--list", "interlock/*") == ""
    assert "RATE = 21" in on_main(repo, "cart.py") and on_main(repo, "feature.py")


@each_route
def test_landing_work_that_has_landed_changes_nothing(plane, repo, ann, before, route):
    route(repo, ann)
    ann.event(Moment.STOP)
    tip = git(repo, "rev-parse", "main")
    report = plane.land(["ann"])
    [result] = report.results
    assert (result.result, report.landed, report.not_landed) == ("nothing_to_land", [], [])
    assert result.commit in git(repo, "rev-list", f"{before}..main").split()
    assert git(repo, "rev-parse", "main") == tip and removed(plane) == ["ann"]


def test_land_says_where_work_has_already_landed(repo, ann, bob, before):
    squash(repo, ann)
    landed_in = commit(repo, {"later.txt": "x\n"}) + "~"
    done = cli(repo, "land", "ann")
    assert done.returncode == 0
    assert f"ann: already landed in {git(repo, 'rev-parse', landed_in)[:7]}" in done.stdout
    assert cli(repo, "land", "ann", "bob").returncode == 2  # bob has done nothing


@each_undoing
def test_work_that_was_reverted_and_given_up_has_not_already_landed(plane, repo, ann, before, undo):
    squash(repo, ann)
    ann.event(Moment.STOP)
    undo(repo, before)
    git(ann.root, "reset", "-q", "--hard", "main")
    assert plane.land(["ann"]).not_landed == ["ann"]


def test_work_that_the_remote_lacks_has_not_already_landed_there(plane, repo, ann, before, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", repo, "origin")
    git(repo, "remote", "add", "origin", tmp_path / "origin")
    squash(repo, ann)
    assert plane.land(["ann"], push=True).not_landed == ["ann"]


@each_route
def test_another_may_change_lines_that_have_landed(plane, repo, ann, before, route):
    route(repo, ann)
    bob = Hand.start(plane, "bob")
    assert not bob.edit("cart.py", "RATE = 21", "RATE = 22").denial
    lands(plane, "bob")
    assert ann.news() == ""
    ann.event(Moment.STOP)
    bob.event(Moment.STOP)
    assert removed(plane) == ["ann", "bob"] and "RATE = 22" in on_main(repo, "cart.py")


@each_route
def test_work_stays_landed_when_the_target_changes_its_lines(plane, repo, ann, before, route):
    route(repo, ann)
    set_rate(repo, 21, 22)
    assert status_of(plane, "ann").activity == "landed"
    assert not ann.write({"more.py": "MORE = 1\n"}).denial
    assert own_paths(plane, "ann") == ["more.py"]
    lands(plane, "ann")
    assert "RATE = 22" in on_main(repo, "cart.py") and on_main(repo, "more.py")
    assert ann.sync().synced and "RATE = 22" in ann.text("cart.py")


@each_route
def test_an_agent_may_change_its_own_landed_lines(plane, repo, ann, before, route):
    route(repo, ann)
    assert not ann.edit("cart.py", "RATE = 21", "RATE = 23").denial
    assert own_paths(plane, "ann") == ["cart.py"] and removed(plane) == []
    lands(plane, "ann")
    assert "RATE = 23" in on_main(repo, "cart.py") and on_main(repo, "feature.py")


@each_route
def test_an_agent_may_take_back_its_own_landed_lines(plane, repo, ann, before, route):
    route(repo, ann)
    assert not ann.edit("cart.py", "RATE = 21", "RATE = 20").denial
    lands(plane, "ann")
    assert "RATE = 20" in on_main(repo, "cart.py") and on_main(repo, "feature.py")


@each_undoing
@each_route
def test_reverted_work_is_the_agents_again_and_lands_with_its_fix(plane, repo, ann, before, route, undo):
    route(repo, ann)
    ann.event(Moment.STOP)  # a reset leaves no trace in main's history, so the landing must have been seen
    undo(repo, before)
    assert status_of(plane, "ann").activity == "reverted" and plane.status().next == ()
    assert own_paths(plane, "ann") == ["cart.py", "feature.py"] and removed(plane) == []
    assert "revert" in ann.write({"fix.py": "FIXED = 1\n"}).context
    lands(plane, "ann")
    assert "RATE = 21" in on_main(repo, "cart.py") and on_main(repo, "feature.py") and on_main(repo, "fix.py")
    ann.event(Moment.STOP)
    assert status_of(plane, "ann").activity == "landed"


@each_undoing
@each_route
def test_sync_after_a_revert_keeps_the_work(plane, repo, ann, before, route, undo):
    route(repo, ann)
    undo(repo, before)
    commit(repo, {"later.txt": "later\n"})
    assert ann.sync().synced and ann.text("later.txt")
    assert "RATE = 21" in ann.text("cart.py") and ann.text("feature.py")
    assert own_paths(plane, "ann") == ["cart.py", "feature.py"]
    assert status_of(plane, "ann").reverted_by or undo is routes.reset  # which leaves no trace
    lands(plane, "ann")
    assert "RATE = 21" in on_main(repo, "cart.py") and on_main(repo, "feature.py")
    assert not status_of(plane, "ann").reverted_by


@each_route
def test_reverted_work_that_is_synced_and_squashed_again_has_landed(plane, repo, ann, before, route):
    route(repo, ann)
    routes.revert(repo, before)
    assert ann.sync().synced
    routes.squash(repo, ann)
    assert status_of(plane, "ann").activity == "landed" and own_paths(plane, "ann") == []


@each_route
def test_reverted_work_can_be_borrowed_once_it_is_synced(plane, repo, ann, before, route):
    route(repo, ann)
    routes.revert(repo, before)
    bob = Hand.start(plane, "bob")
    with pytest.raises(WrongState, match="reverted on main"):
        bob.sync("ann")
    assert ann.sync().synced and bob.sync("ann").depends_on == ("ann",)
    assert git(bob.root, "status", "--porcelain") == ""
    assert not bob.edit("cart.py", "RATE = 21", "RATE = 22").denial
    lands(plane, "ann", "bob")
    assert "RATE = 22" in on_main(repo, "cart.py") and on_main(repo, "feature.py")


@each_route
def test_work_whose_revert_is_reverted_has_landed(plane, repo, ann, before, route):
    route(repo, ann)
    landed = git(repo, "rev-parse", "main")
    routes.revert(repo, before)
    assert status_of(plane, "ann").activity == "reverted" and "revert" in ann.event(Moment.PROMPT).context
    ann.event(Moment.STOP)
    routes.revert(repo, landed)
    assert status_of(plane, "ann").activity == "landed" and removed(plane) == ["ann"]


@pytest.mark.parametrize("route", [routes.land, routes.merge, squash])
def test_reverted_work_has_its_place_again(plane, repo, ann, before, route):
    route(repo, ann)
    routes.revert(repo, before)
    ann.event(Moment.STOP)
    assert "ann" in Hand.start(plane, "bob").edit("cart.py", "RATE = 20", "RATE = 22").denial


def test_work_of_which_one_commit_was_picked_has_not_all_landed(plane, repo, ann, before):
    commit_work(ann)
    git(repo, "cherry-pick", "-x", "interlock/ann~")
    assert own_paths(plane, "ann") == ["feature.py"] and removed(plane) == []
    set_rate(repo, 21, 22)
    lands(plane, "ann")
    assert "RATE = 22" in on_main(repo, "cart.py") and on_main(repo, "feature.py")


@pytest.fixture
def dependant(ann, bob, before):
    """Bob, who has borrowed ann's work and changed a line of it."""
    commit_work(ann)
    assert bob.sync("ann").synced and git(bob.root, "status", "--porcelain") == ""
    assert not bob.edit("cart.py", "RATE = 21", "RATE = 22").denial
    commit_work(bob, "Raise it again")
    return bob


@each_route
def test_a_dependant_lands_alone_once_its_producer_is_on_the_target(plane, repo, ann, dependant, route):
    route(repo, ann)
    shown = status_of(plane, "bob")
    assert (shown.holds, shown.can_land, own_paths(plane, "bob")) == ((), True, ["cart.py"])
    assert removed(plane) == ["ann"]
    lands(plane, "bob")
    assert "RATE = 22" in on_main(repo, "cart.py") and on_main(repo, "feature.py")


@pytest.mark.parametrize("route", [squash, routes.rebase, routes.apply])
def test_after_a_sync_plain_git_merges_the_dependant(repo, ann, dependant, route):
    route(repo, ann)
    assert dependant.sync().synced
    git(repo, "merge", "--ff-only", "interlock/bob")
    assert "RATE = 22" in on_main(repo, "cart.py") and on_main(repo, "feature.py")


@pytest.mark.parametrize("synced", [True, False])
def test_backing_out_a_squashed_producer_leaves_its_work_on_the_target(plane, repo, ann, dependant, synced):
    squash(repo, ann)
    if synced:
        dependant.sync()
    plane.clean(["ann"], drop=True)
    with pytest.raises(NotFound, match="no unlanded work of ann"):
        dependant.sync(without=["ann"])
    lands(plane, "bob")
    assert "RATE = 22" in on_main(repo, "cart.py") and on_main(repo, "feature.py")


def test_a_stack_is_squashed_one_branch_at_a_time(plane, repo, ann, dependant):
    cid = Hand.start(plane, "cid")
    cid.sync("bob")
    assert not cid.edit("cart.py", "RATE = 22", "RATE = 23").denial
    squash(repo, ann)
    assert status_of(plane, "cid").holds == ("bob",)
    assert dependant.sync().synced
    squash(repo, dependant)
    assert status_of(plane, "cid").holds == () and own_paths(plane, "cid") == ["cart.py"]
    assert cid.sync().synced
    squash(repo, cid)
    assert "RATE = 23" in on_main(repo, "cart.py") and removed(plane) == ["ann", "bob", "cid"]


def test_squashing_a_dependant_lands_its_producer_too(plane, repo, ann, dependant):
    ann.event(Moment.STOP)
    squash(repo, dependant)
    assert [agent.activity for agent in plane.status().agents] == ["landed", "landed"]
    assert removed(plane) == ["ann", "bob"]


@pytest.mark.parametrize("cleaned", [False, True])
@pytest.mark.parametrize("synced", [False, True])
def test_a_producer_that_changed_lent_lines_before_its_squash_wins(
    plane, repo, ann, bob, before, synced, cleaned
):
    bob.sync("ann")
    bob.write({"bob.py": "BOB = 1\n"})
    ann.edit("cart.py", "RATE = 21", "RATE = 25")
    squash(repo, ann)
    if cleaned:
        assert removed(plane) == ["ann"]
    if synced:
        assert bob.sync().synced and "RATE = 25" in bob.text("cart.py")
    assert own_paths(plane, "bob") == ["bob.py"]
    lands(plane, "bob")
    assert "RATE = 25" in on_main(repo, "cart.py") and on_main(repo, "bob.py")


def test_a_dependant_that_rebases_still_lands_after_its_producer(plane, repo, ann, dependant):
    commit(repo, {"later.txt": "later\n"})
    assert dependant.shell({}, "rebase", "-q", "main") == ""
    assert status_of(plane, "bob").holds == ("ann",) and own_paths(plane, "bob") == ["cart.py"]
    assert plane.land(["bob"]).not_landed == ["bob"]
    lands(plane, "ann", "bob")
    assert "RATE = 22" in on_main(repo, "cart.py") and on_main(repo, "feature.py")


def test_a_dependant_that_rebases_onto_its_squashed_producer_lands(plane, repo, ann, dependant):
    squash(repo, ann)
    assert dependant.shell({}, "rebase", "-q", "--onto", "main", "HEAD~") == ""
    assert status_of(plane, "bob").holds == () and own_paths(plane, "bob") == ["cart.py"]
    lands(plane, "bob")
    assert "RATE = 22" in on_main(repo, "cart.py")


@pytest.mark.parametrize("order", [("ann", "bob"), ("bob", "ann")])
def test_backing_out_keeps_the_dependants_commits_and_both_branches_merge(
    plane, repo, ann, bob, before, order
):
    commit_work(ann)
    bob.shell(bob.changed("notes.txt", "note 1", "one"), "commit", "-qam", "Spell one")
    bob.sync("ann")
    author = "Eve <eve@example.invalid>"
    bob.shell(
        bob.changed("notes.txt", "note 9", "nine"), "commit", "-qam", "Spell nine\n\nWhy.", "--author", author
    )
    bob.write({"draft.txt": "draft\n"})
    assert bob.sync(without=["ann"]).dropped == ("ann",)
    assert "RATE = 20" in bob.text("cart.py") and not (bob.root / "feature.py").exists()
    assert git(bob.root, "status", "--porcelain") == "?? draft.txt"
    log = git(repo, "log", "--no-merges", "--format=%an <%ae>: %B", "main..interlock/bob")
    assert f"{author}: Spell nine\n\nWhy." in log and "Spell one" in log and "Raise the rate" not in log
    for name in order:
        git(repo, "merge", "-q", "--no-edit", f"interlock/{name}")
    assert "RATE = 21" in on_main(repo, "cart.py") and on_main(repo, "feature.py")
    assert {"one", "nine"} <= set(on_main(repo, "notes.txt").splitlines())


@pytest.mark.parametrize("route", [routes.land, routes.merge, squash])
def test_a_dependant_does_not_bring_back_or_lose_its_reverted_producer(plane, repo, ann, bob, before, route):
    commit_work(ann)
    bob.sync("ann")
    bob.write({"bob.py": "BOB = 1\n"})
    route(repo, ann)
    bob.event(Moment.STOP)
    routes.revert(repo, before)
    assert bob.sync().synced
    lands(plane, "bob")
    assert on_main(repo, "bob.py") and not on_main(repo, "feature.py")
    lands(plane, "ann")
    assert "RATE = 21" in on_main(repo, "cart.py") and on_main(repo, "feature.py")


@pytest.mark.parametrize("route", [routes.land, squash])
def test_only_the_reverted_one_of_two_landings_is_the_agents_again(plane, repo, ann, before, route):
    route(repo, ann)
    first = git(repo, "rev-parse", "main")
    assert ann.sync().synced
    ann.write({"second.py": "SECOND = 1\n"})
    route(repo, ann)
    routes.revert(repo, first)
    assert own_paths(plane, "ann") == ["second.py"]
    lands(plane, "ann")
    assert on_main(repo, "feature.py") and on_main(repo, "second.py")


@pytest.mark.parametrize("route", [routes.land, routes.merge, squash])
def test_an_agent_that_takes_out_its_reverted_work_has_none_left(plane, repo, ann, before, route):
    route(repo, ann)
    routes.revert(repo, before)
    assert not ann.write(ann.changed("cart.py", "RATE = 21", "RATE = 20") | {"feature.py": None}).denial
    ann.write({"other.py": "OTHER = 1\n"})
    assert own_paths(plane, "ann") == ["other.py"]
    lands(plane, "ann")
    assert on_main(repo, "other.py") and not on_main(repo, "feature.py")


@pytest.mark.parametrize("route", [squash, routes.rebase, routes.merge])
def test_landed_work_is_still_known_after_git_prunes(plane, repo, ann, before, route):
    route(repo, ann)
    ann.event(Moment.STOP)
    set_rate(repo, 21, 22)
    ann.write({"more.py": "MORE = 1\n"})
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "-q", "--prune=now")
    assert own_paths(plane, "ann") == ["more.py"]
    lands(plane, "ann")
    assert "RATE = 22" in on_main(repo, "cart.py") and on_main(repo, "more.py")
