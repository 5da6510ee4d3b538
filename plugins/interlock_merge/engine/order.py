"""The choices that the inputs leave open, and the few ways in which they are tried."""

import enum


class Choice(enum.Flag):
    LISTS = enum.auto()  # parameters and arguments turn together, so that calls keep fitting
    STATEMENTS = enum.auto()
    NESTING = enum.auto()  # whose wrapper is outside, when both wrap one thing


# In each order, the choices that go to the right side. A number means the same in every file.
ORDERS = (Choice(0), ~Choice(0), Choice.STATEMENTS, Choice.LISTS | Choice.NESTING)


class Order:
    def __init__(self, number: int) -> None:
        self._turned = ORDERS[number % len(ORDERS)]
        self._met = Choice(0)

    def right_first(self, choice: Choice) -> bool:
        self._met |= choice
        return choice in self._turned

    @property
    def others(self) -> int:
        """The last order that settles the choices met so far in a new way."""
        outcomes = [turned & self._met for turned in ORDERS]
        return max(map(outcomes.index, outcomes))
