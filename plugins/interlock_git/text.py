"""Line diffs and line merges of texts, byte for byte. No repository is needed."""

import re
import tempfile
from pathlib import Path

import attrs

from interlock_git.process import run

# (old start, lines removed, new start, lines added). On a side with no lines, the start follows the gap.
LineChange = tuple[int, int, int, int]

_OPENING = re.compile(rb"^<{7} ", re.MULTILINE)
_CLOSING = re.compile(rb"^>{7} ", re.MULTILINE)
_HEADER = re.compile(rb"@@ -(\d+)(,0)?\S* \+(\d+)(,0)?")


@attrs.frozen
class LineMerge:
    text: bytes  # with standard markers around each conflict
    conflicts: int  # counted up to 127


def is_binary(content: bytes) -> bool:
    """Git's own test."""
    return b"\0" in content[:8000]


def marked_conflicts(content: bytes) -> int:
    return min(len(_OPENING.findall(content)), len(_CLOSING.findall(content)))


def merge_lines(
    base: bytes,
    left: bytes,
    right: bytes,
    *,
    labels: tuple[str, str, str] = ("left", "base", "right"),
    marker_size: int = 7,
) -> LineMerge:
    """Git's line merge. Binary files that both sides changed are one conflict, whose text is `left`."""
    if right in (base, left):
        return LineMerge(left, 0)
    if left == base:
        return LineMerge(right, 0)
    if any(map(is_binary, (base, left, right))):
        return LineMerge(left, 1)
    options = [f"--marker-size={marker_size}", *(word for label in labels for word in ("-L", label))]
    config = ["merge.conflictStyle=merge"]
    versions = {"left": left, "base": base, "right": right}
    with tempfile.TemporaryDirectory(prefix="interlock-") as folder:
        for name, content in versions.items():
            Path(folder, name).write_bytes(content)
        done = run(Path(folder), "merge-file", "-p", *options, *versions, config=config, ok=range(128))
    return LineMerge(done.stdout, done.returncode)


def line_changes(old: bytes, new: bytes) -> list[LineChange]:
    """Zero-context hunks. Lines end at LF alone."""
    if old == new:
        return []
    import pygit2  # here, because it takes 30 ms to import and most commands compare no texts
    from pygit2.enums import DiffOption

    # The same options as `trees.hunks` gives git, so that both find the same hunks.
    flags = DiffOption.FORCE_TEXT | DiffOption.INDENT_HEURISTIC
    return parse_hunks(
        pygit2.Patch.create_from(old, new, flag=flags, context_lines=1, interhunk_lines=0).data
    )


def parse_hunks(patch: bytes) -> list[LineChange]:
    """The runs of changed lines in one file's patch."""
    changes: list[LineChange] = []
    old = new = removed = added = 0
    for line in patch[patch.find(b"\n@@ ") :].split(b"\n"):
        mark = line[:1]
        if mark == b"-":
            removed += 1
        elif mark == b"+":
            added += 1
        elif mark != b"\\":
            if removed or added:
                changes.append((old, removed, new, added))
            old, new, removed, added = old + removed + 1, new + added + 1, 0, 0
            if header := _HEADER.match(line):
                old, new = int(header[1]) + bool(header[2]), int(header[3]) + bool(header[4])
    return changes
