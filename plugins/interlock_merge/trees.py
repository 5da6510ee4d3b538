"""Merges two trees in memory: each shared file by its structure, then the checks across files."""

import posixpath
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import attrs
from cachetools import LRUCache, cached

from interlock_git import trees
from interlock_git.files import blob_id
from interlock_git.merging import Message, TreeMerge, Unmerged, merge_trees
from interlock_git.repo import Repo, repo_of
from interlock_git.text import is_binary
from interlock_git.trees import FILE, SUBMODULE, Delta, Entry, entry_at, folders_of
from interlock_merge.checks.conflict import Conflict
from interlock_merge.checks.lockfiles import lockfile_command, unregenerated
from interlock_merge.checks.run import check_merge
from interlock_merge.checks.versions import Ancestor, Merge, Side, Version
from interlock_merge.results import FileMerge, Tier, Trial

if TYPE_CHECKING:
    from interlock import Plane

MAX_SPAN_LINES = 60
# Values of the `merge` attribute that leave a file to us. Any other names a driver, whose result stands.
_OURS_TO_MERGE = ("unspecified", "set", "text", "interlock")
_COMMIT_ID = re.compile(r"[0-9a-f]{40,64}")
_OF_CONTENT = ("CONFLICT (contents)", "CONFLICT (binary)")
_PLAIN_WORDS = {
    "CONFLICT (contents)": "its versions cannot be merged as text",
    "CONFLICT (binary)": "its versions are binary, and cannot be merged as text",
    "CONFLICT (file/directory)": "one has it as a file, and the other as a folder",
}
# By the ids of the three versions. None stands for a binary file.
_FILE_MERGES: LRUCache[object, FileMerge | None] = LRUCache(
    8_000_000, lambda merge: 10_000 + len(merge.content if merge else b"")
)
_FILE_MERGES_LOCK = threading.Lock()

Files = Mapping[str, Entry | None]  # by path; None is a deleted file


@attrs.frozen(eq=False)
class Overlay:
    """A tree or commit with some files replaced. Unlike a new tree, it leaves no object in git."""

    start: str
    files: Files = attrs.Factory(dict)
    texts: Mapping[str, bytes] = attrs.Factory(dict)  # by blob id, merged contents that git does not have

    def entry(self, repo: Repo, path: str) -> Entry | None:
        return self.files[path] if path in self.files else entry_at(repo, self.start, path)

    def changes(self, repo: Repo, base: str) -> dict[str, Delta]:
        """What differs from a commit, by path. A rename is a deletion and an addition."""
        found = dict(changes_between(repo.main, base, self.start))
        for path, new in self.files.items():
            if (old := entry_at(repo, base, path)) == new:
                found.pop(path, None)
            else:
                found[path] = Delta(path, old, new)
        return found


# By their paths, so that each of many agents has room. Sixteen of the largest fit too.
@cached(LRUCache(16_000, getsizeof=lambda changes: min(len(changes) + 1, 1000)), lock=threading.Lock())
def changes_between(repo: Repo, old: str, new: str) -> Mapping[str, Delta]:
    """By path, what differs between two trees or commits. They must be ids, as the result is cached."""
    return {delta.path: delta for delta in trees.diff(repo, old, new)}


@attrs.frozen
class Lockfile:
    """A file to regenerate, by running `command` in its folder, before the tree is tested or used."""

    path: str
    command: str


@attrs.frozen
class Merged:
    result: Overlay  # with markers in the files whose text conflicts
    trials: tuple[Trial, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    lockfiles: tuple[Lockfile, ...] = ()
    other_orders: int = 0  # `order` may go from 1 to this


class TreeMerger:
    """Merges overlays. `missing` gives the content of a file whose blob git does not have."""

    def __init__(self, plane: "Plane", missing: Callable[[str, Entry], bytes | None] | None = None) -> None:
        self.plane, self.repo, self._missing = plane, repo_of(plane).main, missing
        self._drivers: dict[str, str] = {}

    def merge(
        self,
        base: str,
        left: Overlay,
        right: Overlay,
        names: tuple[str, str],
        *,
        order: int = 0,
        checks: bool = True,
    ) -> Merged:
        """Without `checks`, only the conflicts of text and of the tree's shape are found."""
        changes = [side.changes(self.repo, base) for side in (left, right)]
        if not all(changes):
            return Merged(left if changes[0] else right)
        merge = _Merge(self, base, (left, right), changes, names, checks)
        merged = merge.in_order(order)
        # If both sides add a parameter, a call may suit only one order of the two, so try the other orders.
        if merged.conflicts and all(conflict.kind == "signature" for conflict in merged.conflicts):
            for other in range(order + 1, merged.other_orders + 1):
                if not (retry := merge.in_order(other)).conflicts:
                    return retry
        return merged

    def overlay(self, base: str, contents: Mapping[str, bytes | None]) -> Overlay:
        """A commit with files replaced by these contents, or deleted by None."""
        files: dict[str, Entry | None] = dict.fromkeys(contents)
        texts = {}
        for path, content in contents.items():
            if content is not None:
                old, oid = entry_at(self.repo, base, path), blob_id(content, base)
                files[path], texts[oid] = Entry(old.mode if old else FILE, oid), content
        return Overlay(base, files, texts)

    def store(self, overlay: Overlay) -> str:
        """Write it to git, and return its tree."""
        files = dict(overlay.files)
        blobs = {path: entry for path, entry in files.items() if entry and entry.mode != SUBMODULE}
        found = self.repo.objects([entry.oid for entry in blobs.values()], contents=False)
        absent = [file for file, item in zip(blobs.items(), found, strict=True) if item is None]
        contents = self.read(absent, overlay.texts)
        oids = trees.write_blobs(self.repo, [contents[entry.oid] for _, entry in absent])
        files |= {path: Entry(entry.mode, oid) for (path, entry), oid in zip(absent, oids, strict=True)}
        return trees.edit_tree(self.repo, overlay.start, files)

    def read(self, files: Collection[tuple[str, Entry]], texts: Mapping[str, bytes]) -> dict[str, bytes]:
        """Contents by blob id."""
        found = self.repo.blobs(entry.oid for _, entry in files if entry.oid not in texts)
        for path, entry in files:
            if entry.oid not in found:
                content = texts.get(entry.oid)
                found[entry.oid] = content or (self._missing and self._missing(path, entry)) or b""
        return found

    def drivers(self, paths: Iterable[str]) -> Mapping[str, str]:
        """The `merge` attribute, as the main checkout sets it: work never chooses how it is merged."""
        self._drivers |= self.repo.attribute("merge", [path for path in paths if path not in self._drivers])
        return self._drivers


class _Merge:
    def __init__(
        self,
        merger: TreeMerger,
        base: str,
        sides: tuple[Overlay, Overlay],
        changes: Sequence[Mapping[str, Delta]],
        names: tuple[str, str],
        checks: bool,
    ) -> None:
        self._merger, self._plane, self._repo = merger, merger.plane, merger.repo
        self._base, self._names, self._checks = base, names, checks
        left, right = changes
        self._texts = {**sides[0].texts, **sides[1].texts}
        self._shared = self._changed_by_both(left, right, left.keys() & right.keys())
        if self._needs_git(sides, changes):
            stored = [merger.store(side) for side in sides]
            self._deltas = [trees.diff(self._repo, base, tree, renames=True) for tree in stored]
            self._by_git = merge_trees(self._repo, *stored, base=base)
            self._start = Overlay(self._by_git.tree)
            self._shared = self._shared_after_renames()
        else:
            self._deltas = [list(each.values()) for each in changes]
            self._by_git = TreeMerge("", (), ())
            files = {**sides[0].files, **{path: delta.new for path, delta in right.items()}}
            self._start = Overlay(sides[0].start, files)

    @staticmethod
    def _changed_by_both(
        left: Mapping[str, Delta], right: Mapping[str, Delta], paths: Iterable[str]
    ) -> list[Unmerged]:
        files = (Unmerged(path, left[path].old, left[path].new, right[path].new) for path in sorted(paths))
        return [file for file in files if file.ours is None or file.ours != file.theirs]

    def _needs_git(self, sides: Sequence[Overlay], changes: Sequence[Mapping[str, Delta]]) -> bool:
        """Git settles all but the text of a file: renames, deletions, modes, drivers, file against folder."""
        drivers = self._merger.drivers(file.path for file in self._shared)
        for file in self._shared:
            modes = {entry.mode for entry in (file.base, file.ours, file.theirs) if entry}
            if not _has_two_texts(file) or len(modes) > 1 or drivers[file.path] not in _OURS_TO_MERGE:
                return True
            if lockfile_command(self._plane, file.path) or self._merge_text(file, 0) is None:
                return True
        for side, own, other in zip(sides, changes, changes[::-1], strict=True):
            filled = {folder for path, delta in other.items() if not delta.old for folder in folders_of(path)}
            emptied = {f for path, delta in own.items() if not delta.new for f in folders_of(path)} & filled
            if not filled.isdisjoint(own) or any(self._may_have_moved(side, each) for each in emptied):
                return True
        return False

    def _may_have_moved(self, side: Overlay, folder: str) -> bool:
        """Git takes a folder whose files have all moved for renamed, and refuses a new file in it."""
        deleted = (path for path, entry in side.files.items() if entry is None)
        gone = self._repo.objects([f"{side.start}:{folder}"], contents=False) == [None]
        return gone or any(path.startswith(f"{folder}/") for path in deleted)

    def _shared_after_renames(self) -> list[Unmerged]:
        """The files, under their merged names, that the sides gave different new contents."""
        left, right = ({d.renamed_from or d.path: d for d in deltas} for deltas in self._deltas)
        found = {}
        for origin in left.keys() & right.keys():
            one, other = left[origin], right[origin]
            path = one.path if one.renamed_from else other.path
            if (outcome := self._outcome.get(path)) and outcome.new:
                found[path] = Unmerged(path, one.old, one.new, other.new)
        found |= {file.path: file for file in self._by_git.unmerged}
        return [file for _, file in sorted(found.items()) if _has_two_texts(file)]

    @cached_property
    def _outcome(self) -> dict[str, Delta]:
        return self._start.changes(self._repo, self._base)

    def _merge_text(self, file: Unmerged, order: int) -> FileMerge | None:
        """None for a binary file."""
        key = (self._plane.extractor(file.path), file, self._names, order)
        with _FILE_MERGES_LOCK:
            if key in _FILE_MERGES:
                return _FILE_MERGES[key]
        from interlock_merge.files import merge_file  # slow to load, and most merges need none

        entries = (file.base, file.ours, file.theirs)
        blobs = self._merger.read([(file.path, entry) for entry in entries if entry], self._texts)
        base, left, right = (blobs[entry.oid] if entry else b"" for entry in entries)
        merged = None
        if not any(map(is_binary, (base, left, right))):
            merged = merge_file(self._plane, file.path, base, left, right, names=self._names, order=order)
        # A blob that git lacks may have been read from a file that has changed since.
        if all(blob_id(blobs[entry.oid], entry.oid) == entry.oid for entry in entries if entry):
            with _FILE_MERGES_LOCK:
                if _FILE_MERGES.getsizeof(merged) <= _FILE_MERGES.maxsize:
                    _FILE_MERGES[key] = merged
        return merged

    def in_order(self, order: int) -> Merged:
        texts: dict[str, FileMerge] = {}
        edits: dict[str, Entry | None] = {}
        conflicts: list[Conflict] = []
        lockfiles: list[Lockfile] = []
        drivers = self._merger.drivers(file.path for file in self._shared)
        unmerged = {file.path for file in self._by_git.unmerged}
        for file in self._shared:
            path = file.path
            if command := lockfile_command(self._plane, path):
                lockfiles.append(Lockfile(path, command))
                if path in unmerged:  # the tool needs something that it can read
                    edits[path] = file.ours
            elif drivers[path] not in _OURS_TO_MERGE and path not in unmerged and drivers[path] != "union":
                continue
            elif refusal := unregenerated(self._plane, path, self._names):
                conflicts.append(refusal)
            elif drivers[path] in _OURS_TO_MERGE and (text := self._merge_text(file, order)):
                texts[path], old = text, self._start.entry(self._repo, path)
                edits[path] = entry = Entry(old.mode if old else FILE, blob_id(text.content, self._base))
                self._texts[entry.oid] = text.content
        files = {**self._start.files, **edits}
        kept = {e.oid: self._texts[e.oid] for e in files.values() if e and e.oid in self._texts}
        result = Overlay(self._start.start, files, kept)
        conflicts += [c for path, text in texts.items() for c in _text_conflicts(path, text)]
        conflicts += self._tree_conflicts({*edits, *(conflict.path for conflict in conflicts)})
        if self._checks:
            conflicts += check_merge(self._versions(result, {conflict.path for conflict in conflicts}))
        trials = [
            Trial(path, place.line, place.symbol or "", place.reason)
            for path, text in texts.items()
            for place in text.places
            if place.tier is Tier.TRIAL
        ]
        other_orders = max((text.other_orders for text in texts.values()), default=0)
        return Merged(result, tuple(trials), tuple(conflicts), tuple(lockfiles), other_orders)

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
        moves = [{d.renamed_from: d.path for d in deltas if d.renamed_from} for deltas in self._deltas]
        if "rename/rename" in message.kind and all(path in each for each in moves):
            left, right = self._names
            return f"{left} moved {path} to {moves[0][path]}, and {right} to {moves[1][path]}"
        for side, deltas in enumerate(self._deltas) if "directory rename suggested" in message.kind else ():
            if any(delta.path == message.paths[-1] and delta.new for delta in deltas):
                folder = posixpath.dirname(path) or "the top"
                adder, mover = self._names[side], self._names[1 - side]
                return f"{adder} added {message.paths[-1]}, in a folder that {mover} moved to {folder}"
        detail = _COMMIT_ID.sub("one side", message.text.partition("): ")[2] or message.text)
        detail = _PLAIN_WORDS.get(message.kind, detail)
        return f"{' and '.join(self._names)} both changed {path}: {detail}"

    def _read_for_checks(self, deltas: Sequence[Delta]) -> dict[str, bytes]:
        """Source files and their manifests. Of the rest, which may be large, only the names matter."""
        extractors = {delta.path: self._plane.extractor(delta.path) for delta in deltas}
        manifests = {extractor.names.manifest for extractor in extractors.values() if extractor}
        wanted = (d for d in deltas if extractors[d.path] or d.path.rpartition("/")[2] in manifests)
        files = {(d.path, entry) for d in wanted for entry in (d.old, d.new) if entry and entry.regular}
        return self._merger.read(files, self._texts)

    def _versions(self, result: Overlay, conflicted: set[str]) -> Merge:
        """The project as the checks see it, with the files that already conflict as they were."""
        everything = [*self._deltas[0], *self._deltas[1]]
        outcome = list(result.changes(self._repo, self._base).values())
        blobs, ancestor = self._read_for_checks([*everything, *outcome]), Ancestor(self._plane, self._base)
        left_out = conflicted | {d.renamed_from for d in everything if d.path in conflicted}

        def content(entry: Entry | None) -> bytes | None:
            return blobs.get(entry.oid, b"") if entry else None

        def version(deltas: Sequence[Delta]) -> Version:
            found: dict[str, bytes | None] = {d.renamed_from: None for d in deltas if d.renamed_from}
            found |= {d.path: content(d.new) for d in deltas}
            return Version(ancestor, {path: text for path, text in found.items() if path not in left_out})

        sides = []
        for name, own, other in zip(self._names, self._deltas, self._deltas[::-1], strict=True):
            moved = {delta.renamed_from for delta in own}
            paths = {d.path: d.renamed_from for d in other if d.renamed_from and d.renamed_from not in moved}
            sides.append(Side(name, version(own), paths))
        old = {d.renamed_from: content(d.old) for d in everything if d.renamed_from}
        for delta in everything:
            old.setdefault(delta.path, None if delta.renamed_from else content(delta.old))
        ancestor.remember({path: text for path, text in old.items() if text != b""})
        return Merge(Version(ancestor, old), sides[0], sides[1], version(outcome))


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
