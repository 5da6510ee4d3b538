"""Moving a branch together with its checkout, so that an interrupted move can be finished."""

import json
import os
import subprocess
import tempfile
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from interlock.errors import InterlockError, WrongState, as_interlock_error
from interlock.files import write_durably
from interlock.full_disk import MAKE_ROOM
from interlock_git.checkout import WouldOverwrite, finish_checkout, prepare_update
from interlock_git.durability import flush_branch, flush_objects
from interlock_git.index import Index
from interlock_git.locks import file_lock
from interlock_git.process import GitError, environment
from interlock_git.refs import branch_tip
from interlock_git.repo import Repo, open_repo
from interlock_git.worktrees import list_worktrees

_PICKS = ("CHERRY_PICK_HEAD", "REVERT_HEAD")  # refs, which need not be files
_IN_PROGRESS = ("MERGE_HEAD", *_PICKS, "sequencer", "rebase-apply")
# One shell locks the branch, writes the files and the index, and then moves the branch. While the branch is
# locked no commit can be made on it, and one made on the old index would undo the move.
# The shell finishes even if we are killed. Its stdin is our lock. If git refuses before it writes a file, the
# branch stays. If git fails halfway, the branch moves and the journal stays.
_MOVE_SCRIPT = """
ref=$1 new=$2 old=$3 reason=$4 journal=$5 answers=$6/answers
shift 6
mkfifo "$answers" || { rm -f "$journal"; exit; }
{
  exec 3<"$answers"
  printf 'start\\nupdate %s %s %s\\nprepare\\n' "$ref" "$new" "$old"
  read -r _ <&3 && read -r _ <&3 || { rm -f "$journal"; exit; }
  if [ $# -gt 0 ] && ! output=$(LANGUAGE=en git "$@" </dev/null 2>&1 3<&-); then
    printf '%s\\n' "$output" >&2
    case $output in *"not uptodate"* | *"would be overwritten"* | *".lock': File exists"*)
      rm -f "$journal"; exit
    esac
    echo commit; read -r _ <&3; exit
  fi
  echo commit; read -r _ <&3 && rm -f "$journal"
} | git update-ref -m "$reason" --stdin >"$answers"
"""


class HalfDone(InterlockError):
    """The branch has moved, and a later step has failed."""

    code = "half-done"

    def __init__(self, branch: str, commit: str, step: str, cause: InterlockError | OSError) -> None:
        why = as_interlock_error(cause)
        mend = "Free some disk space" if why.hint == MAKE_ROOM else "Fix that"
        hint = f"{mend}, then run the same command again to finish. Commit nothing there before that."
        super().__init__(f"{branch} is now at {commit[:7]}, but {step}: {why.message}", hint=hint)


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
        return picking or any((checkout.git_dir / name).exists() for name in _IN_PROGRESS)
    names = checkout.git_dir.glob("rebase-*/head-name")
    return any(os.fsdecode(name.read_bytes()).strip() == f"refs/heads/{branch}" for name in names)


def _journal(repo: Repo) -> Path:
    """Records a move until both the branch and its checkout have made it."""
    return repo.state_dir / "moving.json"


def moving_lock(repo: Repo) -> AbstractContextManager[int]:
    """Held by the process that moves a branch, here or on a remote, which may outlive its caller."""
    return file_lock(_journal(repo).with_suffix(".lock"))


def _move(
    repo: Repo, branch: str, old: str, new: str, *, checkout: Repo | None, reason: str, lock: int
) -> str:
    """Returns what git complained of, if anything."""
    update = prepare_update(Index(checkout), old, new) if checkout else []
    if checkout:
        checkout.run(update[0], "--dry-run", *update[1:])
    write_durably(_journal(repo), json.dumps([branch, old, new]).encode())
    with tempfile.TemporaryDirectory(prefix="interlock-") as folder, tempfile.TemporaryFile() as log:
        arguments = (f"refs/heads/{branch}", new, old, reason, str(_journal(repo)), folder, *update)
        subprocess.Popen(
            ["/bin/sh", "-c", _MOVE_SCRIPT, "interlock", *arguments],
            cwd=(checkout or repo).root,
            env=environment(for_hooks=True),
            stdin=lock,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ).wait()
        log.seek(0)
        return log.read().decode(errors="replace").strip()


def advance_branch(repo: Repo, branch: str, old: str, new: str, *, reason: str) -> bool:
    """Move a branch from `old` to `new`, with its checkout. False if it is no longer at `old`.

    Once this returns, the move outlasts a power cut.
    """
    flush_objects(repo, new, old)
    with moving_lock(repo) as lock:
        checkout = checkout_of(repo, branch)
        if branch_tip(repo, branch) != old:
            return False
        output = _move(repo, branch, old, new, checkout=checkout, reason=reason, lock=lock)
    finish_advance(repo)
    if (now := branch_tip(repo, branch)) == old:
        message = f"git would not move {branch}: {output or 'it did not say why'}"
        raise GitError(message, hint="Fix that and try again.", folder=repo.common_dir)
    flush_branch(repo, branch)
    return now is not None and repo.is_ancestor(new, now)


def finish_advance(repo: Repo) -> None:
    """Wait for a move that is under way, and finish one that left a branch and its checkout apart."""
    journal = _journal(repo)
    with moving_lock(repo) as lock:
        if not journal.exists():
            return
        branch, old, new = json.loads(journal.read_bytes())
        if branch_tip(repo, branch) == old and repo.has_object(new):  # killed, and some files may be new
            with suppress(WouldOverwrite, WrongState):  # somebody has worked there since, so it stays
                if checkout := checkout_of(repo, branch):
                    finish_checkout(checkout, old, new)
                    _move(repo, branch, old, new, checkout=checkout, reason="interlock land", lock=lock)
        if branch_tip(repo, branch) == new and (checkout := checkout_of(repo, branch)):
            try:
                finish_checkout(checkout, old, new)
            except (InterlockError, OSError) as error:
                raise HalfDone(branch, new, f"the files in {checkout.root} are not", error) from error
        journal.unlink(missing_ok=True)
