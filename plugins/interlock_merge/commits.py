"""Merges two commits in the object database: git for the shape of the tree, structure for the files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import attrs

from interlock.errors import InvalidInput
from interlock_git import trees
from interlock_git.merging import Message, TreeMerge, Unmerged, merge_trees
from interlock_git.process import GitError
from interlock_git.repo import repo_of
from interlock_git.text import is_binary
from interlock_git.trees import Delta, Entry
from interlock_merge.checks.conflict import Conflict
from interlock_merge.checks.lockfiles import lockfile_command, unregenerated
from interlock_merge.checks.run import check_merge
from interlock_merge.checks.versions import Ancestor, Merge, Side, Version
from interlock_merge.results import FileMerge, Tier
from interlock_merge.results import Trial as Trial

if TYPE_CHECKING:
    from interlock import Plane

MAX_SPAN_LINES = 60
# Values of the `merge` attribute that leave a file to us. Any other names a driver, whose result stands.
_OURS_TO_MERGE = ("unspecified", "set", "text", "interlock")
_COMMIT_ID = re.compile(r"[0-9a-f]{40,64}")
_OF_CONTENT = ("CONFLICT (contents)", "CONFLICT (binary)")
_MERGED_BASES: dict[tuple[object, ...], str] = {}
_MAX_MERGED_BASES = 1024


@attrs.frozen
class Lockfile:
    """A file to regenerate, by running `command` in its folder, before the tree is tested or used."""

    path: str
    command: str


@attrs.frozen
class MergedTree:
    tree: str | None  # None if there is any conflict
    marked_tree: str  # the same tree or, on a conflict, one with markers in the files whose text conflicts
    base: str
    trials: tuple[Trial, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    lockfiles: tuple[Lockfile, ...] = ()
    other_orders: int = 0  # `order` may go from 1 to this


def merge_commits(
    plane: "Plane",
    left: str,
    right: str,
    *,
    names: tuple[str, str] = ("left", "right"),
    order: int = 0,
    base: str | None = None,
) -> MergedTree:
    """Merge two commits from their common ancestor. Given `base`, all three may be trees."""
    repo = repo_of(plane)
    if order < 0:
        raise InvalidInput(f"there is no order {order}", hint="Orders count from 0.")
    if base is None:
        bases = repo.merge_bases(left, right)
        if not bases:
            hint = (
                "Run `git fetch --unshallow`." if repo.shallow else "Start the work from the target branch."
            )
            raise GitError(f"{names[0]} and {names[1]} share no history", hint=hint)
        ancestor, explicit = _one_base(plane, bases), len(bases) > 1
    else:
        ancestor = repo.resolve(base) or trees.commit_tree(repo, repo.tree(base), [], "base", fixed=True)
        explicit = True
    deltas = [trees.diff(repo, ancestor, side, renames=True) for side in (left, right)]
    if not all(deltas):
        tree = repo.tree(left if deltas[0] else right)
        return MergedTree(tree, tree, ancestor)
    by_git = merge_trees(repo, left, right, base=ancestor if explicit else None)
    merger = _Merger(plane, names, ancestor, deltas, by_git)
    result = merger.merge(order)
    # An order that puts an argument on the wrong parameter is no reason to refuse while another is left.
    if result.conflicts and all(conflict.kind == "signature" for conflict in result.conflicts):
        for other in range(order + 1, result.other_orders + 1):
            if not (retry := merger.merge(other)).conflicts:
                return retry
    return result


def common_base(plane: "Plane", ours: Sequence[str], theirs: Sequence[str]) -> str | None:
    """The commit that a merge of all `ours` and a merge of all `theirs` both start from, if there is one."""
    repo = repo_of(plane)
    few, many = sorted((ours, theirs), key=len)
    bases = repo.independent([base for commit in few for base in repo.merge_bases(commit, *many)])
    return _one_base(plane, bases) if bases else None


def _one_base(plane: "Plane", bases: Sequence[str]) -> str:
    """Several best ancestors count as their own merge: ours, as git's has markers where ours has none."""
    if not bases[1:]:
        return bases[0]
    repo = repo_of(plane)
    key = repo.common_dir, *sorted(bases)
    if (known := _MERGED_BASES.get(key)) and repo.resolve(known):  # no ref keeps it from being pruned
        return known
    # The result depends on their order, and admission and landing must get the same one.
    merged, *others = repo.oldest_first(bases)  # as they would have landed
    for other in others:
        start = None if repo.related(merged, other) else trees.empty_tree(repo)
        tree = merge_commits(plane, merged, other, base=start).marked_tree
        merged = trees.commit_tree(repo, tree, [merged, other], "base", fixed=True)
    if len(_MERGED_BASES) >= _MAX_MERGED_BASES:
        _MERGED_BASES.clear()
    _MERGED_BASES[key] = merged
    return merged


class _Merger:
    def __init__(
        self,
        plane: "Plane",
        names: tuple[str, str],
        base: str,
        deltas: Sequence[list[Delta]],
        by_git: TreeMerge,
    ) -> None:
        self._plane, self._repo, self._names, self._base = plane, repo_of(plane), names, base
        self._deltas, self._by_git = deltas, by_git
        self._outcome = trees.diff(self._repo, base, by_git.tree)
        self._shared = self._changed_by_both()
        entries = [
            e for d in self._read_by_checks([*deltas[0], *deltas[1], *self._outcome]) for e in (d.old, d.new)
        ]
        entries += [e for file in self._shared for e in (file.base, file.ours, file.theirs)]
        self._blobs = self._repo.blobs(entry.oid for entry in entries if entry and entry.regular)
        self._ancestor = Ancestor(plane, base)

    def _read_by_checks(self, deltas: Sequence[Delta]) -> list[Delta]:
        """Source files and their manifests. Of the rest, which may be large, only the names matter."""
        extractors = {delta.path: self._plane.extractor(delta.path) for delta in deltas}
        manifests = {extractor.names.manifest for extractor in extractors.values() if extractor}
        return [d for d in deltas if extractors[d.path] or d.path.rpartition("/")[2] in manifests]

    def _changed_by_both(self) -> list[Unmerged]:
        """The files, under their merged names, that the sides gave different new contents."""
        left, right = ({d.renamed_from or d.path: d for d in deltas} for deltas in self._deltas)
        merged = {delta.path for delta in self._outcome if delta.new}
        found = {}
        for origin in left.keys() & right.keys():
            one, other = left[origin], right[origin]
            if (path := one.path if one.renamed_from else other.path) in merged:
                found[path] = Unmerged(path, one.old, one.new, other.new)
        found |= {file.path: file for file in self._by_git.unmerged}
        return [file for _, file in sorted(found.items()) if _has_two_texts(file)]

    def _drivers(self) -> dict[str, str]:
        return self._repo.main.attribute("merge", [file.path for file in self._shared])

    def _content(self, entry: Entry | None) -> bytes:
        return self._blobs.get(entry.oid, b"") if entry else b""

    def merge(self, order: int) -> MergedTree:
        texts: dict[str, FileMerge] = {}
        edits: dict[str, bytes] = {}
        conflicts: list[Conflict] = []
        lockfiles: list[Lockfile] = []
        drivers, unmerged = self._drivers(), {file.path for file in self._by_git.unmerged}
        for file in self._shared:
            path = file.path
            base, left, right = map(self._content, (file.base, file.ours, file.theirs))
            if command := lockfile_command(self._plane, path):
                lockfiles.append(Lockfile(path, command))
                if path in unmerged:  # the tool needs something that it can read
                    edits[path] = left
            elif drivers[path] not in _OURS_TO_MERGE and path not in unmerged and drivers[path] != "union":
                continue
            elif refusal := unregenerated(self._plane, path, self._names):
                conflicts.append(refusal)
            elif drivers[path] in _OURS_TO_MERGE and not any(map(is_binary, (base, left, right))):
                from interlock_merge.files import merge_file  # slow to load, and most merges need none

                texts[path] = merge_file(self._plane, path, base, left, right, names=self._names, order=order)
                edits[path] = texts[path].content
        conflicts += [c for path, text in texts.items() for c in _text_conflicts(path, text)]
        conflicts += self._tree_conflicts({*edits, *(conflict.path for conflict in conflicts)})
        conflicts += check_merge(self._versions(edits, {conflict.path for conflict in conflicts}))
        tree = trees.edit_tree(self._repo, self._by_git.tree, edits) if edits else self._by_git.tree
        trials = [
            Trial(path, place.line, place.symbol or "", place.reason)
            for path, text in texts.items()
            for place in text.places
            if place.tier is Tier.TRIAL
        ]
        return MergedTree(
            tree=None if conflicts else tree,
            marked_tree=tree,
            base=self._base,
            trials=tuple(trials),
            conflicts=tuple(conflicts),
            lockfiles=tuple(lockfiles),
            other_orders=max((text.other_orders for text in texts.values()), default=0),
        )

    def _tree_conflicts(self, handled: set[str]) -> Iterator[Conflict]:
        """What git refused and no merge of text settles: deletions, renames, modes, binaries, submodules."""
        both, told = " and ".join(self._names), set(handled)
        for file in self._shared:
            if file.base is None and file.ours and file.theirs and file.ours.mode != file.theirs.mode:
                yield Conflict(
                    "tree", file.path, 0, "", f"{both} both add {file.path}, only one as executable"
                )
        for message in self._by_git.messages:
            paths = message.paths
            if message.kind.startswith("CONFLICT") and not (message.kind in _OF_CONTENT and paths[0] in told):
                told.update(paths)
                path = _COMMIT_ID.sub("", paths[0]).removesuffix("~")  # git sets a file aside as `PATH~ID`
                yield Conflict("tree", path, 0, "", self._explain(path, message))
        for file in self._by_git.unmerged:
            if file.path not in told:
                yield Conflict("tree", file.path, 0, "", f"{both} both changed {file.path}")

    def _explain(self, path: str, message: Message) -> str:
        for side, deltas in enumerate(self._deltas):
            if "/delete" in message.kind and any(d.new is None and d.path in message.paths for d in deltas):
                verb = "renamed" if "rename" in message.kind else "changed"
                return (
                    f"{self._names[side]} deleted {message.paths[-1]}, which {self._names[1 - side]} {verb}"
                )
        detail = _COMMIT_ID.sub("one side", message.text.partition("): ")[2] or message.text)
        detail = "its versions cannot be merged as text" if message.kind in _OF_CONTENT else detail
        return f"{' and '.join(self._names)} both changed {path}: {detail}"

    def _versions(self, edits: Mapping[str, bytes], conflicted: set[str]) -> Merge:
        """The project as the checks see it, with the files that already conflict as they were."""

        def changes(deltas: Sequence[Delta]) -> dict[str, bytes | None]:
            found: dict[str, bytes | None] = {d.renamed_from: None for d in deltas if d.renamed_from}
            found |= {d.path: self._content(d.new) if d.new else None for d in deltas}
            return {path: content for path, content in found.items() if path not in left_out}

        everything = [*self._deltas[0], *self._deltas[1]]
        left_out = conflicted | {d.renamed_from for d in everything if d.path in conflicted}
        sides = []
        for name, own, other in zip(self._names, self._deltas, self._deltas[::-1], strict=True):
            moved = {delta.renamed_from for delta in own}
            paths = {d.path: d.renamed_from for d in other if d.renamed_from and d.renamed_from not in moved}
            sides.append(Side(name, Version(self._ancestor, changes(own)), paths))
        merged = changes(self._outcome) | {path: text for path, text in edits.items() if path not in left_out}
        old: dict[str, bytes | None] = {
            d.renamed_from: self._content(d.old) for d in everything if d.renamed_from
        }
        for delta in everything:
            old.setdefault(
                delta.path, self._content(delta.old) if delta.old and not delta.renamed_from else None
            )
        self._ancestor.remember({path: text for path, text in old.items() if text != b""})
        return Merge(Version(self._ancestor, old), sides[0], sides[1], Version(self._ancestor, merged))


def _has_two_texts(file: Unmerged) -> bool:
    base, ours, theirs = file.base, file.ours, file.theirs
    if not (ours and theirs and ours.regular and theirs.regular) or (base and not base.regular):
        return False
    return len({base and base.oid, ours.oid, theirs.oid}) == 3


def _text_conflicts(path: str, text: FileMerge) -> Iterator[Conflict]:
    if text.tier is not Tier.CONFLICT:
        return
    lines = text.content.decode(errors="replace").split("\n")
    for place in text.places:
        if place.tier is Tier.CONFLICT:
            where = f"`{place.symbol}` at {path}:{place.line}" if place.symbol else f"{path}:{place.line}"
            span = _span(lines, place.line)
            yield Conflict("text", path, place.line, place.symbol or "", f"{where}: {place.reason}", span)


def _span(lines: Sequence[str], line: int) -> str:
    """The marked-up lines that start at or after a line."""
    start = next((n for n in range(max(line - 1, 0), len(lines)) if lines[n].startswith("<<<<<<<")), None)
    if start is None:
        return ""
    end = next((n for n in range(start, len(lines)) if lines[n].startswith(">>>>>>>")), len(lines) - 1)
    shown = list(lines[start : end + 1])
    if len(shown) > MAX_SPAN_LINES:
        half = MAX_SPAN_LINES // 2
        shown[half:-half] = [f"... {len(shown) - 2 * half} more lines"]
    return "\n".join(shown) + "\n"
