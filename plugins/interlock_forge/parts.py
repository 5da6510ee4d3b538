"""A worker's part of a request: one snapshot, which stays the same through every merge and test of a run."""

import attrs

from interlock import Plane
from interlock_git.history import message_of
from interlock_git.repo import Repo
from interlock_git.snapshots import Snapshot
from interlock_land.approval.changes import OwnChanges
from interlock_land.sources import Source
from interlock_work.agents import AGENTS
from interlock_work.reviews import Submitted
from interlock_work.tables import Bases


@attrs.frozen(kw_only=True)
class Part(Source):
    taken: Snapshot
    task: str = ""
    allow: tuple[str, ...] = ()  # as in `Submitted`
    reviewed: str = ""
    reviewed_from: str = ""
    is_new: bool = True  # False if its request has this snapshot already
    is_cleaned: bool = False
    brings_back: str = ""

    def snapshot(self, plane: Plane, repo: Repo) -> Snapshot:
        return self.taken

    def own_changes(self, plane: Plane, target: str, bases: Bases, tree: str) -> OwnChanges:
        return attrs.evolve(super().own_changes(plane, target, bases, tree), was_submitted=not self.is_new)

    @classmethod
    def submitted(cls, plane: Plane, repo: Repo, worker: Submitted) -> "Part":
        """As its request has it, whatever has become of its worktree since."""
        with plane.read() as tx:
            agent = None if worker.is_cleaned else AGENTS.get(tx, worker.name)
        commit = worker.snapshot
        return cls(
            worker.name,
            revision=commit,
            agent=agent,
            taken=Snapshot(commit, repo.tree(commit), commit),
            task=worker.task,
            allow=worker.allow,
            reviewed=worker.reviewed,
            reviewed_from=worker.reviewed_from,
            is_new=False,
            is_cleaned=worker.is_cleaned,
            brings_back=worker.brings_back,
        )

    @classmethod
    def now(cls, plane: Plane, repo: Repo, source: Source) -> "Part":
        """With no task, its last commit's message stands for one."""
        taken, task = source.snapshot(plane, repo), source.agent.task.strip() if source.agent else ""
        if not task and taken.commit == taken.head and len(repo.parents(taken.head)) == 1:
            task = message_of(repo, taken.head).decode(errors="replace").strip()
        return cls(**attrs.asdict(source, recurse=False), taken=taken, task=task)
