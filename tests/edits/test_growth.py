"""The work of judging an edit follows the edit: not the other agents, the target's history or landed work."""

from unittest import mock

from interlock.lifecycle.notices import NOTICES
from interlock_agents.events import Reply
from interlock_git import process
from interlock_merge import files, trees
from interlock_work.agents import LOANS
from interlock_work.tables import FOOTPRINTS, LAST_CHECKS, READS, TOLD, VERSIONS
from tests.edits.crew import CART, Hand, lands
from tests.support import commit, git, intent

SILENT = Reply()


def counting(module, name):
    return mock.patch.object(module, name, wraps=getattr(module, name))


def test_the_versions_of_those_who_are_not_editing_are_merged_once(plane, ann, bob):
    for number, name in enumerate(("cid", "dot", "eve")):
        Hand.start(plane, name).edit("notes.txt", f"note {3 * number + 3}", name)
    assert ann.edit("notes.txt", "note 0", "zero") == SILENT
    with counting(files, "merge_file") as merges:
        assert ann.edit("notes.txt", "zero", "nought") == SILENT
    assert merges.call_count == 1


def test_checking_an_edit_stores_no_merged_file_tree_or_commit(repo, ann, bob):
    ann.edit("cart.py", "20", "21")
    bob.edit("cart.py", "title", "upper")
    before = int(git(repo, "count-objects").split()[0])
    assert bob.edit("cart.py", "upper", "lower") == SILENT
    assert int(git(repo, "count-objects").split()[0]) == before + 1


def test_a_target_that_moves_elsewhere_costs_no_merge_of_trees(repo, ann):
    ann.edit("report.py", "total(prices)", "round(total(prices))")
    far = {f"far/m{n}.py": f"def f{n}():\n    return {n}\n" for n in range(80)}
    commit(repo, far)
    with counting(trees, "check_merge") as merges:
        assert ann.news() == ""
        assert ann.edit("report.py", "round", "abs") == SILENT
        assert merges.call_count == 0
    commit(repo, {"cart.py": CART.replace("label(name)", "label(name, width)")})
    told = ann.write({"show.py": "from cart import label\n\nlabel('a')\n"}).context
    assert "is now `label(name, width)`" in told and "now conflicts with main" in told


def test_landed_work_leaves_nothing_for_others_to_pay_for(plane, ann, bob, later):
    ann.read("cart.py")
    bob.edit("cart.py", "label(name)", "label(text)")
    assert "label(text)" in ann.news()
    later(25 * 3600)
    ann.read("cart.py")
    ann.edit("report.py", "report(", "summary(")
    lands(plane, "ann")
    bob.edit("cart.py", "tax(amount):", "tax(amount, rate=1):")
    with plane.read() as tx:
        assert not any(table.scan(tx, "ann") for table in (VERSIONS, FOOTPRINTS, LAST_CHECKS, TOLD))
        assert not READS.find(tx, "path", "cart.py")
        assert not NOTICES.find(tx, "to", "ann")
    assert "tax(amount, rate=1)" in ann.edit("notes.txt", "note 3", "three").context


def test_a_lent_snapshot_is_forgotten_once_it_has_landed(plane, ann, bob):
    ann.edit("cart.py", "20", "21")
    bob.sync("ann")
    lands(plane, "ann")
    ann.edit("cart.py", "21", "22")
    bob.sync("ann")
    git(plane.cwd, "merge", "-q", "refs/interlock/snapshots/ann")
    with plane.read() as tx:
        assert len(LOANS.scan(tx)) == 1
    bob.sync()
    with plane.read() as tx:
        assert LOANS.scan(tx) == []


def test_declaring_a_file_that_nobody_changes_starts_no_git_for_each_agent(plane, repo, ann, bob):
    ann.edit("cart.py", "20", "21")
    declared = intent("one", "report.py", "new.py", base=git(repo, "rev-parse", "HEAD"))
    with counting(process, "start") as started:
        plane.host.hook.interlock_refresh_edits(
            plane=plane, intent_ids=["ann", "bob"], patterns=["report.py", "new.py"], partly=[]
        )
    assert not [call for call in started.call_args_list if call.args[1] != "cat-file"]
    assert plane.admit(declared).allowed
