"""The four versions of a project in a merge: base, left, right and merged. Files are read on first use."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import TYPE_CHECKING

import attrs
from cachetools import LRUCache, cached

from interlock.syntax import Definition, Extractor, Outline, Reference, Usage

if TYPE_CHECKING:
    from interlock import Plane

Contents = Mapping[str, bytes | None]  # None is a deleted file

_WORD = re.compile(r"[\w$]+")
_COMMENT_LINE = re.compile(r"\n[ \t]*(?:#\s|//|/?\*[*\s]).*")


def word_of(name: str) -> str:
    """A name as a search finds it: `empty` for `empty?`, and `region` for `var.region`."""
    found: list[str] = _WORD.findall(name)
    return found[-1] if found else name


def words_in(lines: Iterable[bytes]) -> set[str]:
    return set(_WORD.findall(b" ".join(lines).decode(errors="replace")))


class File:
    def __init__(self, path: str, content: bytes, extractor: Extractor) -> None:
        self.path, self.content, self.extractor = path, content, extractor
        self.rules = extractor.names

    @cached_property
    def outline(self) -> Outline:
        return self.extractor.outline(self.content)

    @cached_property
    def usage(self) -> Usage:
        return self.extractor.usage(self.content)

    @cached_property
    def lines(self) -> list[bytes]:
        return self.content.split(b"\n")

    @cached_property
    def line_counts(self) -> Counter[bytes]:
        return Counter(self.lines)

    def lines_beyond(self, other: "File | None") -> set[bytes]:
        """The lines that this file has more often than the other."""
        theirs = other.line_counts if other else Counter()
        return {line for line, count in self.line_counts.items() - theirs.items() if count > theirs[line]}

    @cached_property
    def words(self) -> frozenset[str]:
        """Every word, but for those on lines that are plainly comments."""
        code = _COMMENT_LINE.sub("", "\n" + self.content.decode(errors="replace"))
        return frozenset(_WORD.findall(" ".join(set(code.split()))))

    @cached_property
    def builtins(self) -> frozenset[str]:
        return frozenset(self.rules.builtins.split())

    @cached_property
    def _definitions(self) -> tuple[dict[str, list[Definition]], dict[str, list[Definition]]]:
        by_qualified, by_name = defaultdict(list), defaultdict(list)
        for definition in self.outline.definitions:
            by_qualified[definition.qualified].append(definition)
            by_name[definition.name].append(definition)
        return by_qualified, by_name

    def at(self, qualified: str) -> list[Definition]:
        return self._definitions[0].get(qualified, [])

    def named(self, name: str) -> list[Definition]:
        return self._definitions[1].get(name, [])

    @cached_property
    def bindings(self) -> dict[str, list[Reference]]:
        """Names made by assignment rather than by a definition."""
        found = defaultdict(list)
        for reference in self.usage.references:
            if reference.binds:
                found[reference.name].append(reference)
        return dict(found)


@cached(LRUCache(4), lock=threading.Lock())
def _recent_file(path: str, content: bytes, extractor: Extractor) -> File:
    """One edit is checked against several others in a row."""
    return File(path, content, extractor)


class Ancestor:
    """The merge base, for files that no side changed. With no commit, the given files are the project."""

    def __init__(self, plane: "Plane", commit: str | None) -> None:
        self._repository, self._commit = plane.repository if commit else None, commit or ""
        self._read: dict[str, bytes | None] = {}
        self._mentioning: dict[str, list[str]] = {}
        self._files: dict[tuple[str, bytes], File | None] = {}
        self.extractor = cache(plane.extractor)

    def read(self, path: str) -> bytes | None:
        if path not in self._read:
            self._read[path] = self._repository.read(self._commit, path) if self._repository else None
        return self._read[path]

    def remember(self, contents: Contents) -> None:
        """Take contents that the caller has already read."""
        self._read |= contents

    def mentioning(self, word: str) -> list[str]:
        if word not in self._mentioning:
            found = self._repository.mentioning(self._commit, [word]) if self._repository else []
            self._mentioning[word] = found
        return self._mentioning[word]

    def file(self, path: str, content: bytes) -> File | None:
        if (path, content) not in self._files:
            extractor = self.extractor(path)
            self._files[path, content] = _recent_file(path, content, extractor) if extractor else None
        return self._files[path, content]


@attrs.frozen(eq=False)
class Version:
    ancestor: Ancestor
    changed: Contents

    def read(self, path: str) -> bytes | None:
        return self.changed[path] if path in self.changed else self.ancestor.read(path)

    def file(self, path: str) -> File | None:
        """None if it is absent or in no language that we read."""
        content = self.read(path)
        return None if content is None else self.ancestor.file(path, content)

    def family(self, path: str) -> str:
        extractor = self.ancestor.extractor(path)
        return extractor.names.family if extractor else ""

    def mentioning(self, name: str, family: str) -> list[str]:
        """The files of a family of languages that may mention a name."""
        word = word_of(name)
        paths = [path for path in self.ancestor.mentioning(word) if path not in self.changed]
        return [path for path in paths + self.changes_with(word) if self.family(path) == family]

    def changes_with(self, word: str) -> list[str]:
        raw = word.encode()
        return [path for path, content in self.changed.items() if content and raw in content]


@attrs.frozen
class Side:
    name: str
    version: Version
    paths: Mapping[str, str] = attrs.field(factory=dict)  # merged path -> its own, if renamed

    def file(self, merged_path: str) -> File | None:
        return self.version.file(self.paths.get(merged_path, merged_path))

    def changed(self, merged_path: str) -> bool:
        return self.paths.get(merged_path, merged_path) in self.version.changed


@attrs.frozen
class Merge:
    base: Version
    left: Side
    right: Side
    merged: Version

    @property
    def both(self) -> str:
        return f"{self.left.name} and {self.right.name}"

    def files(self, *sides: Side) -> Iterator[File]:
        """The merged files that all of `sides` changed."""
        for path in sorted(self.merged.changed):
            if all(side.changed(path) for side in sides) and (file := self.merged.file(path)):
                yield file
