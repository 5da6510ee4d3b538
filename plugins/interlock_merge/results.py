"""What a merge reports."""

import enum
from collections.abc import Iterable

import attrs


class Tier(enum.StrEnum):
    """How far a merge can be trusted."""

    CERTAIN = "certain"  # order cannot matter
    TRIAL = "trial"  # order or interplay can matter, so tests must pass on it
    CONFLICT = "conflict"  # the sides contradict each other

    @classmethod
    def worst(cls, tiers: Iterable["Tier"]) -> "Tier":
        return max(tiers, key=list(cls).index, default=cls.CERTAIN)


@attrs.frozen
class Place:
    """A spot that is not certain."""

    tier: Tier
    line: int  # in the merged content, from 1
    symbol: str  # the enclosing definition or key, as `Class.method`; empty if there is none
    reason: str  # names both sides


@attrs.frozen
class Trial:
    """A place in a tree whose merge only tests can vouch for."""

    path: str
    line: int
    symbol: str
    reason: str


@attrs.frozen
class FileMerge:
    content: bytes  # with markers at each conflict
    places: tuple[Place, ...] = ()
    other_orders: int = 0  # each `order` from 1 to this is worth a try if tests fail

    @property
    def tier(self) -> Tier:
        return Tier.worst({place.tier for place in self.places})
