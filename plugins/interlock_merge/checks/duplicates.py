"""Names that both sides added where only one is allowed."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from interlock.syntax import Definition, Import
from interlock_merge.checks.conflict import Conflict
from interlock_merge.checks.versions import File, Merge, Side

Duplicates = dict[tuple[str, str], int]  # (what it is, its name) -> the line of the second


def duplicates(merge: Merge) -> Iterator[Conflict]:
    for file in merge.files(merge.left, merge.right):
        sides = [side for side in (merge.left.file(file.path), merge.right.file(file.path)) if side]
        if any(side.content == file.content for side in sides) or not (found := _duplicates_in(file)):
            continue
        old = {key for side in sides for key in _duplicates_in(side)}
        for (what, name), line in found.items():
            if (what, name) not in old and _both_added(file, sides, what, name):
                message = f"{merge.both} both add the {what} `{name}`, so {file.path}:{line} has it twice"
                yield Conflict("duplicate", file.path, line, name, message)
    yield from _across_files(merge)


def _both_added(file: File, sides: list[File], what: str, name: str) -> bool:
    """After a parse error, one definition under `#if` and one under `#else` can look like duplicates."""
    if not file.outline.has_errors or not file.at(name) or what == "name":
        return True
    return all(0 < len(side.at(name)) < len(file.at(name)) for side in sides)


def _duplicates_in(file: File) -> Duplicates:
    found = {(r.kind, f"{r.scope}({r.name})" if r.scope else r.name): r.line for r in file.usage.repeats}
    first: dict[str, Definition] = {}
    repeated = ""
    for definition in file.outline.definitions:
        earlier = first.setdefault(definition.identity, definition) if definition.identity else definition
        within_repeat = repeated and definition.qualified.startswith(repeated)
        if earlier is not definition and not within_repeat and not _is_harmless(file, earlier, definition):
            found.setdefault((definition.kind, definition.qualified), definition.start_line)
            repeated = definition.qualified + "."
        names = [p.name for p in definition.parameters or () if definition.signature and p.name.strip("_")]
        if len(set(names)) < len(names):
            for name in sorted(name for name, count in Counter(names).items() if count > 1):
                found["parameter", f"{definition.qualified}({name})"] = definition.start_line
    return found | _duplicate_imports(file)


def _is_harmless(file: File, one: Definition, other: Definition) -> bool:
    if not file.rules.repeat_definitions:
        return False
    if any(outer.signature for outer in file.at(other.qualified.rpartition(".")[0])):
        return True  # a function may define a name, use it, and define it anew
    lines = file.lines
    return lines[one.start_line - 1 : one.end_line] == lines[other.start_line - 1 : other.end_line]


def _duplicate_imports(file: File) -> Duplicates:
    by_alias: defaultdict[str, list[Import]] = defaultdict(list)
    for item in file.outline.imports:
        if item.alias.strip("_") and not item.nested:
            by_alias[item.alias].append(item)
    found = {}
    for alias, items in by_alias.items():
        # `import a.b` and `import a.c` both bind the same `a`.
        sources = {(i.module, i.name) if i.name or not i.module.startswith(alias) else alias for i in items}
        # `const a = require("a")` is an import and a definition at once.
        others = [d for d in file.at(alias) if not any(d.start_line <= i.line <= d.end_line for i in items)]
        shadowed = any(d.identity and d.top_level for d in others)
        if shadowed or len(sources if file.rules.repeat_imports else items) > 1:
            found["name", alias] = items[-1].line
    return found


def shared_identities(file: File | None) -> dict[str, Definition]:
    """The definitions that no other file of the package may have."""
    if file is None or (file.rules.unshared_path and re.search(file.rules.unshared_path, file.path)):
        return {}
    package = f"{posixpath.dirname(file.path)}|{file.outline.package}"
    return {f"{package}|{d.identity}": d for d in file.outline.definitions if d.shared and d.identity}


def _across_files(merge: Merge) -> Iterator[Conflict]:
    def folders(side: Side) -> set[str]:
        return {posixpath.dirname(file.path) for file in merge.files(side) if file.rules.reach != "file"}

    common = folders(merge.left) & folders(merge.right)
    definers: defaultdict[str, list[tuple[File, Definition]]] = defaultdict(list)
    for file in merge.files():
        if posixpath.dirname(file.path) in common:
            for identity, definition in shared_identities(file).items():
                definers[identity].append((file, definition))
    for identity, places in definers.items():
        if len(places) > 1 and all(
            sum(identity in shared_identities(side.file(file.path)) for file, _ in places) == 1
            for side in (merge.left, merge.right)
        ):
            (one, _), (other, definition) = places[:2]
            name = definition.qualified
            message = f"{merge.both} both add the {definition.kind} `{name}`, in {one.path} and {other.path}"
            yield Conflict("duplicate", other.path, definition.start_line, name, message, related=one.path)
