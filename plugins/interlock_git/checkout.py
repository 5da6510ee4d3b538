"""Moving a checkout from one tree to another without losing uncommitted work."""

import os
from collections.abc import Container, Iterator
from pathlib import Path, PurePosixPath

import attrs

from interlock.errors import InterlockError
from interlock.wording import listing
from interlock_git.files import is_file, is_folder, is_special
from interlock_git.index import Index
from interlock_git.process import join_nul
from interlock_git.repo import Repo
from interlock_git.trees import SUBMODULE, Delta, Entry, diff, edit_tree, entries


class WouldOverwrite(InterlockError):
    code = "checkout-in-the-way"

    def __init__(self, root: Path, paths: list[str]) -> None:
        hint = "Commit, move or undo those changes there, then try again. Nothing was changed."
        super().__init__(f"uncommitted work in {root} would be overwritten: {listing(paths)}", hint=hint)
        self.paths = paths


def _blocking_files(root: Path, path: str) -> Iterator[str]:
    """Files that git would have to delete to create `path`. It deletes ignored ones without asking."""
    for parent in map(str, PurePosixPath(path).parents[:-1]):
        if is_file(root, parent):
            yield parent
    if is_folder(root / path):
        yield from (str(file.relative_to(root)) for file in (root / path).rglob("*") if not is_folder(file))


@attrs.frozen
class _State:
    present: list[str]
    absent: list[str]
    already_new: dict[str, Entry | None]


def _check_files(index: Index, deltas: list[Delta], cleared: Container[Delta] = ()) -> _State:
    """Raise WouldOverwrite unless each changing file is in its old or new state, or already `cleared`."""
    root = index.repo.root
    files = [d for d in deltas if any(side and side.mode != SUBMODULE for side in (d.old, d.new))]
    deleted = {delta.path for delta in files if delta.new is None}
    if not (files := [delta for delta in files if delta not in cleared]):
        return _State([], [], {})
    with index.private() as probe:
        staged, tags = probe.entries_and_tags([delta.path for delta in files])
        assumed = [path for path, tag in tags.items() if tag[:1].islower()]
        _, sparse = probe.reveal((assumed, [path for path, tag in tags.items() if tag in ("S", "s")]))
        present = [path for path in staged if is_file(root, path)]
        if special := [path for path in present if is_special((root / path).lstat().st_mode)]:
            raise WouldOverwrite(root, special)
        absent = sorted({path for path, entry in staged.items() if entry} - {*present, *sparse})
        probe.stage(present=(to_read := [path for path in present if tags[path] != "H"]), absent=absent)
        on_disk = staged | probe.entries([*to_read, *absent])
    blocked = set()
    for delta in files:
        path = delta.path
        if staged[path] not in (delta.old, delta.new) or on_disk[path] not in (staged[path], delta.new):
            blocked.add(path)
        elif delta.new and on_disk[path] is None:
            blocked.update(set(_blocking_files(root, path)) - deleted)
    if blocked:
        raise WouldOverwrite(root, sorted(blocked))
    return _State(present, absent, {d.path: d.new for d in files if on_disk[d.path] == d.new})


def prepare_update(index: Index, old: str, new: str) -> list[str]:
    """Check that no work would be overwritten, and return the git arguments that do the update."""
    state = _check_files(index, diff(index.repo, old, new))
    if state.already_new:
        old = edit_tree(index.repo, old, state.already_new)
    # An edit made since the check gets staged here, and then git itself refuses to overwrite it.
    index.stage(present=state.present, absent=state.absent)
    return ["read-tree", "-m", "-u", "--no-recurse-submodules", "--end-of-options", old, new]


@attrs.define
class CheckoutDryRun:
    """Checks early whether a checkout at `old` could be updated. The update itself checks again."""

    repo: Repo
    old: str
    _cleared: set[Delta] = attrs.Factory(set)

    def check(self, new: str) -> None:
        """Raise WouldOverwrite if `update_checkout` would. Changes nothing."""
        deltas = diff(self.repo, self.old, new)
        _check_files(Index(self.repo), deltas, self._cleared)
        self._cleared.update(deltas)


def update_checkout(repo: Repo, old: str, new: str) -> None:
    """Bring the index and files from one tree or commit to another. HEAD stays, and so does all other work.

    Files that are already in their new state are fine, so this also finishes an interrupted update.
    """
    repo.run(*prepare_update(Index(repo), old, new))


def finish_checkout(repo: Repo, old: str, new: str) -> None:
    """`update_checkout` after one that failed, as on a full disk, and left files missing or truncated."""
    try:
        update_checkout(repo, old, new)
    except WouldOverwrite as error:
        wanted = entries(repo, new, error.paths)
        if not all(path in wanted and is_truncated(repo, path, wanted[path]) for path in error.paths):
            raise
        with Index(repo).private() as index:
            index.run("read-tree", "--reset", "--end-of-options", new)
            index.run("checkout-index", "--force", "-z", "--stdin", stdin=join_nul(error.paths))
        update_checkout(repo, old, new)


def is_truncated(repo: Repo, path: str, entry: Entry) -> bool:
    """Whether a file is missing, or holds only a beginning of what git would write for an entry."""
    if not is_file(repo.root, path) or (repo.root / path).is_symlink():
        return not os.path.lexists(repo.root / path)
    whole = repo.run("cat-file", "--filters", f"--path={path}", entry.oid).stdout
    return whole.startswith((repo.root / path).read_bytes())


def update_files(repo: Repo, old: str, new: str) -> None:
    """Like `update_checkout` for the files alone, from a snapshot `old` of them. The index stays as it is."""
    with Index(repo).private() as index:
        index.run("read-tree", "--reset", "--end-of-options", old)
        index.run(*prepare_update(index, old, new))


def detach_head(repo: Repo, commit: str) -> None:
    """Check a commit out on no branch. Git refuses if that would overwrite work, ignored files included."""
    repo.run("checkout", "--quiet", "--no-overwrite-ignore", "--detach", commit, "--")
