"""Testing trees that never land: a merge with some of its files in another version."""

from collections.abc import Iterable, Mapping
from functools import cached_property, partial

import attrs

from interlock_git.trees import Entry, commit_tree, diff, edit_tree
from interlock_land.job import Job
from interlock_land.results.tester import Tester
from interlock_land.runners import known_runners, only_running
from interlock_land.test_results import Suite, TestResult

Edits = Mapping[str, Entry | bytes | None]  # by path; None deletes


@attrs.frozen
class Variants:
    job: Job
    tester: Tester
    passed: str  # the commit with all the work, on which the whole command has passed
    # By a side's commit, the merge whose tests failed without it.
    noticed: dict[str, str] = attrs.Factory(dict)

    @property
    def whole(self) -> Suite:
        """The test command. That it loads this checkout's code was shown when it passed."""
        return attrs.evolve(self.job.tests, must_find_tests=False)

    def test(
        self, commit: str, edits: Edits, suite: Suite, label: str, *, confirm: bool = False
    ) -> TestResult:
        """`confirm` is for a failure that would put a question to a person."""
        repo = self.job.repo
        if edits:
            commit = commit_tree(repo, edit_tree(repo, commit, edits), [commit], "Variant", fixed=True)
        # A tree that may itself land is tested as for landing, so that one run serves both.
        may_land = suite == self.whole and repo.tree(commit) in self._landable
        run = partial(self.tester.confirm, fresh=False) if confirm else self.tester.test
        return run(commit, self.job.tests if may_land else suite, label)

    @cached_property
    def _landable(self) -> set[str]:
        repo = self.job.repo
        return {repo.tree(each) for each in (self.passed, *repo.commits_since(self.job.tip, self.passed))}

    def passing(self, commit: str, label: str) -> str:
        """`commit`, or `passed` if it needs later work. A variant of a failing tree would show nothing."""
        return commit if self.test(commit, {}, self.whole, label).ok else self.passed

    def only(self, paths: Iterable[str]) -> Suite:
        """The test command, for just these files where its runner allows."""
        suite, files = self.job.tests, list(paths)
        commands = tuple(only_running(each, files, known_runners(self.job.plane)) for each in suite.commands)
        return attrs.evolve(self.whole, commands=commands)

    def read(self, entry: Entry | None) -> bytes | None:
        return self.job.repo.blobs([entry.oid]).get(entry.oid) if entry and entry.regular else None

    def changed(self, old: str, new: str) -> list[str]:
        """The paths that `new` has in another version."""
        return [delta.path for delta in diff(self.job.repo, old, new) if delta.new]
