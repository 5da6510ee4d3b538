"""The steps that a plan for one list of children is made of, and the orders that a plan can take.

In a reason, `{left}` and `{right}` stand for the sides' names.
"""

import enum
from typing import NamedTuple

from interlock_merge.engine.tree import LEFT, RIGHT, Run, Tree

NAME = {LEFT: "{left}", RIGHT: "{right}"}
OTHER = {LEFT: RIGHT, RIGHT: LEFT}
RESTYLED = "an edit by one of {left} and {right} replaces the quotes or brackets that the other changes"


class Child:
    """One child of the result, as each version has it."""

    __slots__ = ("base", "item", "left", "right", "side", "versions")

    def __init__(self, base: Tree | None, left: Tree | None, right: Tree | None) -> None:
        self.base, self.left, self.right = self.versions = base, left, right
        item = left or right
        assert item
        self.item: Tree = item
        self.side = RIGHT if not left else LEFT if not right else None  # the side that has it alone

    @classmethod
    def each(cls, side: int, run: Run) -> list["Child"]:
        return [cls(None, item, None) if side == LEFT else cls(None, None, item) for item in run]

    @property
    def newest(self) -> Tree:
        """As a side that changed it has it."""
        base, left, right = self.versions
        return right if base and left and right and left.text == base.text else self.item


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


class Choice(enum.StrEnum):
    """Something that can go left first or right first, where the inputs do not say which."""

    LISTS = enum.auto()  # parameters and arguments take the same order, so that calls still fit
    STATEMENTS = enum.auto()
    NESTING = enum.auto()  # whose wrapper is outside, when both wrap one thing

    @classmethod
    def of(cls, parent: Tree) -> "Choice":
        return cls.LISTS if parent.role.separator else cls.STATEMENTS


# In each order, the choices in which the right side goes first, or inside. A number means the same in every
# file, so that parameters and arguments fit.
ORDERS = (set[Choice](), {*Choice}, {Choice.STATEMENTS}, {Choice.LISTS, Choice.NESTING})


class Order:
    """One of ORDERS. It remembers which choices came up, to tell which other orders would differ."""

    def __init__(self, number: int) -> None:
        self._right_first = ORDERS[number % len(ORDERS)]
        self._asked: set[Choice] = set()

    def right_first(self, choice: Choice) -> bool:
        self._asked.add(choice)
        return choice in self._right_first

    @property
    def others(self) -> int:
        """The highest order that would decide the choices so far unlike any lower one."""
        results = [choices & self._asked for choices in ORDERS]
        return max(map(results.index, results))
