"""Taking in commits that other people pushed to a request's branch."""

import attrs

from interlock import Plane
from interlock.errors import WrongState
from interlock.wording import listing
from interlock_forge.parts import Part
from interlock_forge.requests import Requests
from interlock_git.committing import signs
from interlock_git.history import commits_in_order, copy_commit
from interlock_git.refs import interlock_ref, set_ref
from interlock_git.repo import Repo
from interlock_git.snapshots import Snapshot
from interlock_git.trees import commit_tree, diff
from interlock_land.approval.changes import OwnChanges
from interlock_land.marks import current_mark, new_mark, replace_mark
from interlock_merge.commits import MergedTree, merge_commits
from interlock_work import news
from interlock_work.agents import AGENTS, LOANS, Agent, Loan, agent_lock, worktree_of
from interlock_work.branch import back_up, merge_onto
from interlock_work.content import has_change
from interlock_work.history import merge_base
from interlock_work.obstacle_kinds import UNMERGED
from interlock_work.refresh import follow_git, visit
from interlock_work.reviews import Review, Submitted
from interlock_work.sync_journal import SyncPlan, carry_out
from interlock_work.tables import Ancestor
from interlock_work.work import snapshot_of, work_in

_MESSAGE = "Merge what reviewers pushed"


def _unmerged(merged: MergedTree) -> list[str]:
    return sorted({each.path for each in merged.conflicts if each.kind in UNMERGED})


def take_in(requests: Requests, review: Review) -> None:
    """If others have moved the branch, make their change a commit on the snapshot of one of its workers."""
    plane, repo, build, head = requests.plane, requests.repo, review.pushed, requests.heads.get(review.branch)
    if not (build and head) or head == build.head:
        return
    # A forge's "Update branch" merges or rebases. What that brings from the base is nobody's change.
    bases = [requests.tip, build.start, requests.heads.get(build.base, build.start)]
    start = merge_base(plane, [head], bases)
    expected = merge_commits(plane, build.head, start, base=build.start).marked_tree
    tested = repo.independent([build.merge, merge_base(plane, [head], [requests.tip])])
    merge = commit_tree(repo, repo.tree(head), tested, _MESSAGE, fixed=True)
    moved = attrs.evolve(build, start=start, head=head, merge=merge, summary="")
    if not (changed := {each.path for each in diff(repo, expected, head)}):
        requests.save(attrs.evolve(review, pushed=moved))
        return
    owner = max(reversed(build.workers), key=lambda each: len(changed & _paths(repo, each)))
    picked = merge_commits(plane, owner.snapshot, head, base=expected)
    pushed = commits_in_order(repo, [head], [build.head, start])
    authored = next((each for each in reversed(pushed) if not repo.parents(each)[1:]), head)
    if _unmerged(picked):  # it changes lines that the worker lacks, so the worker takes those too
        merge = commit = copy_commit(repo, authored, repo.tree(head), tested, sign=signs(repo))
        _lend(requests, review, owner)
    else:
        commit = copy_commit(repo, authored, picked.marked_tree, [owner.snapshot], sign=signs(repo))
    before = owner.reviewed_from if owner.snapshot == owner.reviewed else repo.parents(commit)[0]
    taken = attrs.evolve(owner, snapshot=commit, content="", allow=(), reviewed=commit, reviewed_from=before)
    workers = tuple(taken if each is owner else each for each in build.workers)
    moved = attrs.evolve(moved, workers=workers, merge=merge, shared=True)
    # Auto-merge was not asked for other people's commits.
    requests.save(attrs.evolve(review, pushed=moved, auto_merge=False), "review_commits_taken")


def _paths(repo: Repo, worker: Submitted) -> set[str]:
    return {each.path for each in diff(repo, worker.base, worker.snapshot)}


def _lend(requests: Requests, review: Review, owner: Submitted) -> None:
    """The others' snapshots in the tested commit stay theirs, as after `sync --with`."""
    builds = filter(None, (each.pushed for each in (*requests.below(review), review)))
    others = [each for build in builds for each in build.workers if each is not owner]
    with requests.plane.write() as tx:
        new = (each for each in others if not LOANS.get(tx, each.name, each.snapshot))
        LOANS.put(tx, *(Loan(each.name, each.snapshot) for each in new if AGENTS.get(tx, each.name)))


def _has(plane: Plane, repo: Repo, commit: str, submitted: Part) -> bool:
    """By content too, as the agent may have rebased since."""
    before, reviewed = submitted.reviewed_from, submitted.reviewed
    return repo.is_ancestor(reviewed, commit) or has_change(plane, commit, before, reviewed)


def _merged(plane: Plane, repo: Repo, commit: str, reviewed: str, also: tuple[Ancestor, ...] = ()) -> str:
    base = merge_base(plane, [commit, *also], [reviewed, *also])
    if paths := _unmerged(merged := merge_commits(plane, commit, reviewed, base=base)):
        hint = f"Commit the work, run `git merge {reviewed[:12]}`, and resolve that."
        raise WrongState(f"it conflicts in {listing(paths)} with what a reviewer pushed", hint=hint)
    return commit_tree(repo, merged.marked_tree, [commit, reviewed], _MESSAGE, fixed=True)


def with_reviewed(plane: Plane, repo: Repo, part: Part, submitted: Part) -> Part:
    """Work that cannot be handed the reviewers' commit, such as a plain branch's, is merged with it here."""
    commit = reviewed = submitted.reviewed
    if not _has(plane, repo, part.taken.commit, submitted):
        if not repo.is_ancestor(part.taken.commit, reviewed):
            commit = _merged(plane, repo, part.taken.commit, reviewed)
        part = attrs.evolve(part, worktree=None, taken=Snapshot(commit, repo.tree(commit), commit))
    return attrs.evolve(part, reviewed=reviewed, reviewed_from=submitted.reviewed_from)


def hand_over(plane: Plane, agent: Agent, submitted: Part) -> None:
    """Bring the reviewers' commit into an agent's worktree, as a sync would.

    Its uncommitted edits stay, and so does its ready mark.
    """
    repo, reviewed = worktree_of(agent), submitted.reviewed
    if repo.is_ancestor(reviewed, repo.commit("HEAD")):
        return
    plane = plane.at(repo.root)
    with agent_lock(repo, agent.name):
        before, work = snapshot_of(plane, follow_git(plane, agent).agent)
        if _has(plane, repo, before.commit, submitted):
            return
        after = _merged(plane, repo, before.commit, reviewed, work.bases.made_up)
        head = merge_onto(plane, repo, before.head, reviewed, _MESSAGE, fallback=reviewed, sign=signs(repo))
        mark = current_mark(OwnChanges.of_work(work))
        back_up(repo, agent.name, before.commit)
        keep = commit_tree(repo, repo.tree(after), list(dict.fromkeys([after, head])), "Sync")
        set_ref(repo, interlock_ref("syncing", agent.name), keep)
        plane.host.hook.interlock_before_sync(plane=plane, before=before.commit, after=after, head=head)
        carry_out(plane, repo, SyncPlan(agent.name, before.commit, after, before.head, head, (), {}, {}))
        if mark:
            own = OwnChanges.of_work(work_in(plane, work.agent, repo, head, repo.tree(after)))
            replace_mark(own, mark, new_mark(own, repo.tree(after), mark.since))
    paths = listing([each.path for each in diff(repo, before.commit, after)], 10)
    tell_of(plane, agent, reviewed, f"That is now in your branch and your files. Read {paths} again.")
    visit(plane, agent)


def tell_of(plane: Plane, agent: Agent, reviewed: str, what_next: str) -> None:
    message = f"A reviewer pushed to your pull request (`git show {reviewed[:12]}`). {what_next}"
    with plane.write() as tx:
        if news.first_time(tx, agent.name, message):
            news.tell(tx, agent.name, agent.name, "pull_request", message, topic=reviewed)
