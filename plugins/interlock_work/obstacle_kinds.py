"""The kinds of obstacle, and those that a merge's result stands for."""

from collections.abc import Iterable
from enum import StrEnum

import attrs

from interlock_merge.checks.conflict import Conflict
from interlock_merge.results import Trial

UNMERGED = ("text", "tree", "lockfile")  # the other kinds of conflict are faults in code that did merge


class Kind(StrEnum):
    CLAIM = "claim"  # another intent has reserved it
    SCOPE = "scope"  # it is outside the agent's own scope
    MARKERS = "markers"  # the agent has left conflict markers in it
    CONFLICT = "conflict"
    TRIAL = "trial"  # it merges only by a trial, and no test command is set
    CROSS_FILE = "cross_file"  # it conflicts with a change to another file


@attrs.frozen
class Obstacle:
    kind: Kind
    path: str
    reason: str
    symbol: str = ""
    rivals: tuple[str, ...] = ()  # the agents that a conflict is with; none means the target
    by_checks: bool = False  # the text merged, and a check of the result found this

    @property
    def is_from_merge(self) -> bool:
        return self.kind in (Kind.CONFLICT, Kind.TRIAL, Kind.CROSS_FILE)

    @property
    def spot(self) -> str:
        return f"{self.path}:{self.symbol}"


def stops_landing(
    conflicts: Iterable[Conflict], trials: Iterable[Trial], *, has_tests: bool
) -> list[Obstacle]:
    """What a merge's result means for landing. Only tests can show a trial merge to be right."""
    found = [
        Obstacle(
            Kind.CONFLICT if c.related in ("", c.path) else Kind.CROSS_FILE,
            c.path,
            c.message,
            c.symbol,
            by_checks=c.kind not in UNMERGED,
        )
        for c in conflicts
    ]
    return found + [Obstacle(Kind.TRIAL, t.path, t.reason, t.symbol) for t in trials if not has_tests]
