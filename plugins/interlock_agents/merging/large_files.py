"""Short cuts for large files, so that the cost of judging an edit follows the change."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple

import attrs

from interlock import Plane
from interlock.syntax import Definition
from interlock_git.text import LineChange, is_binary, line_changes
from interlock_merge.files import merge_file
from interlock_merge.results import FileMerge, Tier
from interlock_verify.changes import outline_of

WORTHWHILE = 8000  # bytes
NEAR = 3  # lines
WORD = re.compile(rb"[\w$\x80-\xff]+")
FUNCTIONS = ("function", "method")


class Piece(NamedTuple):
    """Some lines of a base, and what a version has in their place."""

    start: int
    removed: int
    lines: tuple[bytes, ...]


def pieces_of(base: bytes, version: bytes) -> list[Piece]:
    lines = version.split(b"\n")
    hunks = line_changes(base, version)
    return [Piece(start, removed, tuple(lines[at - 1 : at - 1 + n])) for start, removed, at, n in hunks]


def are_near(one: tuple[int, int], other: tuple[int, int]) -> bool:
    """Each is a first line and a count. A hunk among similar lines can be read as earlier or later."""
    return one[0] - NEAR <= sum(other) and other[0] - NEAR <= sum(one)


def _touches(definition: Definition, hunks: Sequence[LineChange]) -> bool:
    lines = (definition.start_line, definition.end_line - definition.start_line)
    first = bisect_left(hunks, definition.start_line - NEAR, key=lambda hunk: hunk[0] + hunk[1])
    return first < len(hunks) and are_near(lines, hunks[first][:2])


def _uses(lines: Sequence[bytes], words: set[bytes]) -> bool:
    return not words.isdisjoint(WORD.findall(b" ".join(lines)))


def _outermost(definitions: Sequence[Definition]) -> Iterator[Definition]:
    """Functions and methods that are inside no other, less each owner's first: a class needs a body."""
    end, owners = 0, set()
    for each in definitions:
        if each.kind in FUNCTIONS and each.start_line > end:
            end, owner = each.end_line, each.qualified.rpartition(".")[0]
            if owner in owners:
                yield each
            owners.add(owner)


def _without(lines: list[bytes], hunks: Sequence[LineChange], dropped: Sequence[Definition]) -> bytes:
    kept: list[bytes] = []
    at, shifts = 0, list(accumulate((added - removed for _, removed, _, added in hunks), initial=0))
    for each in dropped:
        shift = shifts[bisect_left(hunks, each.start_line, key=itemgetter(0))]
        kept += lines[at : each.start_line - 1 + shift]
        at = each.end_line + shift
    return b"\n".join(kept + lines[at:])


def abridged(plane: Plane, path: str, base: bytes, *versions: bytes) -> tuple[bytes, ...]:
    """The base and its versions, less the functions that no version changes or names.

    Those that use a name whose definition two versions both change stay too. Line numbers are not kept.
    """
    return _abridge(plane, path, base, versions)[0]


def _abridge(
    plane: Plane, path: str, base: bytes, versions: Sequence[bytes]
) -> tuple[tuple[bytes, ...], list[Definition]]:
    whole = (base, *versions)
    if len(base) < WORTHWHILE or not all(versions):
        return whole, []
    if (outline := outline_of(plane, path, base)).has_errors or not outline.definitions:
        return whole, []
    texts = [text.split(b"\n") for text in whole]
    changes = [line_changes(base, version) for version in whole]
    if sum(map(len, changes)) > 200:
        return whole, []
    named: set[bytes] = set()
    for lines, hunks in zip(texts, changes, strict=True):
        for start, removed, at, added in hunks:
            changed = (*texts[0][start - 1 : start - 1 + removed], *lines[at - 1 : at - 1 + added])
            named.update(WORD.findall(b" ".join(changed)))
    touched = [{d for d in outline.definitions if _touches(d, hunks)} for hunks in changes[1:]]
    both = set.intersection(*touched) if len(touched) > 1 else set()
    shared = {word for d in both for word in WORD.findall(d.name.encode())}
    near = set.union(*touched)
    named |= {d.name.encode() for d in near}
    dropped = [
        each
        for each in _outermost(outline.definitions)
        if each not in near
        and named.isdisjoint(WORD.findall(each.name.encode()))
        and not (shared and _uses(texts[0][each.start_line - 1 : each.end_line], shared))
    ]
    short = tuple(_without(lines, hunks, dropped) for lines, hunks in zip(texts, changes, strict=True))
    return (whole, []) if outline_of(plane, path, short[0]).has_errors else (short, dropped)


def merged_in_short(plane: Plane, path: str, base: bytes, left: bytes, right: bytes) -> FileMerge | None:
    """A merge of the abridged texts, with the rest put back. None if that is no gain, or is in doubt."""
    short, dropped = _abridge(plane, path, base, (left, right))
    if not dropped or not all(text.endswith(b"\n") for text in (base, left, right)):
        return None
    if (merge := merge_file(plane, path, *short)).tier is Tier.CONFLICT:
        return None
    lines = base.split(b"\n")
    left_out = {at for each in dropped for at in range(each.start_line - 1, each.end_line)}
    places = [at for at in range(len(lines)) if at not in left_out]
    for start, removed, new in reversed(pieces_of(short[0], merge.content)):
        around = places[max(start - 2, 0) : start + removed]
        if around[-1] - around[0] >= len(around):  # it borders on what was left out
            return None
        lines[places[start - 1] : places[start - 1] + removed] = new
    return attrs.evolve(merge, content=b"\n".join(lines))


def spliced(base: bytes, left: bytes, right: bytes) -> bytes | None:
    """A large file with both sides' lines, if those are far apart and unalike. Checks nothing."""
    if len(base) < WORTHWHILE or is_binary(base):
        return None
    if len({text.endswith(b"\n") for text in (base, left, right)}) > 1:
        return None
    pieces = [pieces_of(base, text) for text in (left, right)]
    # A definition that both add has to come out once.
    ours, theirs = ({line for _, _, new in side for line in new if len(line.strip()) > 3} for side in pieces)
    near = any(are_near(one[:2], other[:2]) for one in pieces[0] for other in pieces[1])
    if near or ours & theirs:
        return None
    merged = base.split(b"\n")
    for start, removed, new in sorted((*pieces[0], *pieces[1]), reverse=True):
        merged[start - 1 : start - 1 + removed] = new
    return b"\n".join(merged)
