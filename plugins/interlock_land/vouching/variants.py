"""Testing trees that never land: a merge with some of its files in another version."""

from collections.abc import Iterable, Mapping

import attrs

from interlock_git.trees import Entry, commit_tree, diff, edit_tree
from interlock_land.job import Job
from interlock_land.runners import only_running
from interlock_land.test_runs import Suite, TestCheckout, TestResult

Edits = Mapping[str, Entry | bytes | None]  # by path; None deletes


@attrs.frozen
class Variants:
    job: Job
    checkout: TestCheckout
    passed: str  # the commit with all the work, on which the whole command has passed

    def test(self, commit: str, edits: Edits, suite: Suite, label: str) -> TestResult:
        repo = self.job.repo
        if edits:
            commit = commit_tree(repo, edit_tree(repo, commit, edits), [commit], "Variant", fixed=True)
        return self.checkout.test(commit, suite, label)

    def passing(self, commit: str, label: str) -> str:
        """`commit`, or `passed` if it needs later work. A variant of a failing tree would show nothing."""
        return commit if self.test(commit, {}, self.job.tests, label).ok else self.passed

    def only(self, paths: Iterable[str]) -> Suite:
        """The test command, for just these files where its runner allows."""
        suite, files = self.job.tests, list(paths)
        return attrs.evolve(suite, commands=tuple(only_running(each, files) for each in suite.commands))

    def read(self, entry: Entry | None) -> bytes | None:
        return self.job.repo.blobs([entry.oid]).get(entry.oid) if entry and entry.regular else None

    def changed(self, old: str, new: str) -> list[str]:
        """The paths that `new` has in another version."""
        return [delta.path for delta in diff(self.job.repo, old, new) if delta.new]
