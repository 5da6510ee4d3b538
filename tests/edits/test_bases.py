"""Admission and landing ask for a common base in different ways, and must get the same one."""

from itertools import permutations

from interlock_git.repo import repo_of
from interlock_git.trees import commit_tree
from interlock_merge.commits import common_base, merge_commits
from tests.support import commit, git


def test_the_base_of_many_ancestors_is_their_merge_in_the_order_of_landing(plane, repo):
    start, ancestors, found = commit(repo, {"a.py": "def first(): ...\n"}), [], repo_of(plane)
    for name in "abc":
        git(repo, "checkout", "-q", "--detach", start)
        ancestors.append(commit(repo, {"a.py": f"def first(): ...\ndef {name}(): ...\n"}))
    dependant, trees = commit_tree(found, found.tree(start), ancestors, "All"), set()
    for order in permutations(ancestors):
        tip = order[0]
        for each in order[1:]:
            tip = commit_tree(found, merge_commits(plane, tip, each).tree, [tip, each], "Land")
        for asked in (order, [tip]):
            assert found.tree(common_base(plane, asked, [dependant])) == found.tree(tip)
        trees.add(found.tree(tip))
    assert len(trees) > 1
