"""One language's extractor. Each part of it loads on first use.

A file is read in sections of whole top-level statements, each cached by its text. So the cost of reading an
edited file follows the edit. A long class is split between its methods, and each later section of it is
read under a copy of the class's header. So is a very long function, though only for its tree: what a name
means there depends on all of it.
"""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import attrs
from cachetools import LRUCache, cached

from interlock.errors import PluginError
from interlock.syntax import Definition, Import, NameRules, Outline, Reference, Repeat, Usage
from interlock_treesitter import parsing, signatures
from interlock_treesitter.outline import OutlineReader, shifted
from interlock_treesitter.profile import Profile, read_merge_rules, read_profile
from interlock_treesitter.source import Match, Source, normalized
from interlock_treesitter.unparsed import unparsed_parts
from interlock_treesitter.usage import add_variable, read_usage

if TYPE_CHECKING:
    import tree_sitter

    from interlock.trees import MergeRules, Node

T = TypeVar("T")
Read = Callable[["TreeSitterExtractor", bytes], T]

MAX_DEPTH = 400  # of the syntax tree; queries do not look below it
CACHED_BYTES = 8_000_000  # of memory for outlines; usages get half, and sections three times as much
_SMALL_FILE = 16_000  # bytes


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
        return self.profile.shapes.applied(self._parse(source), source)

    def _parse(self, source: bytes) -> "Node":
        sections = _sections(self, source, tree_only=True) if parsing.within_limits(source) else []
        roots: list[Node] = []
        children: list[Node] = []
        for section, offset, line, header_lines in sections:
            if root := section.tree.root_node_with_offset(offset, (line, 0)):
                if len(sections) == 1:
                    return root
                roots.append(root)
                new = root.children
                if header_lines:
                    continued, *new = new
                    children[-1] = parsing.join_class(children[-1], continued, section.body_of(continued))
                children += new
        if not roots:
            return parsing.Joined("ERROR", 0, len(source), has_error=True)
        return parsing.Joined(roots[0].type, roots[0].start_byte, roots[-1].end_byte, False, children)

    def outline(self, source: bytes) -> Outline:
        return _outline(self, source) if parsing.within_limits(source) else Outline(has_errors=True)

    def usage(self, source: bytes) -> Usage:
        return _usage(self, source) if self.profile.usage and parsing.within_limits(source) else Usage()

    def normalize_signature(self, text: str) -> str:
        return signatures.normalize(text, self.profile, self.outline)

    @cached_property
    def grammar(self) -> "tree_sitter.Language":
        from tree_sitter import Language

        try:
            return Language(resolve_name(self.profile.grammar)())
        except (ImportError, AttributeError, ValueError) as error:
            message = f"cannot load the {self.language} grammar {self.profile.grammar!r}: {error}"
            raise PluginError(message, hint="Install the package that provides it.") from error

    @cached_property
    def outline_query(self) -> "tree_sitter.Query":
        return self._compile(self.profile.outline)

    @cached_property
    def usage_query(self) -> "tree_sitter.Query":
        return self._compile(self.profile.usage)

    def _compile(self, files: tuple[str, ...]) -> "tree_sitter.Query":
        from tree_sitter import Query, QueryError

        try:
            return Query(self.grammar, "\n".join(Path(f).read_text(encoding="utf-8-sig") for f in files))
        except (OSError, QueryError) as error:
            message = f"cannot compile {', '.join(files)}: {error}"
            raise PluginError(message, hint="Check the query against the grammar's node types.") from error


class _Section:
    """A part of a file, read as if it were the whole."""

    def __init__(self, extractor: TreeSitterExtractor, text: bytes) -> None:
        self._extractor, self.text = extractor, text
        readable = parsing.with_stand_ins(text, extractor.profile.stand_ins)
        self.tree, self.bytes_read = parsing.parse(extractor.grammar, readable)
        self.has_error = self.tree.root_node.has_error
        self.line_count = text.count(b"\n")

    def body_of(self, node: "tree_sitter.Node") -> "tree_sitter.Node | None":
        """None unless the node is a class or function."""
        profile = self._extractor.profile
        while node.type in profile.wrappers:
            node = node.children[-1]
        return node.children[-1] if node.type in (*profile.classes, *profile.functions) else None

    def body_start(self, index: int) -> int:
        """Where the body of a top-level statement starts; -1 if it has none."""
        statements = self.tree.root_node.children
        return body.start_byte if statements and (body := self.body_of(statements[index])) else -1

    def header_for(self, members: bytes, tree_only: bool) -> bytes | None:
        """The header of the class that ends this section, if `members` are indented as its body is."""
        statements = self.tree.root_node.children
        if not (statements and (body := self.body_of(statements[-1])) and (before := body.prev_sibling)):
            return None
        if not tree_only and body.parent and body.parent.type in self._extractor.profile.functions:
            return None
        indent = members.removesuffix(members.lstrip())
        if self.text[before.end_byte : body.start_byte].lstrip(b"\n") != indent:
            return None
        while before.is_extra and before.prev_sibling:  # a comment here belongs to the first member only
            before = before.prev_sibling
        header = self.text[statements[-1].start_byte : before.end_byte] + b"\n"
        return header if len(header) <= parsing.MAX_HEADER else None

    @cached_property
    def outline(self) -> Outline:
        reader = self._read()
        if not self.has_error:
            return reader.outline()
        rules = self._extractor.rules
        parts = unparsed_parts(self.tree.root_node, reader.source, {*rules.lists, *rules.separated})
        return attrs.evolve(reader.outline(), unparsed=parts)

    @cached_property
    def own_usage(self) -> tuple[Usage, dict[str, str]]:
        """Its usage, and the variables that it assigns outside any function, each with its type."""
        return self._read_usage(self._read(), {})

    def usage(self, file_variables: Mapping[str, str]) -> Usage:
        """Read again if it mentions a top-level variable that another section assigns."""
        usage, own = self.own_usage
        differing = (name for name, type_ in file_variables.items() if own.get(name) != type_)
        if any(name.encode() in self.text for name in differing):
            return self._read_usage(self._kept_reader, file_variables)[0]
        return usage

    def _read_usage(
        self, reader: OutlineReader, variables: Mapping[str, str]
    ) -> tuple[Usage, dict[str, str]]:
        return read_usage(reader, self._matches(self._extractor.usage_query), variables)

    @cached_property
    def _kept_reader(self) -> OutlineReader:
        """A reader takes as much memory as the tree, so only a section that is read often keeps one."""
        return self._read()

    def _read(self) -> OutlineReader:
        matches = self._matches(self._extractor.outline_query)
        return OutlineReader(self._extractor.profile, Source(self.text), self.tree.root_node, matches)

    def _matches(self, query: "tree_sitter.Query") -> list[Match]:
        from tree_sitter import QueryCursor

        cursor = QueryCursor(query)
        cursor.set_max_start_depth(MAX_DEPTH)
        matches = cursor.matches(self.tree.root_node)
        return [{name: nodes[0] for name, nodes in found.items()} for _, found in matches]


class _Placed(NamedTuple):
    """A section in a file. Adding `offset` and `line` to a position in it gives the one in the file."""

    section: _Section
    offset: int
    line: int
    header_lines: int  # how many of its first lines are a copy of a class's header


def _cached_by_content(read: Read[T], limit: int, size: Callable[[T], int]) -> Read[T]:
    """Keep the latest results, up to `limit` bytes by the estimate of `size`."""

    @cached(LRUCache(limit, lambda kept: kept[1]), key=lambda *given: given, lock=threading.Lock())
    def with_size(extractor: TreeSitterExtractor, content: bytes) -> tuple[T, int]:
        result = read(extractor, content)
        return result, 1000 + len(content) + size(result)

    return lambda extractor, content: with_size(extractor, content)[0]


def _read_section(extractor: TreeSitterExtractor, text: bytes) -> _Section | None:
    too_deep = extractor.profile.too_deep
    return None if too_deep and re.search(too_deep.encode(), text) else _Section(extractor, text)


def _section_bytes(section: _Section | None) -> int:
    return 250 * section.tree.root_node.descendant_count if section else 0


def _sections(extractor: TreeSitterExtractor, source: bytes, *, tree_only: bool = False) -> list[_Placed]:
    """Empty past the limits. A file is read whole if a section has an error, as when split in a string."""
    sections, bytes_read, offset, line = [], 0, 0, 0
    read = partial(_section if len(source) > _SMALL_FILE else _section_of_small_file, extractor)
    for texts in _split(extractor, source):
        if tree_only and len(texts) == 1 and len(texts[0]) > parsing.LONG_FUNCTION:
            texts = [*parsing.split_sections(texts[0], extractor.profile.statement_break)]
        for header, section in _under_headers(read, texts, tree_only) or [(b"", read(b"".join(texts)))]:
            if section is None or (bytes_read := bytes_read + section.bytes_read) >= parsing.MAX_READ:
                return []
            if section.has_error and section.text != source:
                whole = read(source)
                return [_Placed(whole, 0, 0, 0)] if whole and whole.bytes_read < parsing.MAX_READ else []
            header_lines = header.count(b"\n")
            offset, line = offset - len(header), line - header_lines
            sections.append(_Placed(section, offset, line, header_lines))
            offset, line = offset + len(section.text), line + section.line_count
    return sections


def _under_headers(
    read: Callable[[bytes], _Section | None], texts: Sequence[bytes], tree_only: bool
) -> Sequence[tuple[bytes, _Section | None]]:
    """Each text read under its class's header. Empty if a break is not between two members of a class."""
    found: list[tuple[bytes, _Section]] = []
    bytes_read = 0
    for text in texts:
        header = found[-1][1].header_for(text, tree_only) if found else b""
        if header is None or not (section := read(header + text)) or section.has_error:
            return []
        found.append((header, section))
        if (bytes_read := bytes_read + section.bytes_read) >= parsing.MAX_READ:
            break  # the caller gives up here too
    return found


def _read_outline(extractor: TreeSitterExtractor, source: bytes) -> Outline:
    source = normalized(source)
    if not (sections := _sections(extractor, source)):
        return Outline(has_errors=True)
    definitions: list[Definition] = []
    imports: list[Import] = []
    class_index = body_start = 0  # of the class that the next section may continue
    for section, offset, line, header_lines in sections:
        blocks = {section.body_start(0): body_start} if header_lines else {}
        new = [shifted(each, offset, line, blocks) for each in section.outline.definitions]
        if header_lines:
            before, after = definitions[class_index], new.pop(0)
            fields = None if before.parameters is None else before.parameters + (after.parameters or ())
            definitions[class_index] = attrs.evolve(before, end_line=after.end_line, parameters=fields)
        if top_level := [index for index, each in enumerate(new, len(definitions)) if each.top_level]:
            class_index, body_start = top_level[-1], section.body_start(-1) + offset
        definitions += new
        imports += (attrs.evolve(each, line=each.line + line) for each in section.outline.imports)
    unshared = extractor.profile.unshared_file
    if unshared and re.search(unshared.encode(), source):
        definitions = [attrs.evolve(each, shared=False) for each in definitions]
    return attrs.evolve(sections[0].section.outline, definitions=tuple(definitions), imports=tuple(imports))


def _read_usage(extractor: TreeSitterExtractor, source: bytes) -> Usage:
    sections = _sections(extractor, normalized(source))
    variables: dict[str, str] = {}
    for section, *_ in sections:
        for name, type_ in section.own_usage[1].items():
            add_variable(variables, name, type_)
    references: list[Reference] = []
    repeats: list[Repeat] = []
    for section, _, line, header_lines in sections:
        usage = section.usage(variables)
        references += [  # `attrs.evolve` would take three times as long
            Reference(r.name, r.line + line, r.scope, r.receiver, r.call, r.local, r.instance, r.binds)
            for r in usage.references
            if r.line > header_lines
        ]
        repeats += (attrs.evolve(r, line=r.line + line) for r in usage.repeats if r.line > header_lines)
    return Usage(tuple(references), tuple(repeats))


def _read_split(extractor: TreeSitterExtractor, source: bytes) -> list[list[bytes]]:
    """Split between top-level statements, and then each of those parts between members."""
    parts = parsing.split_sections(source, extractor.profile.section_break)
    return [list(parsing.split_sections(part, extractor.profile.member_break)) for part in parts]


_split = _cached_by_content(
    _read_split, CACHED_BYTES // 2, lambda parts: sum(len(text) for texts in parts for text in texts)
)
_section = _cached_by_content(_read_section, 3 * CACHED_BYTES, _section_bytes)
# A small file is soon parsed again, and a `status` reads hundreds, which would push out the large ones.
_section_of_small_file = _cached_by_content(_read_section, CACHED_BYTES // 2, _section_bytes)
_outline = _cached_by_content(
    _read_outline, CACHED_BYTES, lambda outline: 600 * (len(outline.definitions) + len(outline.imports))
)
_usage = _cached_by_content(_read_usage, CACHED_BYTES // 2, lambda usage: 300 * len(usage.references))
