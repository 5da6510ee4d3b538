"""Merging one worker onto the target and the workers before it, without a checkout."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import attrs

from interlock.errors import InterlockError
from interlock.wording import listing
from interlock_git.trees import commit_tree, edit_tree, entries
from interlock_land.evidence import Step
from interlock_land.job import FrozenWorker, Job, Refusal, Result
from interlock_land.results.tester import Tester
from interlock_merge.checks.lockfiles import from_root
from interlock_merge.commits import MergedTree, merge_commits
from interlock_work.history import merge_base
from interlock_work.obstacle_kinds import UNMERGED, stops_landing


@attrs.define
class Merger:
    job: Job
    tester: Tester  # its checkout regenerates lockfiles
    excluded: dict[str, Refusal] = attrs.Factory(dict)  # by worker, why it may not merge onto anything
    _trees: dict[tuple[str, str, int], MergedTree] = attrs.Factory(dict)
    _steps: dict[tuple[str, str, int], Step | Refusal] = attrs.Factory(dict)

    def merge(self, onto: str, before: Sequence[str], worker: FrozenWorker, order: int = 0) -> Step | Refusal:
        """`onto` is the target with the workers named in `before`. `order` picks among trial merges."""
        key = (onto, worker.name, order)
        if key not in self._steps:
            self._steps[key] = self._merge(onto, before, worker, order)
        return self.excluded.get(worker.name) or self._steps[key]

    def merge_ahead(self, workers: Iterable[FrozenWorker]) -> str | None:
        """The commit that has them all, if that takes no command: the work has yet to be verified."""
        onto, before = self.job.tip, list[str]()
        with suppress(InterlockError):  # it is raised again if that merge is needed
            for worker in workers:
                if not self._is_on(onto, worker) and self._merged(onto, before, worker, 0).lockfiles:
                    return None
                if isinstance(step := self.merge(onto, before, worker), Refusal):
                    return None
                onto, before = step.commit, [*before, worker.name]
            return onto
        return None

    def base(self, onto: str, worker: FrozenWorker) -> str:
        bases = worker.bases
        return merge_base(self.job.plane, [onto, *bases.theirs[1:]], [worker.snapshot.commit, *bases.ours])

    def _merge(self, onto: str, before: Sequence[str], worker: FrozenWorker, order: int) -> Step | Refusal:
        snapshot = worker.snapshot
        if self._is_on(onto, worker):  # a fast-forward
            return Step(worker.name, snapshot.commit, snapshot.commit, snapshot.tree, merge_base=onto)
        merged = self._merged(onto, before, worker, order)
        return self.refusal(merged, before) or self._commit(onto, worker, merged, order)

    def _is_on(self, onto: str, worker: FrozenWorker) -> bool:
        return self.job.repo.is_ancestor(onto, worker.snapshot.commit)

    def _merged(self, onto: str, before: Sequence[str], worker: FrozenWorker, order: int) -> MergedTree:
        job, commit = self.job, worker.snapshot.commit
        if (key := (onto, worker.name, order)) not in self._trees:
            names = ("+".join([job.target, *before][:4]) + ("+..." if len(before) > 3 else ""), worker.name)
            base = self.base(onto, worker)
            self._trees[key] = merge_commits(job.plane, onto, commit, names=names, order=order, base=base)
        return self._trees[key]

    def refusal(self, merged: MergedTree, before: Sequence[str] = ()) -> Refusal | None:
        if not stops_landing(merged.conflicts, merged.trials, has_tests=bool(self.job.tests.commands)):
            return None
        if conflicts := merged.conflicts:
            paths = list(
                dict.fromkeys(path for each in conflicts for path in (each.path, each.related) if path)
            )
            shown = []
            for each in conflicts[:20]:
                place = f"{each.path}:{each.line}" if each.line else each.path
                shown.append(f"{place}: {each.message.removeprefix(f'{place}: ')}\n{each.span}".rstrip())
            unmerged = any(each.kind in UNMERGED for each in conflicts)
            sync = "interlock sync --markers" if unmerged else "interlock sync"
            hint = f"Resolve it in its worktree after `{sync}`, then land it again."
            reason = f"it conflicts in {listing(paths)}"
            return Refusal(Result.CONFLICT, reason, hint, "\n".join(shown), tuple(paths), tuple(before))
        paths = sorted({trial.path for trial in merged.trials})
        reason = f"it merges in {listing(paths)} only by a trial, and no tests are set to vouch for that"
        details = "\n".join(f"{trial.path}:{trial.line}: {trial.reason}" for trial in merged.trials[:20])
        hint = "Give a test command with --test, or as `test` in .interlock.toml."
        return Refusal(Result.CONFLICT, reason, hint, details, tuple(paths), tuple(before))

    def _commit(self, onto: str, worker: FrozenWorker, merged: MergedTree, order: int) -> Step | Refusal:
        repo, parents = self.job.repo, [onto, worker.snapshot.commit]
        if isinstance(tree := self.regenerated(merged, parents), Refusal):
            return tree
        commit = commit_tree(repo, tree, parents, f"Merge {worker.name} into {self.job.target}")
        lockfiles = tuple(lockfile.path for lockfile in merged.lockfiles)
        return Step(
            worker.name,
            parents[1],
            commit,
            tree,
            order,
            merged.other_orders,
            merged.trials,
            lockfiles,
            merged.base,
        )

    def regenerated(self, merged: MergedTree, parents: Sequence[str]) -> str | Refusal:
        """The merged tree with its lockfiles regenerated. Whatever else the commands write is left out."""
        if not merged.lockfiles:
            return merged.marked_tree
        commit = commit_tree(self.job.repo, merged.marked_tree, parents, "Merge", fixed=True)
        repo, paths = self.tester.checkout.check_out(commit), [lockfile.path for lockfile in merged.lockfiles]
        for lockfile in merged.lockfiles:
            self.job.plane.progress(f"Regenerating {lockfile.path}: {lockfile.command}")
            outcome = self.tester.checkout.run(
                from_root(lockfile.path, lockfile.command), repo, self.job.tests.writable()
            )
            if not outcome.passed:
                reason = f"`{lockfile.command}` could not regenerate {lockfile.path}"
                hint = "Make the two sets of dependencies agree, then land it again."
                return Refusal(Result.CONFLICT, reason, hint, outcome.output, (lockfile.path,))
        made = entries(repo, self.tester.checkout.changes(repo, commit)[0], paths)
        return edit_tree(self.job.repo, commit, {path: made.get(path) for path in paths})
