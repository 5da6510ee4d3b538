"""Requests that overlap, through a forge that merges by line."""

import pytest

from tests.pr.conftest import BASE, function
from tests.support import commit, git, write

pytestmark = pytest.mark.one_store


def activities(plane):
    return {each.name: each.activity for each in plane.status().agents}


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_a_stack_reaches_the_tested_tree_by_each_method(plane, repo, mock, forge, start, pr, method):
    ann = start("ann", {})
    commit(ann, {"lib.py": BASE.replace("    return", "    print('ann')\n    return")}, "Begin ann")
    write(ann, {"ann.md": "Ann\n"})
    bob = start("bob", {"lib.py": BASE.replace("    return", "    print('bob')\n    return")})
    assert pr("ann", "bob") == {"ann": "opened", "bob": "opened"}
    lower, upper = mock.requests.values()
    assert (lower.base, upper.base, upper.title) == ("main", "interlock/ann", "Add bob")
    assert all(
        part in upper.body for part in ("Add bob", "test ! -e bad", "`lib.py:", "1. https://forge.test/1")
    )
    tree = mock.tree(upper.head)
    assert {mock.tree(lower.head), tree} <= set(mock.tested())
    assert git(mock.bare, "log", "--format=%s", f"main..{upper.head}") == "Add bob\nAdd ann\nBegin ann"

    write(
        ann, {"lib.py": (ann / "lib.py").read_text().replace("'ann'", "'later'")}
    )  # she carries on meanwhile
    mock.merge(1, method, delete_branch=method == "merge")
    assert pr("bob") == {"ann": "merged", "bob": "updated"}
    assert (upper.base, git(mock.bare, "rev-parse", f"{upper.head}^")) == ("main", mock.tip())
    assert "Stack" not in upper.body
    mock.merge(2, method)
    assert pr() == {"bob": "merged"}
    assert mock.tree() == tree == git(repo, "rev-parse", "HEAD^{tree}")
    assert (activities(plane)["bob"], git(bob, "status", "--porcelain")) == ("landed", "")

    assert pr("ann") == {"ann": "opened"}
    assert git(mock.bare, "diff", "--numstat", "main", mock.requests[3].head) == "1\t1\tlib.py"


@pytest.mark.like_macos
def test_a_second_run_changes_nothing_and_a_follow_up_is_added(plane, mock, forge, start, pr):
    ann = start("ann", {"ann.py": BASE})
    start("bob", {"bob.py": BASE})
    assert pr("ann", "bob", draft=True) == {"ann": "opened", "bob": "opened"}
    request = mock.requests[1]
    assert [(each.base, each.draft) for each in mock.requests.values()] == [("main", True)] * 2
    request.title, request.body = "Mine", f"Before\n{request.body}\nAfter".replace("\n", "\r\n")

    def state():
        return git(mock.bare, "for-each-ref"), mock.tested(), list(forge.changes), len(plane.audit().events)

    before = state()
    assert pr("ann", "bob") == pr() == {"ann": "unchanged", "bob": "unchanged"}
    assert state() == before

    first = request.head
    write(ann, {"ann.py": BASE + function("more")})
    assert pr() == {"ann": "updated", "bob": "unchanged"}
    assert git(mock.bare, "rev-parse", f"{mock.tip('interlock/ann')}^") == first
    mock.push("main", {"README.md": "Moved\n"})
    assert pr("ann") == {"ann": "updated"}
    assert mock.tip()[:12] in request.body
    assert (request.title, request.body[:6], request.body[-5:]) == ("Mine", "Before", "After")


def test_closing_the_lower_request_frees_work_that_only_overlaps(plane, mock, forge, start, pr):
    start("ann", {"lib.py": BASE + function("ann")})
    start("bob", {"lib.py": BASE + function("bob")})
    cat = start("cat", {"cat.py": BASE})
    plane.at(cat).sync(with_=["ann"])
    assert pr("cat") == {"cat": "waiting"}
    assert set(pr("cat", "ann", "bob").values()) == {"opened"}
    assert [each.base for each in mock.requests.values()] == ["main", "interlock/ann", "interlock/cat"]
    assert git(mock.bare, "diff", "--name-only", "interlock/ann", "interlock/cat") == "cat.py"

    mock.requests[1].state = "closed"
    assert pr() == {"ann": "closed", "cat": "waiting", "bob": "updated"}
    git(mock.bare, "branch", "-D", "interlock/ann")
    assert [(each.state, each.base) for each in mock.requests.values()][1:] == [("open", "main")] * 2
    assert mock.read("lib.py", "interlock/bob") == (BASE + function("bob")).strip()
    assert "Not tested on the latest" in mock.requests[2].body

    plane.at(cat).sync(without=["ann"])
    assert pr("cat") == {"cat": "updated"}
    assert git(mock.bare, "log", "--format=", "--name-only", "main..interlock/cat") == "cat.py"


def test_a_dependant_is_rebuilt_after_a_squash_that_changed_its_loan(plane, mock, forge, start, pr):
    ann, bob = start("ann", {"ann.py": "x = 1\n"}), start("bob", {"bob.py": BASE})
    assert pr("ann") == {"ann": "opened"}
    write(ann, {"ann.py": "x = 2\n"})
    plane.at(bob).sync(with_=["ann"])
    assert pr("bob") == {"bob": "waiting"}, "he has work of hers that she has not submitted"
    write(ann, {"ann.py": "x = 3\n"})
    assert pr("ann", "bob") == {"ann": "updated", "bob": "opened"}
    mock.merge(1, "squash")
    assert pr() == {"ann": "merged", "bob": "updated"}
    assert git(mock.bare, "log", "--format=", "--name-only", "main..interlock/bob") == "bob.py"


def test_auto_merge_is_asked_for_only_on_the_target(mock, forge, start, pr):
    start("ann", {"lib.py": BASE + function("ann")})
    start("bob", {"lib.py": BASE + function("bob")})
    cat = start("cat", {"cat.py": BASE})
    pr("ann", "bob", "cat", auto_merge=True, history="squash")
    assert [each.auto_merge for each in mock.requests.values()] == ["squash", None, "squash"]
    write(cat, {"lib.py": BASE + function("cat")})
    assert pr("cat")["cat"] == "waiting"
    assert mock.requests[3].base == "main"

    mock.pass_checks(3)
    mock.pass_checks(1)
    forge.failing = ("merge",)
    assert pr("bob")["bob"] == "updated"
    assert (pr.report.refused, pr.last["bob"].auto_merge_error) == (["bob"], "merge failed. Try again.")
    forge.failing = ()
    pr()
    assert (mock.requests[2].base, mock.requests[2].auto_merge) == ("main", "squash")


def test_a_batch_is_one_request_for_all_that_pass(plane, mock, forge, start, pr):
    start("ann", {"lib.py": BASE + function("ann")})
    bob = start("bob", {"lib.py": BASE + function("bob")})
    start("cat", {"bad": "x\n"})
    assert pr("ann", "bob", "cat", batch=True, message="Add both") == {
        "ann": "opened",
        "bob": "opened",
        "cat": "failed",
    }
    (request,) = mock.requests.values()
    assert request.branch == "interlock/ann-bob"
    assert (request.title, pr.last["bob"].branch, pr.last["cat"].branch) == ("Add both", request.branch, None)
    write(bob, {"bob.md": "More\n"})
    assert pr("bob") == {"ann": "updated", "bob": "updated"}
    assert set(git(mock.bare, "log", "--format=%s", f"main..{request.branch}").split("\n")) == {"Add both"}
    mock.merge(1, "rebase")
    assert mock.tree() == mock.tested()[-1]
    assert pr() == {"ann": "merged", "bob": "merged"}
    assert (activities(plane)["ann"], activities(plane)["bob"]) == ("landed", "landed")
