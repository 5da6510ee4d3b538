"""Leaving out the versions of a file that an edit has nothing to do with."""

from collections.abc import Sequence
from contextlib import suppress

import attrs

from interlock_agents.merging.one_file import Side, base_of, never_merges
from interlock_agents.merging.reach import Reach, reach_of
from interlock_agents.merging.rewrites import Rewrite
from interlock_agents.merging.rivals import Scene
from interlock_agents.state.tables import Version
from interlock_agents.state.work import Unreadable, Work
from interlock_git.trees import Entry


def _reach(
    work: Work, path: str, old: Entry | None, new: Entry | None, since: Entry | None = None
) -> Reach | None:
    with suppress(Unreadable):
        return reach_of(Rewrite(work.plane, work.repo.main, path, "", old, new), since)
    return None


@attrs.frozen
class _Edit:
    work: Work
    path: str
    mine: Side
    reach: Reach

    def on_top_of(self, base: Entry | None) -> Reach | None:
        """The edit as made to another base, if what differs there is apart from it."""
        if base == self.mine.base:
            return self.reach
        between = _reach(self.work, self.path, self.mine.base, base)
        return self.reach.after(between) if between and self.reach.is_apart(between) else None

    def is_apart(self, side: Side) -> bool:
        work, path = self.work, self.path
        # The two may share a commit, whose change the other has taken back since.
        if self.mine.parents and not self.on_top_of(
            base_of(work, path, side, (work.standing.tip, *self.mine.parents))
        ):
            return False
        mine = self.on_top_of(side.base)
        theirs = mine and _reach(work, path, side.base, side.entry)
        return bool(mine and theirs and mine.is_apart(theirs))


def narrowed(
    scene: Scene, version: Version, mine: Side, sides: Sequence[Side], *, judged: bool
) -> list[Side] | None:
    """The sides that `mine` must be merged with; None if it need not even be merged with the target.

    With `judged`, `version` is known to merge, so only what `mine` changes in it counts.
    """
    work, path = scene.work, version.path
    since = version.seen if judged and not version.problem else None
    # Against its base, a dependant's file does not show what it takes back of its producers' work.
    hidden = scene.needs and not (since and scene.needs == scene.before(work.name))
    if hidden or version.source or never_merges(work, path):
        return list(sides)
    if (reach := _reach(work, path, mine.base, mine.entry, since)) is None:
        return list(sides)
    edit = _Edit(work, path, mine, reach)
    near = {side.name for side in sides if not edit.is_apart(side)}
    if not near and edit.on_top_of(work.entry(work.standing.tip, path)):
        return None
    # Work that is lent or borrowed merges rightly only together.
    return [side for side in sides if side.name in near or side.name in scene.linked]
