"""The target's tree without one landing.

A revert is a merge whose base has the landing and whose other side lacks it. That alone would take out
whatever somebody else wrote too, as when ann and bob both add `import os`. So work that was written without
the landing is first merged again into both.
"""

from collections.abc import Collection, Iterator
from functools import cached_property

import attrs

from interlock import Plane
from interlock_git.ancestry import descendants
from interlock_git.repo import Repo
from interlock_git.trees import edit_tree, entry_at
from interlock_land.culprits import OTHER_ORDERS
from interlock_land.undo.landings import Landings
from interlock_land.undo.past import PastLanding
from interlock_merge.checks.conflict import Conflict
from interlock_merge.checks.lockfiles import lockfile_command
from interlock_merge.commits import MergedTree, merge_commits
from interlock_merge.reverts import Revert, revert
from interlock_merge.trees import changes_between
from interlock_work.content import WORD, file_has
from interlock_work.history import commits_beyond


@attrs.frozen
class Pair:
    """Two trees that differ by the landing alone."""

    having: str
    lacking: str


@attrs.frozen
class Reverted(Revert):
    # By worker, the files where some of the change is its own too, and stays.
    shared: dict[str, tuple[str, ...]] = attrs.Factory(dict)


@attrs.frozen(slots=False)
class Reverter:
    landings: Landings
    landing: PastLanding

    @property
    def plane(self) -> Plane:
        return self.landings.plane

    @property
    def repo(self) -> Repo:
        return self.landings.repo

    @cached_property
    def others(self) -> list[PastLanding]:
        return self.landings.since(self.landing)

    def at(self, tip: str) -> Reverted:
        """Take the landing out of a commit that has it."""
        pair, shared, not_merged = self._start, dict[str, tuple[str, ...]](), []
        for other in (each for each in self._independent if self.repo.is_ancestor(each.commit, tip)):
            if (both := self._with(pair, other)) is None:
                not_merged.append(other)
                continue
            if paths := self._shared(pair, both):
                shared[other.name] = paths
            pair = both
        found = revert(self.plane, tip, pair.having, pair.lacking, (self.landings.target, "the undo"))
        merged = found.merged
        if merged.tree and (lost := [c for each in not_merged for c in self._lost(each, tip, merged.tree)]):
            merged = attrs.evolve(merged, tree=None, conflicts=tuple(lost))
        return Reverted(merged, found.kept_imports, shared)

    @cached_property
    def _paths(self) -> frozenset[str]:
        return frozenset(changes_between(self.repo, self._start.lacking, self._start.having))

    @cached_property
    def _onto(self) -> str:
        """The target before the landing, unless that had some of this work already.

        It has if agents borrowed from each other, or if an earlier undo kept a change for this one's sake.
        """
        landings, own = self.landings, self.landing
        paths = changes_between(self.repo, own.base, own.snapshot).keys()
        ahead = commits_beyond(self.repo, own.base, [own.onto]) if own.onto else ()
        for each in (each for each in self.others if each.commit in ahead):
            overlaps = not paths.isdisjoint(changes_between(self.repo, each.base, each.snapshot))
            if landings.borrowed(each, own) or (overlaps and landings.reverted_by(each)):
                return ""
        return own.onto

    @cached_property
    def _start(self) -> Pair:
        own, repo = self.landing, self.repo
        if self._onto:
            paths = changes_between(repo, own.base, own.snapshot).keys()
            merged = self._merge_as_landed(self._onto, own, own.snapshot, paths)
            if merged.tree:
                locks = {each.path: entry_at(repo, own.commit, each.path) for each in merged.lockfiles}
                return Pair(edit_tree(repo, merged.tree, locks), self._onto)
            if repo.parents(own.commit) == [self._onto, own.snapshot]:  # a person resolved that merge
                return Pair(own.commit, self._onto)
        return Pair(own.snapshot, own.base)

    def _merge_as_landed(self, onto: str, work: PastLanding, tree: str, paths: Collection[str]) -> MergedTree:
        """Of the orders of a trial merge, the one that landed."""
        first = merge_commits(self.plane, onto, tree, base=work.base)
        for order in range(min(first.other_orders, OTHER_ORDERS) + 1):
            merged = merge_commits(self.plane, onto, tree, base=work.base, order=order) if order else first
            if merged.tree and changes_between(self.repo, merged.tree, work.commit).keys().isdisjoint(paths):
                return merged
        return first

    @cached_property
    def _independent(self) -> list[PastLanding]:
        """The work on the target that was written without the landing and changes its files, oldest first."""
        repo, landings, own = self.repo, self.landings, self.landing
        later = descendants(repo, own.commit, landings.tip)
        since = commits_beyond(repo, self._onto or own.base, [landings.tip])
        found = {each.snapshot: each for each in self.others if each.commit in since}
        for commit, parents in list(later.items())[1:]:
            for side in (each for each in parents if each not in later and each not in found):
                if base := repo.merge_base(side, own.snapshot, *(each for each in parents if each in later)):
                    found[side] = PastLanding("", base, side, commit)
        position = {commit: at for at, commit in enumerate(later)}
        return [
            each if each.name else attrs.evolve(each, name=landings.author(each.commit, self.others))
            for each in sorted(found.values(), key=lambda each: position.get(each.commit, -1))
            if each.base not in later and self._files(each)
            if not (repo.is_ancestor(own.commit, each.base) or landings.reverted_by(each))
        ]

    def _files(self, work: PastLanding) -> list[str]:
        """Those of the landing's files that other work changes too. A lockfile is regenerated instead."""
        paths = self._paths.intersection(changes_between(self.repo, work.base, work.snapshot))
        return sorted(path for path in paths if not lockfile_command(self.plane, path))

    def _with(self, pair: Pair, work: PastLanding) -> Pair | None:
        repo, paths = self.repo, self._files(work)
        tree = edit_tree(repo, work.base, {path: entry_at(repo, work.snapshot, path) for path in paths})
        having = self._merge_as_landed(pair.having, work, tree, paths).tree
        lacking = having and merge_commits(self.plane, pair.lacking, tree, base=work.base).tree
        return Pair(having, lacking) if having and lacking else None

    def _shared(self, before: Pair, after: Pair) -> tuple[str, ...]:
        """The files from which fewer words go, now that other work is merged into both."""

        def removed(pair: Pair, path: str) -> int:
            having, lacking = (self.repo.read(tree, path) or b"" for tree in (pair.having, pair.lacking))
            return len(WORD.findall(having)) - len(WORD.findall(lacking))

        return tuple(path for path in sorted(self._paths) if removed(before, path) != removed(after, path))

    def _lost(self, work: PastLanding, tip: str, tree: str) -> Iterator[Conflict]:
        changes = changes_between(self.repo, work.base, work.snapshot)
        for path in self._files(work):
            had, has = (
                file_has(self.plane, entry_at(self.repo, t, path), changes[path]) for t in (tip, tree)
            )
            if had and not has:
                yield Conflict("text", path, 0, "", f"the undo would take out what {work.name} wrote too")
