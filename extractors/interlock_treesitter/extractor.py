"""One language's extractor. Each part of it loads on first use."""

import hashlib
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, TypeVar

from cachetools import LRUCache, cached

from interlock.errors import PluginError
from interlock.syntax import NameRules, Outline, Usage
from interlock_treesitter import signatures
from interlock_treesitter.outline import Reading
from interlock_treesitter.parsing import Unparsed, parse, within_limits
from interlock_treesitter.profile import Profile, read_merge_rules, read_profile
from interlock_treesitter.source import Match, Source

if TYPE_CHECKING:
    import tree_sitter

    from interlock.trees import MergeRules, Node

T = TypeVar("T")
Read = Callable[["TreeSitterExtractor", bytes], T]

MAX_DEPTH = 400  # of the syntax tree; queries do not look below it
CACHED_BYTES = 8_000_000  # of memory, for each of: readings, outlines, usages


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
        root = parse(self._grammar, source) if self._within_limits(source) else None
        return Unparsed(len(source)) if root is None else root

    def outline(self, source: bytes) -> Outline:
        return _outline(self, source) if self._within_limits(source) else Outline(has_errors=True)

    def usage(self, source: bytes) -> Usage:
        return _usage(self, source) if self.profile.usage and self._within_limits(source) else Usage()

    def normalize_signature(self, text: str) -> str:
        return signatures.normalize(text, self.profile, lambda code: _outline_of(self.read(code)))

    def read(self, content: bytes) -> Reading | None:
        source = Source(content)
        if (root := parse(self._grammar, source.data)) is None:
            return None
        return Reading(self.profile, source, root, _matches(self._outline_query, root))

    def read_usage(self, content: bytes) -> Usage:
        from interlock_treesitter.usage import read_usage

        reading = _reading(self, content)
        return read_usage(reading, _matches(self._usage_query, reading.root)) if reading else Usage()

    def _within_limits(self, source: bytes) -> bool:
        return within_limits(source, self.profile.too_deep)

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


def _by_content(read: Read[T], weigh: Callable[[T], int]) -> Read[T]:
    """Keep the latest results up to CACHED_BYTES, by `weigh`'s estimate, and none of the sources."""
    return cached(
        LRUCache(CACHED_BYTES, getsizeof=lambda result: 1000 + weigh(result)),
        key=lambda extractor, content: (extractor, hashlib.blake2b(content).digest()),
        lock=threading.Lock(),
    )(read)


def _outline_of(reading: Reading | None) -> Outline:
    return reading.outline() if reading else Outline(has_errors=True)


def _read_outline(extractor: TreeSitterExtractor, content: bytes) -> Outline:
    return _outline_of(_reading(extractor, content))


# A file's usage is mostly asked for next to its outline, so a few readings are enough.
_reading = _by_content(
    TreeSitterExtractor.read,
    lambda found: max(150 * found.root.descendant_count, CACHED_BYTES // 5) if found else 0,
)
_outline = _by_content(_read_outline, lambda outline: 600 * (len(outline.definitions) + len(outline.imports)))
_usage = _by_content(TreeSitterExtractor.read_usage, lambda usage: 300 * len(usage.references))
