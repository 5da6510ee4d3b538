"""What a snapshot never takes from a worktree, unless it was committed there."""

import json
import os
import stat
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import attrs

from interlock.files import write_durably
from interlock_git.files import is_special
from interlock_git.ignoring import ignored_by, included
from interlock_git.index import Index
from interlock_git.placeholders import placeholders
from interlock_git.provided import provided, unchanged
from interlock_git.repo import Repo
from interlock_git.trees import SYMLINK, Entry, entry_at, folders_of

_PROVIDED = "put there by .worktreeinclude or setup"
_IGNORED = "ignored on "
_EARLIER = "interlock-left-out"  # in the worktree's git directory
_MOST_LISTED = 3  # files of a folder that is left out whole


@attrs.frozen
class LeftOut:
    path: str  # a whole folder's ends in a slash
    reason: str


@attrs.frozen
class Uncommitted:
    """A path that differs from HEAD, in the index or on disk."""

    path: str
    committed: Entry | None = None
    staged: Entry | None = None


@attrs.frozen
class Omissions:
    """The rule for what is left out. Without one, a snapshot takes all that `git add -A` would."""

    target: str = ""  # a branch
    tip: str = ""  # its commit, whose ignore rules count whatever the worktree's say
    coming: tuple[str, ...] = ()  # commits that are about to be in the branch, so their files are committed

    def among(self, repo: Repo, changes: Sequence[Uncommitted], assumed: Collection[str]) -> dict[str, str]:
        """By path, why each of these changes is left out. `assumed` are marked assume-unchanged."""
        tracked = {each.path for each in changes if each.committed}
        deleted = {each.committed for each in changes if each.committed and not each.staged}
        # What `git mv` has staged counts as committed, or else only its deletion would land.
        fresh = [each for each in changes if each.path not in tracked and each.staged not in deleted]
        new = self._in_no_commit(repo, [each.path for each in fresh])
        on_disk = _statuses(repo, [each.path for each in changes])
        found = dict.fromkeys(unchanged(repo, tracked), _PROVIDED)
        found |= _assumed(repo, tracked.intersection(assumed))
        found |= self._by_name(repo, new, {each.path for each in fresh if not each.staged})
        empty = placeholders({path: status for path, status in on_disk.items() if path not in tracked})
        found |= dict.fromkeys(self._in_no_commit(repo, list(empty)), "a sandbox's placeholder")
        links = [path for path, status in on_disk.items() if stat.S_ISLNK(status.st_mode)]
        leaving = self._in_no_commit(repo, [path for path in links if _leads_out(repo, path)], SYMLINK)
        found |= dict.fromkeys(leaving, "a link that leads out of the tree")
        return found | _special_files(on_disk)

    def edits_kept(self, repo: Repo, paths: Collection[str], known: Collection[str]) -> list[str]:
        """The paths at which an edit is work, whatever it writes. Those `known` to be work already are."""
        head, asked = repo.commit("HEAD"), [path for path in paths if path not in known]
        new = self._in_no_commit(repo, [path for path in asked if not entry_at(repo, head, path)])
        dropped = repo.ignored(new)
        rest = [path for path in new if path not in dropped]
        dropped.update(self._by_name(repo, rest, set(rest)))
        if tracked := set(asked).difference(new):
            dropped.update(_assumed(repo, tracked.intersection(Index(repo).hidden()[0])))
        return [path for path in paths if path not in dropped]

    def _in_no_commit(self, repo: Repo, paths: Sequence[str], mode: str = "") -> list[str]:
        """The paths at which none of `coming` has a file, or one of that `mode`."""
        commits = list(filter(repo.has_object, self.coming)) if paths else []
        entries = {path: filter(None, [entry_at(repo, each, path) for each in commits]) for path in paths}
        return [path for path in paths if not any(mode in ("", entry.mode) for entry in entries[path])]

    def _by_name(self, repo: Repo, new: Sequence[str], unignored: Collection[str]) -> dict[str, str]:
        """The new files that are left out whatever they hold."""
        ignored = ignored_by(repo, self.tip, new, unignored=unignored) if self.tip else ()
        found = {path: _IGNORED + self.target for path in ignored if not entry_at(repo, self.tip, path)}
        rest = [path for path in new if path not in found]
        if earlier := _ignored_earlier(repo) if rest else None:
            kept_out = (p for p in rest if earlier & {p, *(f"{folder}/" for folder in folders_of(p))})
            found |= dict.fromkeys(kept_out, "ignored at an earlier landing")
        return found | dict.fromkeys(provided(repo, rest) | included(repo, rest), _PROVIDED)


def _ignored_earlier(repo: Repo) -> set[str]:
    with suppress(FileNotFoundError):
        return set(json.loads((repo.git_dir / _EARLIER).read_bytes()))
    return set()


def keep_ignored(repo: Repo, left_out: Sequence[LeftOut]) -> None:
    """If ann lands a `.gitignore` that lacks `data/`, her own `data/` must not land the next time."""
    if ignored := {each.path for each in left_out if each.reason.startswith(_IGNORED)}:
        write_durably(repo.git_dir / _EARLIER, json.dumps(sorted(ignored | _ignored_earlier(repo))).encode())


def _assumed(repo: Repo, paths: Collection[str]) -> dict[str, str]:
    """Under `core.ignoreStat` git marks every file itself, so the mark says nothing of what was meant."""
    if paths and repo.text("config", "--type=bool", "core.ignoreStat", ok=(0, 1)) != "true":
        return dict.fromkeys(paths, "marked assume-unchanged")
    return {}


def _statuses(repo: Repo, paths: Collection[str]) -> dict[str, os.stat_result]:
    found = {}
    for path in paths:
        with suppress(OSError):
            found[path] = os.lstat(f"{repo.root}/{path}")
    return found


def _special_files(on_disk: Mapping[str, os.stat_result]) -> dict[str, str]:
    return {path: "a device, socket or pipe" for path, each in on_disk.items() if is_special(each.st_mode)}


def _leads_out(repo: Repo, path: str) -> bool:
    """An absolute link does even if it points into this worktree: once landed, it is in another."""
    with suppress(OSError):
        written = os.path.join(os.path.dirname(path), os.readlink(repo.root / path))
        reached = os.path.relpath(os.path.realpath(repo.root / path), repo.root)
        return any(os.path.normpath(each).split("/")[0] in ("", "..") for each in (written, reached))
    return False


def left_out_of(
    repo: Repo, changes: Sequence[Uncommitted], assumed: Collection[str], omit: Omissions | None
) -> dict[str, str]:
    """By path, why each change is left out. Git cannot store a device, so one is under any rule."""
    if omit is None:
        return _special_files(_statuses(repo, [each.path for each in changes]))
    return omit.among(repo, changes, assumed) if changes else {}


def summary(repo: Repo, tree: str, reasons: Mapping[str, str]) -> tuple[LeftOut, ...]:
    """For a report. A folder of many files, of which the snapshot's `tree` has none, is named once."""
    counts = Counter(folder for path in reasons for folder in folders_of(path))
    large = [folder for folder, count in counts.items() if count > _MOST_LISTED]
    stored = repo.objects([f"{tree}:{folder}" for folder in large], contents=False)
    whole = {folder for folder, found in zip(large, stored, strict=True) if found is None}
    named = {
        next((f"{folder}/" for folder in folders_of(path) if folder in whole), path): reason
        for path, reason in reasons.items()
    }
    return tuple(LeftOut(*each) for each in sorted(named.items()))
