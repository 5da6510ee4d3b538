"""The work of judging an edit follows the edit: not the other agents, the target's history or landed work."""

from unittest import mock

import pytest

from interlock.lifecycle.notices import NOTICES
from interlock_agents.events import Reply
from interlock_agents.merging import one_file, whole_tree
from interlock_agents.merging.reach import reach_in
from interlock_agents.state.tables import FOOTPRINTS, PREMISES, TOLD, VERSIONS, WATCHES
from interlock_git import process
from interlock_land.agents import LOANS
from tests.edits.crew import CART, Hand, lands
from tests.support import commit, git, intent

SILENT = Reply()
PADDING = "".join(f"\n\ndef other{n}():\n    return {n}\n" for n in range(2))


def counting(module, name):
    return mock.patch.object(module, name, wraps=getattr(module, name))


def test_an_edit_that_is_apart_from_all_others_needs_no_merge(plane, repo, ann, bob):
    ann.write({"cart.py": "import os\n" + CART.replace("/ 100", "/ 10")})
    bob.edit("cart.py", "import math", "import math\nimport re")
    Hand.start(plane, "cid").sync("ann")
    commit(repo, {"cart.py": '"""A cart."""\n\n' + CART})
    bob.news()
    with counting(one_file, "merge_file") as merges:
        assert bob.edit("cart.py", "title", "upper") == SILENT
        assert merges.call_count == 0
    assert "--with ann" in bob.edit("cart.py", "/ 100", "/ 1000").denial


@pytest.mark.parametrize(
    ("top", "bottom"),
    [
        (("first(a)", "first(a, b)"), ("return 9", "return first(1)")),
        (("import os\n", ""), ("return 9", "return os.sep")),
        (("import os\n", "import os\nimport last2\n"), ("def last(", "def last2(")),
        (
            ("def first", "def new():\n    pass\n\n\ndef first"),
            ("def last", "def new():\n    1\n\n\ndef last"),
        ),
        (("import os\n", "import os\nA = 1\n"), ("return 9\n", "return 9\n\n\nA = 2\n")),
        (("first(a)", "first(a, (:"), ("return 9", "return 8")),
    ],
    ids=["call", "import", "shadow", "definition", "constant", "half-made"],
)
def test_changes_far_from_each_other_are_not_apart_if_their_names_meet(plane, top, bottom):
    base = f"import os\n\n\ndef first(a):\n    return a\n{PADDING}\n\ndef last():\n    return 9\n"

    def reach(change):
        return reach_in(plane, "a.py", base.encode(), base.encode(), base.replace(*change).encode())

    assert reach(("return a", "return -a")).is_apart(reach(("return 9", "return 8")))
    assert not (reach(top) and reach(top).is_apart(reach(bottom)))


def test_a_target_that_moves_elsewhere_costs_no_merge_of_trees(repo, ann):
    ann.edit("report.py", "total(prices)", "round(total(prices))")
    far = {f"far/m{n}.py": f"def f{n}():\n    return {n}\n" for n in range(80)}
    commit(repo, far)
    with counting(whole_tree, "merge_commits") as merges:
        assert ann.news() == ""
        assert ann.edit("report.py", "round", "abs") == SILENT
        assert merges.call_count == 0
    commit(repo, {"cart.py": CART.replace("label(name)", "label(name, width)")})
    told = ann.write({"show.py": "from cart import label\n\nlabel('a')\n"}).context
    assert "is now `label(name, width)`" in told and "no longer fits with main" in told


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
        assert not any(table.scan(tx, "ann") for table in (VERSIONS, FOOTPRINTS, WATCHES, TOLD))
        assert not PREMISES.find(tx, "path", "cart.py")
        assert [n.notice_type for n in NOTICES.find(tx, "to", "ann")] == ["lease_lapsed"]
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
