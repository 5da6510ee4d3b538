"""One language's extractor. Each part of it loads on first use."""

import re
from functools import cached_property, lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import attrs

from interlock.errors import PluginError
from interlock.syntax import NameRules, Outline, Usage
from interlock_treesitter import signatures
from interlock_treesitter.outline import Reading
from interlock_treesitter.profile import Profile, read_merge_rules, read_profile
from interlock_treesitter.source import Match, Source
from interlock_treesitter.usage import read_usage

if TYPE_CHECKING:
    import tree_sitter

    from interlock.trees import MergeRules, Node

MAX_BYTES = 2_000_000
MAX_DEPTH = 400  # of the syntax tree; queries do not look below it
CACHED_OUTLINES = 256
CACHED_USAGES = 32


@attrs.frozen
class Unparsed:
    """Stands for source that is past the limits."""

    end_byte: int
    start_byte: int = 0
    type: str = "ERROR"
    is_named: bool = True
    has_error: bool = True
    children: tuple["Node", ...] = ()

    def child_by_field_name(self, name: str, /) -> None:
        return None


class TreeSitterExtractor:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.language = folder.name

    @cached_property
    def profile(self) -> Profile:
        from interlock.codec import load

        return load(read_profile(self._folder), Profile, source=str(self._folder / "profile.toml"))

    @cached_property
    def rules(self) -> "MergeRules":
        from interlock.codec import load
        from interlock.trees import MergeRules

        return load(read_merge_rules(self._folder), MergeRules, source=str(self._folder / "merge.toml"))

    @property
    def names(self) -> NameRules:
        return self.profile.names

    def parse(self, source: bytes) -> "Node":
        return self._tree(source) if self._within_limits(source) else Unparsed(len(source))

    def outline(self, source: bytes) -> Outline:
        return _outline(self, source) if self._within_limits(source) else Outline(has_errors=True)

    def usage(self, source: bytes) -> Usage:
        return _usage(self, source) if self.profile.usage and self._within_limits(source) else Usage()

    def normalize_signature(self, text: str) -> str:
        return signatures.normalize(text, self.profile, lambda code: self.read(code).outline())

    def read(self, content: bytes) -> Reading:
        source = Source(content)
        root = self._tree(source.data)
        return Reading(self.profile, source, root, _matches(self._outline_query, root))

    def read_usage(self, content: bytes) -> Usage:
        reading = _reading(self, content)
        return read_usage(reading, _matches(self._usage_query, reading.root))

    def _within_limits(self, source: bytes) -> bool:
        too_deep = self.profile.too_deep
        return len(source) <= MAX_BYTES and not (too_deep and re.search(too_deep.encode(), source))

    def _tree(self, source: bytes) -> "tree_sitter.Node":
        from tree_sitter import Parser

        # A parser costs microseconds to make, and cannot be shared between threads.
        return Parser(self._grammar).parse(source).root_node

    @cached_property
    def _grammar(self) -> "tree_sitter.Language":
        from tree_sitter import Language

        try:
            return Language(resolve_name(self.profile.grammar)())
        except (ImportError, AttributeError, ValueError) as error:
            message = f"cannot load the {self.language} grammar {self.profile.grammar!r}: {error}"
            raise PluginError(message, hint="Install the package that provides it.") from error

    @cached_property
    def _outline_query(self) -> "tree_sitter.Query":
        return self._compile(self.profile.outline)

    @cached_property
    def _usage_query(self) -> "tree_sitter.Query":
        return self._compile(self.profile.usage)

    def _compile(self, files: tuple[str, ...]) -> "tree_sitter.Query":
        from tree_sitter import Query, QueryError

        try:
            return Query(self._grammar, "\n".join(Path(f).read_text(encoding="utf-8-sig") for f in files))
        except (OSError, QueryError) as error:
            message = f"cannot compile {', '.join(files)}: {error}"
            raise PluginError(message, hint="Check the query against the grammar's node types.") from error


def _matches(query: "tree_sitter.Query", root: "tree_sitter.Node") -> list[Match]:
    from tree_sitter import QueryCursor

    cursor = QueryCursor(query)
    cursor.set_max_start_depth(MAX_DEPTH)
    return [{name: nodes[0] for name, nodes in found.items()} for _, found in cursor.matches(root)]


@lru_cache(maxsize=2)  # a file's usage is mostly asked for next to its outline
def _reading(extractor: TreeSitterExtractor, content: bytes) -> Reading:
    return extractor.read(content)


@lru_cache(maxsize=CACHED_OUTLINES)
def _outline(extractor: TreeSitterExtractor, content: bytes) -> Outline:
    return _reading(extractor, content).outline()


@lru_cache(maxsize=CACHED_USAGES)
def _usage(extractor: TreeSitterExtractor, content: bytes) -> Usage:
    return extractor.read_usage(content)
