"""What a semantic resolver tells the kernel about a project's vocabulary."""

from collections.abc import Sequence
from typing import Protocol

import attrs


@attrs.frozen
class Term:
    id: str
    canonical: str
    deprecated: bool = False
    successor: str | None = None  # the name to use in place of a deprecated term


@attrs.frozen
class Mention:
    term: Term
    surface: str
    is_alias: bool
    start: int  # character offsets
    end: int


class SemanticResolver(Protocol):
    def resolve(self, name: str) -> Sequence[Term]:
        """The terms that a name may mean: none if it is unknown, several if it is ambiguous."""

    def scan(self, text: str) -> Sequence[Mention]:
        """Every mention of a term in running text."""
