"""Landing on a branch that several hosts share."""

import os
from contextlib import suppress

from interlock import Plane
from interlock.codec import pretty
from interlock.errors import WrongState
from interlock.files import write_durably
from interlock_git.branches import HalfDone, advance_branch
from interlock_git.checkout import WouldOverwrite
from interlock_git.process import GitError
from interlock_git.refs import interlock_ref
from interlock_git.remote import PushRejected, Remote, Unpushed, git_settings
from interlock_git.repo import Repo
from interlock_git.snapshots import snapshot_ref
from interlock_work.other_hosts import PUSHED, Pushed
from interlock_work.targets import tip_of


def remote_for(plane: Plane, repo: Repo, *, push: bool) -> Remote | None:
    name = git_settings(plane).remote or ("origin" if push else None)
    return Remote(plane, repo, name) if name else None


def fast_forward(remote: Remote, target: str, *, fetch: bool = True) -> str | None:
    """Fetch, and fast-forward the local target. Returns the remote's tip, if it has the branch."""
    repo = remote.repo
    if fetch:
        remote.fetch(target)
    ours, theirs = tip_of(repo, target), repo.resolve(remote.tracking(target))
    if theirs is None or repo.is_ancestor(theirs, ours):
        return theirs
    if not repo.is_ancestor(ours, theirs):
        hint = f"Merge {remote.name}/{target} into {target}, then land again."
        raise WrongState(f"{target} and {remote.name}/{target} have diverged", hint=hint)
    advance_branch(repo, target, ours, theirs, reason=f"interlock land: fast-forward to {remote.name}")
    return theirs


def push_target(remote: Remote, target: str, old: str, new: str, *, remote_tip: str | None) -> bool:
    """Move the remote's branch if it is still at `remote_tip`, and say whether it now holds `new`.

    A pre-push hook may read the main checkout, so that moves first, as it would under plain git.
    """
    main = remote.repo.main
    remote.check(new, "this work", approved=True)
    try:
        if main.branch() == target and os.access(main.hooks_dir() / "pre-push", os.X_OK):
            write_durably(Unpushed.file(main), pretty(Unpushed(target, old, new)))
            if not advance_branch(main, target, old, new, reason="interlock land: about to push"):
                return False
        return remote.swap_branch(target, remote_tip, new)
    except (GitError, WouldOverwrite, WrongState) as error:
        _take_back(main)
        if isinstance(error, PushRejected) and error.by_remote:
            hint = f"If {target} is protected, open a pull request with `interlock pr NAME`."
            raise GitError(error.message, hint=hint) from error
        raise


def _take_back(repo: Repo) -> None:
    """Undo the move that was made for a push that did not arrive."""
    if move := Unpushed.read(repo):
        try:
            advance_branch(repo, move.branch, move.new, move.old, reason="interlock land: not pushed")
        except (GitError, WouldOverwrite, WrongState) as error:
            raise HalfDone(move.branch, move.new, "it was not pushed, and cannot move back", error) from error
        Unpushed.file(repo).unlink()


def confirm_push(remote: Remote, target: str, commit: str, names: list[str]) -> bool:
    """Whether the remote's branch holds `commit`. If so, record that, and withdraw these agents' refs."""
    repo = remote.repo
    remote.fetch(target)
    tip = repo.resolve(remote.tracking(target))
    if tip is None or not repo.is_ancestor(commit, tip):
        _take_back(repo)
        return False
    Unpushed.file(repo).unlink(missing_ok=True)
    with remote.plane.write() as tx:
        PUSHED.put(tx, Pushed(target, tip))
    with suppress(WouldOverwrite, WrongState):  # the push stands, and the next landing reports the problem
        fast_forward(remote, target)
    for name in names:
        remote.withdraw(snapshot_ref(name), commit)
        remote.withdraw(interlock_ref("loans", name), commit)
    return True
