"""Lays the result of `diff` out as files and numbered lines."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import attrs
from markupsafe import Markup

from interlock_web.highlight import highlighted

LARGE_FILE = 500  # changed lines, over which a file is folded
LARGE_TEXT = 200_000  # characters of a file's patch, likewise
OPEN_LINES = 8000  # of a page's patches; the files that follow are folded
# Of a page or a file. Colours take most of the time, so the rest gets them once in view.
COLOURED_LINES = 800
MOST_LINES, MOST_TEXT = 20_000, 3_000_000  # of one file that is unfolded
CONTEXT = 4  # unchanged lines that are shown beside a change
MOST_HIDDEN = 200  # unchanged lines in a row that can be unfolded
LONG, BLOCK = 600, 100  # of more lines than the first, the browser lays out only the blocks in view

_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_MODE = re.compile(r"^(old|new|new file|deleted file) mode (\d+)$", re.MULTILINE)
_TAGS = {"add": "ins", "del": "del"}
_MODES = {"100644": "a plain file", "100755": "executable", "120000": "a link", "160000": "a submodule"}


class Line(NamedTuple):
    kind: str  # add, del, same, or a remark of git's
    old: int
    new: int
    text: str


class Block(NamedTuple):
    kind: str  # shown; hidden, for unchanged lines; or gap, where the patch has none
    lines: Sequence[tuple[Line, Markup]] = ()

    @property
    def html(self) -> Markup:
        """Not in a template, which takes several times as long for each line."""
        rows = []
        for line, code in self.lines:
            old, new = f' data-old="{line.old}"' * bool(line.old), f' data-new="{line.new}"' * bool(line.new)
            tag = _TAGS.get(line.kind, "span")
            rows.append(f'<div class="line {line.kind}"{old}{new}><{tag}>{code}</{tag}></div>')
        return Markup("".join(rows))


@attrs.frozen
class File:
    change: Any  # from `diff`
    patch: str
    is_folded: bool
    is_plain: bool  # it is sent without colours at first

    @property
    def lines(self) -> int:
        return self.patch.count("\n")

    @property
    def is_too_large(self) -> bool:
        return len(self.patch) > MOST_TEXT or self.lines > MOST_LINES

    @property
    def mode(self) -> str:
        """What it is or has become, unless it is a plain file throughout."""
        modes = {side.split()[0]: _MODES.get(mode, mode) for side, mode in _MODE.findall(self.patch)}
        new = modes.get("new", "")
        return f"now {new}" if new and len(modes) > 1 else "" if new == _MODES["100644"] else new

    def blocks(self, *, is_plain: bool) -> Iterator[Block]:
        path = "" if is_plain else self.change.path  # which chooses the language
        for number, hunk in enumerate(_hunks(self.patch)):
            for index, piece in enumerate(_pieces(hunk)):
                if number or index or max(piece[0].old, piece[0].new) > 1:
                    yield Block("gap")
                yield from _blocks(list(zip(piece, _html(path, piece), strict=True)))


def files_of(change: Any) -> list[File]:
    # A file that changes its type has two parts under one heading. No line of content starts with `d`.
    parts = change.patch.removeprefix("diff --git ").split("\ndiff --git ") if change.patch else []
    patches = ["\n".join(group) for _, group in groupby(parts, lambda part: part.partition("\n")[0])]
    files, shown = [], 0
    for each, patch in zip(change.files, patches, strict=True):
        is_large = len(patch) > LARGE_TEXT or (each.added or 0) + (each.removed or 0) > LARGE_FILE
        is_folded = each.added is not None and (is_large or each.change == "deleted" or shown >= OPEN_LINES)
        patch = "" if each.added is None else patch
        size = max(patch.count("\n"), len(patch) // 100)  # a long line counts as several
        shown += 0 if is_folded else size
        files.append(File(each, patch, is_folded, (size if is_folded else shown) > COLOURED_LINES))
    return files


def excerpt_html(path: str, excerpt: Any) -> Markup:
    """One side of a trial merge, or its result."""
    numbered = enumerate(excerpt.lines, excerpt.start)
    lines = [Line("add" if n in excerpt.changed else "same", 0, n, text) for n, text in numbered]
    return Block("shown", list(zip(lines, highlighted(path, excerpt.lines), strict=True))).html


def _hunks(patch: str) -> Iterator[list[Line]]:
    for hunk in patch.split("\n@@ ")[1:]:
        head, *texts = f"@@ {hunk}".split("\n")
        old, new = map(int, _HUNK.findall(head)[0])
        # Line ends are shown only where they differ, as then they may be the change.
        is_crlf = all(text.endswith("\r") for text in texts if text[:1] in ("+", "-", " "))
        lines = []
        for text in texts:
            if (kind := {"+": "add", "-": "del", " ": "same", "\\": "remark"}.get(text[:1])) is None:
                break  # the heading of the file's second part
            has_old, has_new = kind in ("del", "same"), kind in ("add", "same")
            lines.append(Line(kind, old * has_old, new * has_new, text[1:].removesuffix("\r" * is_crlf)))
            old, new = old + has_old, new + has_new
        yield lines


def _is_same(line: Line) -> bool:
    return line.kind == "same"


def _pieces(hunk: Sequence[Line]) -> list[list[Line]]:
    """Cut where a long stretch is unchanged, as in a data file that git takes for one function."""
    pieces: list[list[Line]] = [[]]
    for is_same, group in groupby(hunk, _is_same):
        run = list(group)
        if is_same and len(run) > MOST_HIDDEN:
            pieces[-1] += run[:CONTEXT]
            pieces.append(run[-CONTEXT:])
        else:
            pieces[-1] += run
    return [piece for piece in pieces if not all(map(_is_same, piece))]


def _html(path: str, piece: Sequence[Line]) -> list[Markup]:
    """Each side is read as the code that it is, so that a removed quote does not colour the added lines."""
    last = max((number for number, line in enumerate(piece) if line.kind == "del"), default=-1)
    old = iter(highlighted(path, [line.text for line in piece[: last + 1] if line.old]))
    new = iter(highlighted(path, [line.text for line in piece if line.new]))
    html = []
    for number, line in enumerate(piece):
        before = next(old) if line.old and number <= last else Markup.escape(line.text)
        html.append(next(new) if line.new else before)
    return html


def _blocks(lines: Sequence[tuple[Line, Markup]]) -> Iterator[Block]:
    runs = [(is_same, list(run)) for is_same, run in groupby(lines, lambda each: _is_same(each[0]))]
    shown: list[tuple[Line, Markup]] = []
    for number, (is_same, run) in enumerate(runs):
        start, end = CONTEXT * (number > 0), len(run) - CONTEXT * (number < len(runs) - 1)
        if is_same and end - start > CONTEXT:
            yield from _shown([*shown, *run[:start]])
            yield Block("hidden", run[start:end])
            shown = run[end:]
        else:
            shown += run
    yield from _shown(shown)


def _shown(lines: Sequence[tuple[Line, Markup]]) -> Iterator[Block]:
    return (Block("shown", lines[at : at + BLOCK]) for at in range(0, len(lines), BLOCK))
