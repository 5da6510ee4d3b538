"""Targets whose own tests fail."""

from collections.abc import Sequence

import attrs

from interlock import Plane
from interlock.tables import Table
from interlock_git.repo import repo_of
from interlock_work.other_hosts import target_tip


@attrs.frozen
class RedTarget:
    target: str
    tip: str
    tests: Sequence[str] = ()  # some of those that fail, if the runner names them


RED_TARGETS = Table("land.red", RedTarget, key=lambda red: (red.target,))


def red_targets(plane: Plane) -> list[RedTarget]:
    """Those that have not moved since."""
    with plane.read() as tx:
        found = RED_TARGETS.scan(tx)
    existing = (each for each in found if repo_of(plane).resolve(f"refs/heads/{each.target}"))
    return [each for each in existing if target_tip(plane, each.target) == each.tip]
