"""Admission and landing ask for a common base in different ways, and must get the same one."""

from itertools import permutations

from interlock_git.repo import repo_of
from interlock_git.trees import commit_tree
from interlock_merge.commits import common_base
from tests.support import commit, git


def test_the_base_of_many_ancestors_does_not_depend_on_the_order_of_asking(plane, repo):
    start, ancestors = git(repo, "rev-parse", "HEAD"), []
    for name in "abc":
        git(repo, "checkout", "-q", "--detach", start)
        ancestors.append(commit(repo, {"new.txt": f"{name}\n"}))
    ring = commit_tree(repo_of(plane), repo_of(plane).tree(start), ancestors, "All")
    assert len({common_base(plane, ours, [ring]) for ours in permutations(ancestors)}) == 1
