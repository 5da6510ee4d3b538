"""`untested-merge`: whether the tests vouch for a trial merge.

They do if they notice each side: with that side's code taken out and its tests left in, they fail. That alone
could be the doing of a test for something else that the side added, so they must also fail when the side is
taken out of the merged definitions only. Nor would that be enough alone, as half a change breaks any test.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

import attrs

from interlock import Plane
from interlock.sandbox import TIMED_OUT
from interlock.syntax import Definition, Extractor
from interlock.trees import Node
from interlock.wording import listing
from interlock_git.history import changed_paths
from interlock_git.text import line_changes
from interlock_git.trees import Entry, diff, edit_tree
from interlock_land.evidence import Step
from interlock_land.reasons import Question, Reason
from interlock_land.test_files import is_test, needs_test
from interlock_land.test_runs import Status, TestResult
from interlock_land.vouching import inline_tests
from interlock_land.vouching.recipes import recipe_for, scripts_of, with_recipe
from interlock_land.vouching.variants import Edits, Variants
from interlock_merge.commits import merge_commits
from interlock_merge.files import merge_file
from interlock_merge.results import Trial

MAX_LANDINGS = 30  # past this many changes to the merged files, the target counts as one side
_FUNCTIONS = ("function", "method", "constructor")
# Lists of names that tests do not read, and in which two additions cannot affect each other.
_LIST_OF_NAMES = re.compile(r"(?i)^__all__$|dependenc")


@attrs.frozen
class _Side:
    name: str
    absent: str  # a tree that has all the merged code but this side's
    tests: Sequence[str]  # the files that it changed, among which are its own tests


@attrs.frozen
class TrialMerge:
    """One worker's step, which merged its snapshot onto `onto` from `base`."""

    variants: Variants
    step: Step
    base: str
    onto: str
    earlier: Mapping[str, str]  # by commit, the workers of the batch that `onto` holds

    def question(self) -> Question | None:
        paths = [path for path in dict.fromkeys(each.path for each in self.step.trials) if needs_test(path)]
        paths = [path for path in paths if self._places_in_code(path, self.onto) != 0]
        if not (trials := [each for each in self.step.trials if each.path in paths]):
            return None
        for side in self._sides(paths):
            whole = self._without_code(side, paths)
            narrow = self._without_definitions(whole, trials)
            for edits, where in ((whole, ""), (narrow, f" in {_places(trials)}")):
                label = f"the merge without {side.name}'s change{where}"
                if not self._fails(side, edits, label):
                    return self._question(side, trials, where)
        return None

    def _fails(self, side: _Side, edits: Edits, label: str) -> bool:
        """The side's own tests answer soonest, but a test that was there before may notice it too."""
        variants, job, commit = self.variants, self.variants.job, self.step.commit
        name = f"the merge of {self.step.intent_id}"
        own = variants.only(side.tests)
        if _noticed(variants.test(commit, edits, own, label)) and variants.test(commit, {}, own, name).ok:
            return True
        if not _noticed(variants.test(commit, edits, job.tests, label)):
            return False
        return _noticed(variants.test(variants.passing(commit, name), edits, job.tests, label))

    def _question(self, side: _Side, trials: Sequence[Trial], where: str) -> Question:
        paths = tuple(dict.fromkeys(each.path for each in trials))
        return Question(
            Reason.UNTESTED_MERGE,
            paths,
            f"it merges in {listing(paths)} only by a trial, and the tests pass without {side.name}'s change"
            + (" there" if where else ""),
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
        versions = (_code_alone(job.plane, path, each) for each in (base or b"", left, right))
        return len(merge_file(job.plane, path, *versions).places)

    def _sides(self, paths: Sequence[str]) -> Iterator[_Side]:
        """The worker, then each landing that its work meets in a trial."""
        job, step = self.variants.job, self.step
        changed_by = self.variants.changed
        yield _Side(step.intent_id, self.onto, changed_by(self.onto, step.tree))
        names = listing([*self.earlier.values()]) if self.earlier else job.target
        everything = _Side(names, step.snapshot_commit, changed_by(self.base, self.onto))
        history = changed_paths(job.repo, self.base, self.onto)
        commits = [commit for commit, changed in history if not changed.isdisjoint(paths)]
        if len(commits) > MAX_LANDINGS:
            commits = []
        counts = [sum(self._places_in_code(path, commit) or 0 for path in paths) for commit in commits]
        met = [commit for commit, now, was in zip(commits, counts, [0, *counts], strict=False) if now > was]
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
        return _Side(name, tree, self.variants.changed(parents[0], commit)) if tree else None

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

    def _without_definitions(self, whole: Edits, trials: Sequence[Trial]) -> Edits:
        """The part of `whole` that lies in the merged definitions. All of it, if it does not come apart."""
        job, edits = self.variants.job, {}
        trials = [each for each in trials if not _LIST_OF_NAMES.search(each.symbol)]
        for path in {each.path for each in trials}.intersection(whole):
            edit, merged = whole[path], job.repo.read(self.step.tree, path)
            absent = edit if isinstance(edit, bytes) else self.variants.read(edit)
            if absent is None or merged is None:
                return whole
            lines = [each.line for each in trials if each.path == path]
            if (content := _revert_at(job.plane.extractor(path), merged, absent, lines)) != merged:
                edits[path] = content
        return edits or whole


def _noticed(result: TestResult) -> bool:
    """A side's tests often do not even compile without it, and `setup` may be what compiles them."""
    hung = any(run.returncode == TIMED_OUT for run in result.runs)
    return hung or result.status in (Status.FAILED, Status.SETUP_FAILED)


def _places(trials: Sequence[Trial]) -> str:
    return listing(list(dict.fromkeys(f"`{each.symbol}`" if each.symbol else each.path for each in trials)))


def _code_alone(plane: Plane, path: str, content: bytes) -> bytes:
    """Without tests and comments, and with empty docstrings."""
    if not (extractor := plane.extractor(path)):
        return content
    content = inline_tests.without_tests(plane, path, content)
    rules, pieces, at = extractor.rules, [], 0
    stack: list[tuple[str, Node]] = [("", extractor.parse(content))]
    while stack:
        parent, node = stack.pop()
        is_comment = node.type in rules.comments
        if is_comment or f"{parent}>{node.type}" in rules.prose:
            line_end = b"\n" if content[node.start_byte : node.end_byte].endswith(b"\n") else b""
            pieces += [content[at : node.start_byte], line_end if is_comment else b'""']
            at = node.end_byte
        else:
            holder = parent if node.type in rules.inlined else node.type
            stack += [(holder, child) for child in reversed(node.children)]
    lines = b"".join([*pieces, content[at:]]).split(b"\n")
    return b"".join(line.rstrip() + b"\n" for line in lines if line.strip())


def _revert_at(extractor: Extractor | None, merged: bytes, absent: bytes, lines: Sequence[int]) -> bytes:
    """`merged`, with the definitions around these lines as `absent` has them."""
    if not extractor:
        return absent
    ours, theirs = extractor.outline(merged), extractor.outline(absent)
    changes, spans = line_changes(merged, absent), set()
    for line in lines:
        holders = inline_tests.around(ours.definitions, line)
        holder = next((each for each in holders if each.kind in _FUNCTIONS), None)
        if holder and (other := _counterpart(holder, ours.definitions, theirs.definitions)):
            spans.add((holder.start_line, holder.end_line + 1, other.start_line, other.end_line + 1))
        elif changes:  # outside a function, the nearest change stands for the place
            old, removed, new, added = min(changes, key=lambda c: max(c[0] - line, line - c[0] - c[1], 0))
            spans.add((old, old + removed, new, new + added))
    result, source, limit = merged.split(b"\n"), absent.split(b"\n"), len(merged)
    for start, end, other_start, other_end in sorted(spans, reverse=True):
        if end > limit:
            return absent
        result[start - 1 : end - 1], limit = source[other_start - 1 : other_end - 1], start
    content = b"\n".join(result)
    return absent if extractor.outline(content).has_errors > ours.has_errors else content


def _counterpart(
    one: Definition, ours: Sequence[Definition], theirs: Sequence[Definition]
) -> Definition | None:
    """The same definition in another version. Overloads share a name, so they are matched from the last."""
    same, others = ([each for each in side if each.qualified == one.qualified] for side in (ours, theirs))
    return dict(zip(reversed(same), reversed(others), strict=False)).get(one)
