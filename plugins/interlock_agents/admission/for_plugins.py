"""What the broker and landing ask of edit admission, through hooks."""

from collections.abc import Mapping
from pathlib import Path

from interlock import Plane
from interlock.lifecycle.records import LIVE, State, find
from interlock_agents.admission.catch_up import (
    HoldsNothing,
    Need,
    attend,
    note_landed,
    persistently,
    stand_in,
)
from interlock_agents.admission.proposed import admit, unignored
from interlock_agents.events import Touch
from interlock_agents.impact import cross_file, failed_tests
from interlock_agents.state.tables import VERSIONS
from interlock_agents.state.work import is_live, plane_at
from interlock_git.repo import discover, repo_of
from interlock_land.agents import AGENTS, is_local, turn_of


def admit_for(plane: Plane, intent_id: str, files: Mapping[str, bytes | None]) -> str | None:
    """Admit a write that is certain to be made, for an intent whose scope the writer has checked."""
    repo = repo_of(plane)
    with plane.read() as tx:
        agent, record = AGENTS.get(tx, intent_id), find(tx, intent_id)
    if record is None or record.state not in LIVE or (agent and agent.worktree != str(repo.root)):
        return None
    if (writer := agent or stand_in(plane, repo, intent_id)) is None:
        return None
    touches = unignored(
        plane, {path: Touch(path, content, content is None) for path, content in files.items()}
    )

    def turn() -> str | None:
        work = attend(plane, repo, writer, Need.ALIVE)
        return admit(work, touches, certain=True) if work else None

    with turn_of(repo, intent_id):
        return persistently(turn)


def review(plane: Plane, intent_id: str) -> str | None:
    """Why an agent may not land: a write of its own that would break another's admitted work."""
    repo = repo_of(plane)
    with plane.read() as tx:
        agent = AGENTS.get(tx, intent_id)
    if agent is None:
        return None
    with plane.write() as tx:
        failed_tests.clear(tx, intent_id)
        record = find(tx, intent_id)
    if record and record.state is State.COMPLETED and not is_local(repo, agent):
        note_landed(plane, intent_id)  # its own host reads its files afresh
    owed = []
    worktree = discover(Path(agent.worktree)) if is_local(repo, agent) else None
    if worktree and str(worktree.root) == agent.worktree:
        at = plane_at(plane, worktree)
        try:
            with turn_of(repo, intent_id):
                work = persistently(lambda: attend(at, worktree, agent, Need.DISK, read=True))
                owed = cross_file.still_owed(work) if work else []
        except HoldsNothing:
            return None  # landing finds the same, and says so
    with plane.read() as tx:
        rows = VERSIONS.find(tx, "unsettled", intent_id)
        found = [row.problem for row in rows if any(is_live(tx, rival) for rival in row.rivals)]
    found += [cross_file.obstacle(each.other, agent.target, each.reason) for each in owed]
    return next(iter(found), None)
