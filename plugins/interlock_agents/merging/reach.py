"""Telling, with no merge, that two changes to one source file have nothing to do with each other."""

from collections.abc import Sequence
from functools import lru_cache

import attrs

from interlock import Plane
from interlock.model.symbols import within
from interlock_agents.merging.large_files import FUNCTIONS, WORD, Piece, abridged, are_near, pieces_of
from interlock_agents.merging.rewrites import Rewrite
from interlock_agents.state.work import content_of
from interlock_git.text import is_binary
from interlock_git.trees import Entry
from interlock_merge.checks import Footprint, footprint
from interlock_verify.changes import file_change, outline_of

MOST_PIECES = 100
MOST_WORDS = 1000


@attrs.frozen
class Reach:
    """All that a change can meet another by."""

    spans: tuple[tuple[int, int, int], ...]  # in its base: the first line, the lines removed, those added
    symbols: frozenset[str]  # "" is what lies outside all definitions
    words: frozenset[bytes]  # on its lines
    names: Footprint

    def is_apart(self, other: "Reach") -> bool:
        """Both must have one base."""
        return not (
            any(are_near(mine[:2], theirs[:2]) for mine in self.spans for theirs in other.spans)
            or self._bears_on(other)
            or other._bears_on(self)
            or (self.names.removed and other.names.removed)  # several may empty a block between them
            or self.names.unique & other.names.unique
        )

    def _bears_on(self, other: "Reach") -> bool:
        named = (word for symbol in other.symbols for word in WORD.findall(symbol.encode())[-1:])
        return (
            any(within(theirs, mine) for mine in self.symbols for theirs in other.symbols)
            or not self.words.isdisjoint(named)
            or not other.names.references.isdisjoint(self.names.removed | self.names.resigned)
        )

    def after(self, other: "Reach") -> "Reach":
        """The same change, made to the result of one that is apart from it."""
        spans = (
            (start + sum(more - fewer for at, fewer, more in other.spans if at < start), removed, added)
            for start, removed, added in self.spans
        )
        return attrs.evolve(self, spans=tuple(spans))


def _functions_at(plane: Plane, path: str, base: bytes, pieces: Sequence[Piece]) -> set[str]:
    """By their names in the base, which an earlier edit may have changed."""
    return {
        each.qualified
        for each in outline_of(plane, path, base).definitions
        if each.kind in FUNCTIONS
        and any(
            each.start_line < piece.start + piece.removed and piece.start <= each.end_line for piece in pieces
        )
    }


def reach_in(plane: Plane, path: str, base: bytes, before: bytes, after: bytes) -> Reach | None:
    """That of the step from one version of `base` to another. None if only a merge can tell."""
    extractor = plane.extractor(path)
    if not (extractor and extractor.names.family) or any(
        not t or is_binary(t) for t in (base, before, after)
    ):
        return None
    pieces = sorted({*pieces_of(base, before)} ^ {*pieces_of(base, after)})
    lines = base.split(b"\n")
    changed = (
        line for start, removed, new in pieces for line in (*lines[start - 1 : start - 1 + removed], *new)
    )
    words = frozenset(WORD.findall(b" ".join(changed)))
    if len(pieces) > MOST_PIECES or len(words) > MOST_WORDS:
        return None
    texts = abridged(plane, path, base, *[before] * (before != base), after)
    if any(outline_of(plane, path, text).has_errors for text in texts):
        return None
    old, new = texts[-2:]
    symbols = {name for hunk in file_change(plane, path, "", old, new).hunks for name in hunk.symbols}
    return Reach(
        tuple((piece.start, piece.removed, len(piece.lines)) for piece in pieces),
        frozenset(symbols | _functions_at(plane, path, base, pieces)),
        words,
        footprint(plane, path, old, new),
    )


@lru_cache(maxsize=1024)
def reach_of(rewrite: Rewrite, since: Entry | None = None) -> Reach | None:
    """With `since`, only of what is new after that version. Raises Unreadable."""
    entries = (rewrite.old, since or rewrite.old, rewrite.new)
    if not all(entry and entry.regular for entry in entries):
        return None
    return reach_in(rewrite.plane, rewrite.path, *(content_of(rewrite.repo, e) or b"" for e in entries))
