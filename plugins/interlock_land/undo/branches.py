"""The last landing of a branch, as far as git alone shows it. The branch may have been deleted since."""

import re

from interlock import Plane
from interlock_git.ancestry import merges_mentioning
from interlock_git.history import reflog
from interlock_git.refs import branch_tip
from interlock_git.repo import Repo, repo_of
from interlock_git.snapshots import Snapshot
from interlock_land.sources import Source
from interlock_land.undo.past import PastLanding, continues, from_parts
from interlock_work.agents import Landed


def last_of_branch(plane: Plane, name: str, target: str, tip: str) -> PastLanding | None:
    repo = repo_of(plane).main
    ways = last_merge(repo, name, target, tip), _last_fast_forward(repo, name, target, tip)
    # Seen from later, a commit of the branch that another brought along would not count as in the copy.
    copy = _last_copy(plane, name, target, tip)
    found = [each for each in (*ways, copy and _last_copy(plane, name, target, copy.commit)) if each]
    newest = repo.independent([each.commit for each in found])
    return next((each for each in found if each.commit in newest), None)


def last_merge(repo: Repo, name: str, target: str, tip: str) -> PastLanding | None:
    """By the subjects that git, GitHub, GitLab and `land` give a merge."""
    branch, into = re.escape(name), re.escape(target)
    subject = re.compile(
        rf"Merge ((remote-tracking )?branch '{branch}'( of \S+)?( into '?{into}'?)?"
        rf"|pull request #\d+ from [^/]+/{branch}|{branch} into {into})"
    )
    for commit, text in merges_mentioning(repo, tip, name):
        if subject.fullmatch(text) and len(parents := repo.parents(commit)) == 2:
            return _merged(repo, name, parents[0], parents[1], commit)
    return None


def _last_fast_forward(repo: Repo, name: str, target: str, tip: str) -> PastLanding | None:
    """Only the reflog knows where one began."""
    for move in reversed(reflog(repo, f"refs/heads/{target}")):
        if move.message.startswith(f"merge {name}: Fast-forward"):
            is_known = move.old and repo.has_object(move.new) and repo.is_ancestor(move.new, tip)
            return _merged(repo, name, move.old, move.new, move.new) if is_known else None
    return None


def _merged(repo: Repo, name: str, onto: str, snapshot: str, commit: str) -> PastLanding | None:
    """What the branch was cut from is not its own work, though the merge may have brought that too."""
    log = reflog(repo, f"refs/heads/{name}") if branch_tip(repo, name) else []
    was_made_here = any(move.message.startswith("commit") for move in log)
    starts = [move.new for move in log[:1] if was_made_here and move.message.startswith("branch: Created")]
    starts = [each for each in starts if each != snapshot and repo.has_object(each)]
    if (base := repo.merge_base(snapshot, onto, *starts)) is None:
        return None
    parts = (Landed(base, snapshot, commit),)
    return PastLanding(name, base, snapshot, commit, "" if commit == snapshot else onto, parts)


def _last_copy(plane: Plane, name: str, target: str, tip: str) -> PastLanding | None:
    repo = repo_of(plane).main
    if not (head := repo.resolve(name)) or not repo.related(head, tip):
        return None
    found = Source(name, revision=name).history(plane, Snapshot(head, repo.tree(head), head), target, tip)[1]
    copies = [each for each in found if each.copied and not each.borrowed]
    parts = copies[-1:]
    for each in reversed(copies[:-1]):
        if not continues(repo, each, parts[0]):
            break
        parts.insert(0, each)
    return from_parts(repo, name, parts) if parts else None
