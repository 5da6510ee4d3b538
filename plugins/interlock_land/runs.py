"""The folders that hold each run's files: making one, and pruning the old."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from interlock.codec import digest
from interlock.errors import InterlockError, InvalidInput
from interlock_git.locks import Locked, file_lock
from interlock_git.refs import escape_name, interlock_ref
from interlock_git.repo import Repo, discover
from interlock_git.scratch import changes_since, permanent_checkout

_OWN_FILE = re.compile(r"attempt-\d+|spec\.json|result\.json|\.gitignore|\.lock|\.DS_Store")
_KEPT_CHECKOUTS = "attempt-*/integration"


def file_name(name: str) -> str:
    """An id as a file name: itself, where that is safe."""
    safe = re.fullmatch(r"\w[\w.-]*", name) and len(name.encode()) <= 200
    return name if safe else escape_name(name)[:100] + "-" + digest(name)[:8]


def _is_run(folder: Path) -> bool:
    return not folder.is_file() and all(_OWN_FILE.fullmatch(each.name) for each in folder.glob("*"))


def run_ref(folder: Path) -> str:
    """The ref that keeps a run's result from `git gc`. Two artifact folders may have runs of one name."""
    return interlock_ref("runs", f"{folder.name}-{digest(str(folder.parent))[:8]}")


def keep_checkout(repo: Repo, commit: str, attempt: Path) -> Repo:
    """A checkout in an attempt's folder, for a person to look at or work in."""
    kept = permanent_checkout(repo, commit, attempt / "integration")
    (kept.root.parent / "commit").write_text(commit)
    return kept


def _holds_work(kept: Path) -> bool:
    """Whether somebody has edited or committed in a kept checkout. In doubt, they have."""
    root, made_at = (kept / "tree").resolve(), kept / "commit"
    if not root.exists():
        return False
    with suppress(InterlockError):
        if (checkout := discover(root)) and checkout.root == root:
            head = checkout.commit("HEAD")
            has_moved = made_at.exists() and made_at.read_text() != head
            return has_moved or bool(changes_since(checkout, head)[1])
    return True


def check_run_folder(folder: Path) -> None:
    """A run may take over an empty folder or an earlier run's, unless that holds somebody's work."""
    if not _is_run(folder):
        raise InvalidInput(f"{folder} holds other files", hint="Choose another run_id or artifact_dir.")
    if kept := next(filter(_holds_work, folder.glob(_KEPT_CHECKOUTS)), None):
        hint = "Choose another run_id, or save the changes and delete that folder."
        raise InvalidInput(f"{kept / 'tree'} has changed since an earlier run kept it", hint=hint)


def open_run_folder(folder: Path) -> None:
    """Empty of any earlier run's files, and invisible to git wherever it is."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    (folder / "result.json").unlink(missing_ok=True)
    for attempt in folder.glob("attempt-[0-9]*"):
        shutil.rmtree(attempt)


@contextmanager
def new_run(folder: Path, keep: int) -> Iterator[None]:
    """Its folder, locked meanwhile. Older runs beside it are pruned."""
    with file_lock(folder / ".lock"):
        open_run_folder(folder)
        prune_runs(folder.parent, keep)
        yield


def prune_runs(runs: Path, keep: int) -> int:
    """Delete and count all but the newest runs, unless they are running or hold more than their records."""
    began, count = {}, 0
    for mark in runs.glob("*/.gitignore"):
        with suppress(FileNotFoundError):  # another run is pruning too
            began[mark.parent] = mark.stat().st_mtime_ns
    for old in sorted(began, key=lambda run: (began[run], run), reverse=True)[keep:]:
        if _is_run(old) and not any(old.glob(_KEPT_CHECKOUTS)):
            with suppress(Locked, FileNotFoundError), file_lock(old / ".lock", wait=False):
                shutil.rmtree(old)
                count += 1
    return count
