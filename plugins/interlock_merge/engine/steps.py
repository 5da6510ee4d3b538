"""The steps that a plan for one list of children is made of, and the orders that a plan can take.

In a reason, `{left}` and `{right}` stand for the sides' names.
"""

import enum
from collections.abc import Sequence
from typing import NamedTuple

from interlock_merge.engine.tree import LEFT, RIGHT, Item, Tree

Run = Sequence[Item]  # siblings, in order

NAME = {LEFT: "{left}", RIGHT: "{right}"}
OTHER = {LEFT: RIGHT, RIGHT: LEFT}


class Child(NamedTuple):
    """One child of the result, as each version has it."""

    base: Item | None
    left: Item | None
    right: Item | None

    @classmethod
    def only(cls, side: int, item: Item) -> "Child":
        return cls(None, item, None) if side == LEFT else cls(None, None, item)

    @property
    def item(self) -> Item:
        item = self.left or self.right
        assert item
        return item

    @property
    def newest(self) -> Item:
        """As a side that changed it has it."""
        base, left, right = self
        return right if base and left and right and left.core.text == base.core.text else self.item

    @property
    def side(self) -> int | None:
        """The side that has it alone, if one does."""
        return None if self.left and self.right else LEFT if self.left else RIGHT


class ConflictStep(NamedTuple):
    """Write both runs between conflict markers."""

    left: Run
    right: Run
    reason: str
    at: Tree


class TrialStep(NamedTuple):
    """Report a trial at this place."""

    reason: str
    at: Tree


class Replacement(NamedTuple):
    """One side alone replaced `old`, which starts at child `position` of the base's `parent`."""

    side: int
    parent: Tree
    position: int
    old: Run
    new: Run


class Removal(NamedTuple):
    """Neither side has these children of the base in their place."""

    old: Run


Step = Child | ConflictStep | TrialStep | Replacement | Removal


class Choice(enum.Flag):
    """Something that can go left first or right first, where the inputs do not say which."""

    LISTS = enum.auto()  # parameters and arguments take the same order, so that calls still fit
    STATEMENTS = enum.auto()
    NESTING = enum.auto()  # whose wrapper is outside, when both wrap one thing

    @classmethod
    def of(cls, parent: Tree) -> "Choice":
        return cls.LISTS if parent.role.separator else cls.STATEMENTS


# In each order, the choices that go to the right side. A number means the same in every file.
ORDERS = (Choice(0), ~Choice(0), Choice.STATEMENTS, Choice.LISTS | Choice.NESTING)


class Order:
    """One of ORDERS. It remembers which choices came up, to tell which other orders would differ."""

    def __init__(self, number: int) -> None:
        self._right_first = ORDERS[number % len(ORDERS)]
        self._asked = Choice(0)

    def right_first(self, choice: Choice) -> bool:
        self._asked |= choice
        return choice in self._right_first

    @property
    def others(self) -> int:
        """The highest order that would decide the choices so far unlike any lower one."""
        results = [choices & self._asked for choices in ORDERS]
        return max(map(results.index, results))
