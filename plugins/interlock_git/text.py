"""Line diffs and line merges of texts, byte for byte. No repository is needed."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import attrs

from interlock_git import library
from interlock_git.process import run

# (old start, lines removed, new start, lines added). On a side with no lines, the start follows the gap.
LineChange = tuple[int, int, int, int]

# With no context at all git trims the common tail first, which moves hunks; so we ask for one line.
HUNK_OPTIONS = (
    "-U1",
    "--diff-algorithm=myers",
    "--indent-heuristic",
    "--inter-hunk-context=0",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
)
_OPENING = re.compile(rb"^<{7} ", re.MULTILINE)
_CLOSING = re.compile(rb"^>{7} ", re.MULTILINE)
_HEADER = re.compile(rb"@@ -(\d+)(,0)?\S* \+(\d+)(,0)?")


@attrs.frozen
class LineMerge:
    text: bytes  # with standard markers around each conflict
    conflicts: int  # counted up to 127


@contextmanager
def _files(**contents: bytes) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="interlock-") as name:
        for file, content in contents.items():
            Path(name, file).write_bytes(content)
        yield Path(name)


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
    diff3: bool = False,
) -> LineMerge:
    """Git's line merge. Binary files that both sides changed are one conflict, whose text is `left`."""
    if right in (base, left):
        return LineMerge(left, 0)
    if left == base:
        return LineMerge(right, 0)
    if any(map(is_binary, (base, left, right))):
        return LineMerge(left, 1)
    options = [f"--marker-size={marker_size}", *(word for label in labels for word in ("-L", label))]
    style = f"merge.conflictStyle={'diff3' if diff3 else 'merge'}"
    with _files(base=base, left=left, right=right) as folder:
        done = run(
            folder, "merge-file", "-p", *options, "left", "base", "right", config=[style], ok=range(128)
        )
    return LineMerge(done.stdout, done.returncode)


def line_changes(old: bytes, new: bytes) -> list[LineChange]:
    """Zero-context hunks. Lines end at LF alone."""
    if old == new:
        return []
    if library.worthwhile():
        return parse_hunks(library.patch(old, new))
    with _files(old=old, new=new) as folder:
        options = ("--no-index", "--text", *HUNK_OPTIONS)
        done = run(folder, "diff", *options, "old", "new", config=["core.autocrlf=false"], ok=(0, 1))
    return parse_hunks(done.stdout)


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
