"""Where two agents' admitted edits share a symbol."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import attrs

from interlock.store import Tx
from interlock_agents.bounds import Rewrite
from interlock_agents.folding import base_of
from interlock_agents.ledger import Version
from interlock_agents.news import first_time, tell
from interlock_agents.scene import Scene
from interlock_agents.wording import listing
from interlock_agents.work import Unreadable, Work
from interlock_git.trees import Entry
from interlock_verify.changes import file_change


@attrs.frozen
class Meeting:
    agents: tuple[str, str]
    path: str
    symbols: tuple[str, ...]


@lru_cache(maxsize=512)
def _symbols(rewrite: Rewrite) -> frozenset[str]:
    change = file_change(rewrite.plane, rewrite.path, "", *rewrite.texts())
    return frozenset(name for hunk in change.hunks for name in hunk.symbols if name)


def symbols_changed(work: Work, path: str, old: Entry | None, new: Entry | None) -> frozenset[str]:
    if old != new:
        with suppress(Unreadable):
            return _symbols(Rewrite(work.plane, work.repo.main, path, "", old, new))
    return frozenset()


def meetings_in(scene: Scene, version: Version) -> list[Meeting]:
    """Agents of whom one holds the other's work have met already."""
    work, path = scene.work, version.path
    if not scene.others(path):
        return []
    found = []
    mine = symbols_changed(work, path, work.entry(work.standing.foundation, path), version.latest)
    for side in scene.sides(path, pending=True) if mine else ():
        party = scene.parties[side.name]
        if side.name in scene.needs or work.name in party.needs:
            continue
        held = [c for name in party.needs if name in scene.parties for c in scene.parties[name].parents]
        local = held if party.watch.clone == work.watch.clone else []
        base = base_of(work, path, side, (work.standing.tip, *local))
        if shared := mine & symbols_changed(work, path, base, side.entry):
            found.append(Meeting((work.name, side.name), path, tuple(sorted(shared))))
    return found


def announce(tx: Tx, meetings: Iterable[Meeting]) -> None:
    for meeting in meetings:
        for agent, other in (meeting.agents, meeting.agents[::-1]):
            if fresh := [
                name for name in meeting.symbols if first_time(tx, agent, other, meeting.path, name)
            ]:
                message = (
                    f"{other} also changes {listing(fresh)} in {meeting.path}. Your edits merge; carry on."
                )
                tell(tx, agent, other, "edits_meet", message, topic=message, path=meeting.path, symbols=fresh)
