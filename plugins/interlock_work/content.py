"""Whether a commit has a change, judged by content and not by ancestry.

A squash, a rebase and a cherry-pick all give the target an agent's change without its commits.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

import attrs

from interlock import Plane
from interlock_git.repo import Repo, repo_of
from interlock_git.trees import Delta, Entry, entry_at
from interlock_merge.results import Tier
from interlock_merge.trees import changes_between

WORD = re.compile(rb"[\w$\x80-\xff]+")

Log = Sequence[tuple[str, frozenset[str]]]  # commits, oldest first, each with the paths that it changes


@attrs.frozen
class _CacheKey:
    """The cache key of `_text_has`. It carries the plane without comparing it."""

    plane: Plane = attrs.field(eq=False)
    repo: Repo
    change: Delta
    file: Entry | None


def file_has(plane: Plane, file: Entry | None, change: Delta) -> bool:
    """Whether merging the change into this version of its file would leave that as it is."""
    if file in (change.old, change.new):
        return file == change.new
    if not (file and change.new and all(e.regular for e in (file, change.old, change.new) if e)):
        return False
    mode_changes = change.old is None or change.old.mode != change.new.mode
    if mode_changes and file.mode != change.new.mode:
        return False
    return _text_has(_CacheKey(plane, repo_of(plane).main, change, file))


@lru_cache(maxsize=4096)
def _text_has(key: _CacheKey) -> bool:
    entries = (key.change.old, key.change.new, key.file)
    blobs = key.repo.blobs(entry.oid for entry in entries if entry)
    if any(entry.oid not in blobs for entry in entries if entry):
        return False
    old, new, file = (blobs[entry.oid] if entry else b"" for entry in entries)
    # Most files lack a word that the change adds, or still have each line that it removes.
    old_lines, new_lines = set(old.split(b"\n")), set(new.split(b"\n"))
    added, removed = WORD.findall(b" ".join(new_lines - old_lines)), old_lines - new_lines
    if not all(word in file for word in added) or (removed and removed <= set(file.split(b"\n"))):
        return False
    from interlock_merge.files import merge_file  # slow to load, and seldom needed

    merged = merge_file(key.plane, key.change.path, old, file, new)
    return merged.tier is not Tier.CONFLICT and merged.content == file


def has_change(plane: Plane, commit: str, before: str, after: str) -> bool:
    """Whether a commit or tree has all of the change from one commit or tree to another."""
    repo = repo_of(plane).main
    changes = changes_between(repo, before, after).values()
    return all(file_has(plane, entry_at(repo, commit, change.path), change) for change in changes)


def first_with_change(plane: Plane, log: Log, before: str, after: str) -> int | None:
    """The position of the first commit that completes the change."""
    paths = changes_between(repo_of(plane).main, before, after).keys() if log else set[str]()
    untouched = set(paths)
    for position, (commit, changed) in enumerate(log):
        untouched -= changed
        if not untouched and not changed.isdisjoint(paths) and has_change(plane, commit, before, after):
            return position
    return None
