"""What an extractor tells the rest of Interlock about one file."""

from typing import TYPE_CHECKING, Protocol

import attrs

if TYPE_CHECKING:
    from interlock.trees import MergeRules, Node


@attrs.frozen
class Definition:
    """A named piece of code, or a key or heading in a data file."""

    name: str
    qualified: str  # nesting within the file, joined by dots: `Class.method`
    kind: str
    start_line: int  # 1-based and inclusive, with decorators and a leading comment
    end_line: int
    signature: str | None = None


@attrs.frozen
class Outline:
    definitions: tuple[Definition, ...] = ()
    has_errors: bool = False  # valid code can set this too, so it only ever widens a scope


class Extractor(Protocol):
    """Reads one language."""

    @property
    def language(self) -> str: ...

    @property
    def rules(self) -> "MergeRules": ...

    def outline(self, source: bytes) -> Outline:
        """Never raises on bad source."""

    def parse(self, source: bytes) -> "Node": ...

    def normalize_signature(self, text: str) -> str:
        """The form that `Definition.signature` has, for a signature pasted from source."""
