"""What outlasts its use and belongs to no agent. None of it is the only copy of any work."""

import os

from interlock import Plane
from interlock.lifecycle.records import LIVE, find
from interlock.tables import starting
from interlock_git.refs import branch_tip, delete_refs, list_refs
from interlock_git.repo import Repo
from interlock_git.scratch import drop_scratch
from interlock_git.snapshots import snapshot_ref
from interlock_land.runs import prune_runs
from interlock_land.settings import land_settings
from interlock_work.agents import AGENTS, clone_id
from interlock_work.tables import FIRST_PROMPTS, LAST_CHECKS, READS, TOLD, forget


def _landed_snapshots(plane: Plane, main: Repo) -> set[str]:
    """Those that no agent owns, once a branch that work lands on holds them."""
    with plane.read() as tx:
        agents = AGENTS.scan(tx)
    others = list_refs(main, folder := snapshot_ref("")).keys() - {snapshot_ref(a.name) for a in agents}
    targets = {main.branch(), *(agent.target for agent in agents)} if others else set()
    tips = [tip for name in targets if name and (tip := branch_tip(main, name))]
    return others.intersection(list_refs(main, folder, merged_into=tips)) if tips else set()


def _forget_unenrolled(plane: Plane, main: Repo) -> int:
    """Worktrees that are gone, where a session only ever read; and finished writers through the broker."""
    prefix = f"{clone_id(main)}:"
    with plane.read() as tx:
        names = {read.reader for read in READS.scan(tx, starting(prefix))}
        names |= {prompt.agent for prompt in FIRST_PROMPTS.scan(tx, starting(prefix))}
        names |= {told.agent for told in TOLD.scan(tx, starting(prefix))}
    gone = [name for name in names if not os.path.exists(name.removeprefix(prefix))]
    with plane.write() as tx:
        writers = (check.agent for check in LAST_CHECKS.scan(tx) if not AGENTS.get(tx, check.agent))
        gone += [name for name in writers if not ((record := find(tx, name)) and record.state in LIVE)]
        for name in gone:
            forget(tx, name)
    return len(gone)


def prune(plane: Plane, main: Repo) -> dict[str, int]:
    """How many of each kind went."""
    delete_refs(main, refs := _landed_snapshots(plane, main))
    counts = {
        "run": prune_runs(main.state_dir / "runs", land_settings(plane).keep_runs),
        "test checkout": drop_scratch(main, abandoned_only=True),
        "snapshot": len(refs),
        "worktree record": _forget_unenrolled(plane, main),
    }
    return {kind: count for kind, count in counts.items() if count}
