"""`untested-merge`: whether the tests vouch for a trial merge.

They do if they notice each side: with that side's code taken out and its tests left in, they fail. A test of
something else that the side added would fail too, so they must also reach the merged place. They must fail
with the side taken out of the merged definitions only or, where it adds no branch, at least run its lines.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

import attrs

from interlock.sandbox import TIMED_OUT
from interlock.wording import listing
from interlock_git.history import changed_paths
from interlock_git.trees import Entry, diff, edit_tree
from interlock_land.evidence import Step
from interlock_land.reasons import Question, Reason
from interlock_land.test_files import is_test, needs_test
from interlock_land.test_results import Status, TestResult
from interlock_land.vouching import inline_tests
from interlock_land.vouching.places import code_alone, crashing_at, revert_at
from interlock_land.vouching.recipes import recipe_for, scripts_of, with_recipe
from interlock_land.vouching.variants import Edits, Variants
from interlock_land.vouching.weaker_tests import keeps_tests
from interlock_merge.commits import merge_commits
from interlock_merge.files import merge_file
from interlock_merge.results import Trial

MAX_LANDINGS = 30  # past this many changes to the merged files, the target counts as one side
# Lists of names that tests do not read, and in which two additions cannot affect each other.
_LIST_OF_NAMES = re.compile(r"(?i)^__all__$|dependenc")


@attrs.frozen
class _Side:
    name: str
    absent: str  # a tree that has all the merged code but this side's
    tests: Sequence[str]  # the files that it changed, among which are its own tests
    commit: str = ""  # that brought it to the target or the batch, if one did


@attrs.frozen
class TrialMerge:
    """One worker's step, which merged its snapshot onto `onto` from `base`."""

    variants: Variants
    step: Step
    base: str
    onto: str
    earlier: Mapping[str, str]  # by commit, the workers of the batch that `onto` holds
    reverted_by: str = ""  # took out the worker's earlier landing, and so is no side of this merge

    def question(self) -> Question | None:
        paths = [path for path in dict.fromkeys(each.path for each in self.step.trials) if needs_test(path)]
        paths = [path for path in paths if self._places_in_code(path, self.onto) != 0]
        if not (trials := [each for each in self.step.trials if each.path in paths]):
            return None
        for side in self._sides(paths):
            if (where := self._unnoticed(trials, side, self._without_code(side, paths))) is not None:
                return self._question(side, trials, where)
        return None

    def _unnoticed(self, trials: Sequence[Trial], side: _Side, whole: Edits) -> str | None:
        """Where the tests do not notice a side: "" for anywhere, " there" for the merged places."""
        label = f"the merge without {side.name}'s change"
        partly = self._without_code_at(trials, whole)

        def fails_there(*, widely: bool) -> bool:
            return self._fails(side, partly, f"{label} in {_places(trials)}", widely=widely)

        if partly and self._has_tests(side) and fails_there(widely=False):
            return None
        if not self._fails(side, whole, label, widely=True):
            return ""
        if side.commit:
            self.variants.noticed[side.commit] = self.step.commit
        for widely in (False, True):
            if not partly or fails_there(widely=widely) or self._runs_at(trials, side, whole, widely=widely):
                return None
        return " there"

    def _has_tests(self, side: _Side) -> bool:
        """Whether tests failed without it in an earlier merge of this batch, and are all still there."""
        merge = self.variants.noticed.get(side.commit)
        return merge is not None and keeps_tests(self.variants, merge, self.step.commit)

    def _fails(self, side: _Side, edits: Edits, label: str, *, widely: bool) -> bool:
        """The side's own tests answer soonest. `widely` asks the others too, as an old one may notice it."""
        variants, commit = self.variants, self.step.commit
        name = f"the merge of {self.step.intent_id}"
        own = variants.only(side.tests)
        if _noticed(variants.test(commit, edits, own, label)) and variants.test(commit, {}, own, name).ok:
            return True
        if not (widely and _noticed(variants.test(commit, edits, variants.whole, label))):
            return False
        return _noticed(variants.test(variants.passing(commit, name), edits, variants.whole, label))

    def _question(self, side: _Side, trials: Sequence[Trial], where: str) -> Question:
        paths = tuple(dict.fromkeys(each.path for each in trials))
        return Question(
            Reason.UNTESTED_MERGE,
            paths,
            f"it merges in {listing(paths)} only by a trial,"
            f" and the tests pass without {side.name}'s change{where}",
            "\n".join(f"{each.path}:{each.line}: {each.reason}" for each in trials[:20]),
            f"Run `interlock sync` in its worktree and check the merge in {_places(trials)},"
            f" or add a test that fails without {side.name}'s change there. Then land it again.",
        )

    def _places_in_code(self, path: str, other: str) -> int | None:
        """How many places are not certain if the worker merges with `other`, comments and tests aside."""
        job = self.variants.job
        base, left, right = (
            job.repo.read(each, path) for each in (self.base, other, self.step.snapshot_commit)
        )
        if left is None or right is None:
            return None  # renamed
        versions = (code_alone(job.plane, path, each) for each in (base or b"", left, right))
        return len(merge_file(job.plane, path, *versions).places)

    def _sides(self, paths: Sequence[str]) -> Iterator[_Side]:
        """The worker, then each landing that its work meets in a trial."""
        job, step = self.variants.job, self.step
        changed_by = self.variants.changed
        yield _Side(step.intent_id, self.onto, changed_by(self.onto, step.tree), step.commit)
        names = listing([*self.earlier.values()]) if self.earlier else job.target
        everything = _Side(names, step.snapshot_commit, changed_by(self.base, self.onto))
        history = changed_paths(job.repo, self.base, self.onto)
        commits = [commit for commit, changed in history if not changed.isdisjoint(paths)]
        if len(commits) > MAX_LANDINGS:
            commits = []
        counts = [sum(self._places_in_code(path, commit) or 0 for path in paths) for commit in commits]
        met = [commit for commit, now, was in zip(commits, counts, [0, *counts], strict=False) if now > was]
        met = [commit for commit in met if commit != self.reverted_by]
        for commit in met:
            yield self._landing(commit) or everything
        if not met:
            yield everything

    def _landing(self, commit: str) -> _Side | None:
        """One commit of the other side. None if it cannot be taken out, as when later ones build on it."""
        job, snapshot = self.variants.job, self.step.snapshot_commit
        if not (parents := job.repo.parents(commit)):
            return None
        code = {d.path: d.old for d in diff(job.repo, parents[0], commit) if needs_test(d.path)}
        rest = merge_commits(job.plane, self.onto, edit_tree(job.repo, commit, code), base=commit).tree
        tree = rest and merge_commits(job.plane, rest, snapshot, base=self.base, order=self.step.order).tree
        holders = (name for held, name in self.earlier.items() if job.repo.is_ancestor(commit, held))
        name = job.target if job.repo.is_ancestor(commit, job.tip) else next(holders, job.target)
        return _Side(name, tree, self.variants.changed(parents[0], commit), commit) if tree else None

    def _without_code(self, side: _Side, merged_paths: Sequence[str]) -> Edits:
        """The edits that take a side's code out of the merge, and leave all tests and their recipe in."""
        variants, job = self.variants, self.variants.job
        deltas = diff(job.repo, self.step.tree, side.absent)
        paths = [each.path for each in deltas if each.path not in merged_paths and not is_test(each.path)]
        scripts = scripts_of(job.repo, self.step.tree, job.tests.commands, paths)
        edits: dict[str, Entry | bytes | None] = {}
        for delta in deltas:
            path = delta.path
            if path not in merged_paths and (is_test(path) or path in scripts):
                continue
            edits[path] = delta.new
            if path not in merged_paths and recipe_for(path):
                edits[path] = with_recipe(
                    path, project=variants.read(delta.new), recipe=variants.read(delta.old)
                )
            elif inline_tests.can_hold_tests(path):
                code, tests = variants.read(delta.new), variants.read(delta.old)
                if code and tests:
                    edits[path] = inline_tests.with_tests(job.plane, path, code=code, tests=tests)
        return edits

    def _versions(self, path: str, whole: Edits) -> tuple[bytes, bytes]:
        """A merged file, with a side and without it. A missing file is empty."""
        merged, edit = self.variants.job.repo.read(self.step.tree, path) or b"", whole.get(path, b"")
        absent = edit if isinstance(edit, bytes) else self.variants.read(edit)
        return merged, (absent or b"") if path in whole else merged

    def _without_code_at(self, trials: Sequence[Trial], whole: Edits) -> Edits:
        """The edits that take a side out of the merged definitions only."""
        plane, edits = self.variants.job.plane, {}
        trials = [each for each in trials if not _LIST_OF_NAMES.search(each.symbol)]
        for path in {each.path for each in trials}:
            merged, absent = self._versions(path, whole)
            lines = [each.line for each in trials if each.path == path]
            if (content := revert_at(plane.extractor(path), merged, absent, lines)) != merged:
                edits[path] = content
        return edits

    def _runs_at(self, trials: Sequence[Trial], side: _Side, whole: Edits, *, widely: bool) -> bool:
        """Whether the side has no branch of its own at any merged place, and the tests run each."""
        plane, label = self.variants.job.plane, f"whether {side.name}'s change in {_places(trials)} runs"
        crashes = dict.fromkeys(
            (each.path, crashing_at(plane, each.path, *self._versions(each.path, whole), each.line))
            for each in trials
        )
        return all(content for _, content in crashes) and all(
            self._fails(side, {path: content}, label, widely=widely) for path, content in crashes
        )


def _noticed(result: TestResult) -> bool:
    """A side's tests often do not even compile without it, and `setup` may be what compiles them."""
    hung = any(run.returncode == TIMED_OUT for run in result.runs)
    return hung or result.status in (Status.FAILED, Status.SETUP_FAILED)


def _places(trials: Sequence[Trial]) -> str:
    return listing(list(dict.fromkeys(f"`{each.symbol}`" if each.symbol else each.path for each in trials)))
