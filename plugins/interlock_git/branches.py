"""Moving a branch together with its checkout, so that no crash leaves the two apart for long."""

import json
import os
import subprocess
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path

from interlock.errors import InterlockError, WrongState, as_interlock_error
from interlock.files import write_durably
from interlock_git.checkout import finish_checkout, prepare
from interlock_git.index import Index
from interlock_git.locks import file_lock
from interlock_git.process import GitError, environment
from interlock_git.refs import branch_tip
from interlock_git.repo import Repo, open_repo
from interlock_git.worktrees import list_worktrees

_PICKS = ("CHERRY_PICK_HEAD", "REVERT_HEAD")  # refs, which need not be files
_UNDER_WAY = ("MERGE_HEAD", *_PICKS, "sequencer", "rebase-apply")
# One process takes both steps, and outlives us if we are killed. Its input is the lock, which it thus holds.
# The branch goes back only if git refused before it wrote a file. After any failure the note stays.
_BOTH_STEPS = """
ref=$1 new=$2 old=$3 reason=$4 note=$5
shift 5
git update-ref -m "$reason" "$ref" "$new" "$old" </dev/null || exit
if [ $# -gt 0 ] && ! said=$(git "$@" </dev/null 2>&1); then
  printf '%s\\n' "$said"
  case $said in *"not uptodate"* | *"would be overwritten"* | *".lock': File exists"*)
    git update-ref -m "undo $reason" "$ref" "$old" "$new" </dev/null
  esac
  exit
fi
rm -f "$note"
"""


class HalfDone(InterlockError):
    """The branch has moved, and a later step has failed."""

    code = "half-done"

    def __init__(self, branch: str, commit: str, step: str, cause: InterlockError | OSError) -> None:
        why = as_interlock_error(cause).message
        hint = "Put that right, then run the same command again to finish. Commit nothing there before that."
        super().__init__(f"{branch} is now at {commit[:7]}, but {step}: {why}", hint=hint)


def checkout_of(repo: Repo, branch: str) -> Repo | None:
    """The worktree that has a branch checked out. Raises WrongState if the branch must not move now."""
    found = []
    for worktree in list_worktrees(repo):
        if worktree.missing or worktree.branch not in (branch, None):
            continue
        checkout = open_repo(worktree.path)
        if worktree.branch:
            found.append(checkout)
        if _is_busy(checkout, branch, checked_out=bool(worktree.branch)):
            message = f"a merge, pick or rebase on {branch} is under way in {checkout.root}"
            raise WrongState(message, hint="Finish or abort it first.")
    if len(found) > 1:
        places = " and ".join(str(checkout.root) for checkout in found)
        raise WrongState(f"{branch} is checked out in {places}", hint="Switch all but one to another branch.")
    return next(iter(found), None)


def _is_busy(checkout: Repo, branch: str, *, checked_out: bool) -> bool:
    if checked_out:
        picking = checkout.reftable and any(checkout.objects(_PICKS, contents=False))
        return picking or any((checkout.git_dir / name).exists() for name in _UNDER_WAY)
    names = checkout.git_dir.glob("rebase-*/head-name")
    return any(os.fsdecode(name.read_bytes()).strip() == f"refs/heads/{branch}" for name in names)


def _note(repo: Repo) -> Path:
    return repo.state_dir / "moving.json"


def moving_lock(repo: Repo) -> AbstractContextManager[int]:
    """Held by the process that moves a branch, here or on a remote, which may outlive its caller."""
    return file_lock(_note(repo).with_suffix(".lock"))


def advance_branch(repo: Repo, branch: str, old: str, new: str, *, reason: str) -> bool:
    """Move a branch from `old` to `new`, with its checkout. False if it is no longer at `old`."""
    ref, note = f"refs/heads/{branch}", _note(repo)
    with moving_lock(repo) as lock, tempfile.TemporaryFile() as log:
        checkout = checkout_of(repo, branch)
        if branch_tip(repo, branch) != old:
            return False
        update = prepare(Index(checkout), old, new) if checkout else []
        if checkout:
            checkout.run(update[0], "--dry-run", *update[1:])
        write_durably(note, json.dumps([branch, old, new]).encode())
        subprocess.Popen(
            ["/bin/sh", "-c", _BOTH_STEPS, "interlock", ref, new, old, reason, note, *update],
            cwd=(checkout or repo).root,
            env=environment(),
            stdin=lock,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ).wait()
        log.seek(0)
        said = log.read().decode(errors="replace").strip() or "is the disk full?"
    finish_advance(repo)
    if (now := branch_tip(repo, branch)) == old:
        raise GitError(f"git would not move {branch}: {said}", hint="Put that right and try again.")
    return now is not None and repo.is_ancestor(new, now)


def finish_advance(repo: Repo) -> None:
    """Wait for a move that is under way, and bring a checkout up to a branch that moved without it."""
    note = _note(repo)
    with moving_lock(repo):
        if not note.exists():
            return
        branch, old, new = json.loads(note.read_bytes())
        if branch_tip(repo, branch) == new and (checkout := checkout_of(repo, branch)):
            try:
                finish_checkout(checkout, old, new)
            except (InterlockError, OSError) as error:
                raise HalfDone(branch, new, f"the files in {checkout.root} are not", error) from error
        note.unlink()
