"""What a plan for one list of children is made of.

A reason is a template in which `{left}` and `{right}` stand for the sides' names.
"""

from collections.abc import Sequence
from typing import NamedTuple

from interlock_merge.engine.tree import LEFT, RIGHT, Item, Tree

Run = Sequence[Item]

NAME = {LEFT: "{left}", RIGHT: "{right}"}
OTHER = {LEFT: RIGHT, RIGHT: LEFT}


class Entry(NamedTuple):
    """One child of the result, as each version has it."""

    base: Item | None
    left: Item | None
    right: Item | None

    @classmethod
    def only(cls, side: int, item: Item) -> "Entry":
        return cls(None, item, None) if side == LEFT else cls(None, None, item)

    @property
    def item(self) -> Item:
        item = self.left or self.right
        assert item
        return item

    @property
    def side(self) -> int | None:
        """The side that has it alone, if one does."""
        return None if self.left and self.right else LEFT if self.left else RIGHT


class Clash(NamedTuple):
    left: Run
    right: Run
    reason: str
    at: Tree


class Doubt(NamedTuple):
    """The result is a trial from here."""

    reason: str
    at: Tree


class Change(NamedTuple):
    """One side alone replaced `old`, which starts at child `position` of the base's `parent`."""

    side: int
    parent: Tree
    position: int
    old: Run
    new: Run


class Removal(NamedTuple):
    """Neither side has these children of the base in their place."""

    old: Run


Step = Entry | Clash | Doubt | Change | Removal
