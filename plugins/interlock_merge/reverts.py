"""Taking a change out of a later tree. That is a merge, which settles two more kinds of conflict.

If bob writes a line between ann's in a docstring, hers go and his stays. If he uses her import, it stays.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import attrs

from interlock.syntax import Extractor
from interlock_git.repo import repo_of
from interlock_git.text import is_binary, line_changes
from interlock_git.trees import Entry, diff, edit_tree, entry_at, write_blobs
from interlock_merge.checks.conflict import Conflict
from interlock_merge.commits import MergedTree, merge_commits
from interlock_merge.engine.roles import Grammar, Role
from interlock_merge.results import Trial

if TYPE_CHECKING:
    from interlock import Plane

Lines = list[bytes]
_PROSE_FILES = (".md", ".markdown", ".rst", ".adoc")
_AMONG_OTHERS = "the lines that go are among later ones, which stay"


@attrs.frozen
class Revert:
    merged: MergedTree
    kept_imports: tuple[Conflict, ...] = ()  # each a later use of an import, which therefore stays


def revert(plane: "Plane", tip: str, having: str, lacking: str, names: tuple[str, str]) -> Revert:
    """`having` and `lacking` differ by the change alone. All three may be trees."""
    repo, trials, kept = repo_of(plane), list[Trial](), list[Conflict]()
    while True:
        merged, trees = merge_commits(plane, tip, lacking, base=having, names=names), (tip, having)
        for path in dict.fromkeys(each.path for each in merged.conflicts):
            versions = [repo.read(tree, path) for tree in (tip, having, lacking)]
            if None in versions or any(is_binary(each or b"") for each in versions):
                continue
            file = _File(path, plane.extractor(path), *(_lines(each or b"") for each in versions))
            conflicts = [each for each in merged.conflicts if each.path == path]
            if texts := [each for each in conflicts if each.kind == "text"]:
                if file.take_out_text():
                    trials.append(Trial(path, texts[0].line, texts[0].symbol, _AMONG_OTHERS))
            else:
                kept += [c for c in conflicts if c.kind == "dangling" and file.keep_import(c.symbol)]
            tip, having = _with_file(plane, tip, path, file.tip), _with_file(plane, having, path, file.having)
        if [*map(repo.tree, trees)] == [repo.tree(tip), repo.tree(having)]:
            break
    if merged.tree and (moved := tuple(_moved_away(plane, merged.tree, tip, having, lacking, names[0]))):
        merged = attrs.evolve(merged, tree=None, conflicts=moved)
    return Revert(attrs.evolve(merged, trials=(*merged.trials, *trials)), tuple(kept))


def _moved_away(
    plane: "Plane", result: str, tip: str, having: str, lacking: str, by: str
) -> Iterator[Conflict]:
    """A new definition that has since moved to another file. To the merge, both sides have deleted it."""
    repo = repo_of(plane)

    def defined(tree: str, path: str) -> dict[str, int]:
        extractor = plane.extractor(path)
        if extractor is None or not extractor.names.family:
            return {}
        outline = extractor.outline(repo.read(tree, path) or b"")
        return {each.qualified: each.start_line for each in outline.definitions if each.top_level}

    later = {delta.path for delta in diff(repo, having, tip)}
    gone = {
        name: path
        for path in later.intersection(delta.path for delta in diff(repo, lacking, having))
        for name in defined(having, path).keys() - defined(lacking, path).keys() - defined(tip, path).keys()
    }
    for path in sorted(later) if gone else ():
        now = defined(result, path)
        for name in sorted(now.keys() & gone.keys() - defined(having, path).keys()):
            yield Conflict("text", path, now[name], name, f"{by} moved `{name}` here from {gone[name]}")


def _lines(content: bytes) -> Lines:
    *whole, last = content.split(b"\n")
    return [line + b"\n" for line in whole] + [last] * bool(last)


def _with_file(plane: "Plane", tree: str, path: str, lines: Lines) -> str:
    repo = repo_of(plane)
    old, (oid,) = entry_at(repo, tree, path), write_blobs(repo, [b"".join(lines)])
    return edit_tree(repo, tree, {path: Entry(old.mode, oid)}) if old and old.oid != oid else tree


@attrs.define
class _File:
    """Each method makes `having` more like `lacking`, so that the merge has less to take out."""

    path: str
    extractor: Extractor | None
    tip: Lines
    having: Lines
    lacking: Lines

    def _hunks(self) -> Iterator[tuple[range, Lines]]:
        """The lines of `having` that the change wrote, and those that it replaced. The last come first."""
        for old, removed, new, added in reversed(line_changes(b"".join(self.lacking), b"".join(self.having))):
            yield range(new - 1, new - 1 + added), self.lacking[old - 1 : old - 1 + removed]

    def _spans(self) -> Iterator[tuple[range, Role]]:
        """The lines of each comment, docstring and import statement in `having`."""
        if self.extractor is None:
            return
        content, grammar = b"".join(self.having), Grammar(self.extractor.rules)
        root = self.extractor.parse(content)
        stack = [(root.type, child) for child in root.children]
        while stack:
            parent, node = stack.pop()
            role = grammar.role(parent, node.type)
            if role.prose or role.imports:
                first, last = (content.count(b"\n", 0, at) for at in (node.start_byte, node.end_byte - 1))
                yield range(first, last + 1), role
            else:
                stack += [(parent if role.inlined else role.kind, child) for child in node.children]

    def take_out_text(self) -> bool:
        """Remove lines that nobody has changed since. Later lines may be between them only in prose."""
        from interlock_merge.engine.diff import match  # here, as listing `undo` need not load its 4 MB

        now, changed = dict(match(self.having, self.tip)), False
        inner = [lines[1:-1] for lines, role in self._spans() if role.prose]
        for written, replaced in self._hunks():
            if not written or not all(at in now for at in written):
                continue
            places = [now[at] for at in written]
            is_prose = self.path.endswith(_PROSE_FILES) or any(_holds(each, written) for each in inner)
            if is_prose or (self.extractor is None and len(places) == places[-1] - places[0] + 1):
                for at in reversed(places):
                    self.tip[at : at + 1] = replaced if at == places[0] else []
                self.having[written.start : written.stop], changed = replaced, True
        return changed

    def keep_import(self, name: str) -> bool:
        """Count the statement that imports a name as later work's own, so that the checks still see it."""
        imports = self.extractor.outline(b"".join(self.having)).imports if self.extractor else ()
        at = {each.line - 1 for each in imports if each.alias == name}
        statements = [lines for lines, role in self._spans() if role.imports]
        wanted, before = {n for each in statements if at.intersection(each) for n in each}, list(self.having)
        for written, replaced in self._hunks():
            if wanted.isdisjoint(written):
                continue
            if not replaced:
                self.having[written.start : written.stop] = [before[n] for n in written if n not in wanted]
            elif all(any(n in each for each in statements) or not before[n].strip() for n in written):
                self.having[written.start : written.stop] = replaced
        return self.having != before


def _holds(outer: Sequence[int], inner: Sequence[int]) -> bool:
    return inner[0] in outer and inner[-1] in outer
