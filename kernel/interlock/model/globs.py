"""Path patterns: which files one covers, and whether two could ever cover the same file.

`*` crosses `/`, as in fnmatch, and `**/` also matches no folder at all. Brackets are a character class, and
stand for themselves too, since folders such as `[id]` are common. A plain path covers all beneath it.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

_LAST = 0x10FFFF
_TOKEN = re.compile(r"(?:(?<=/)|^)(?:\*\*/)+|\*+|\[!?+\]?+[^\]]*\]|.", re.DOTALL)
_WILD = re.compile(r"[*?\[]")
_ENDING = re.compile(r"(?:(?<![^/])\*\*/)?\*++(?!/)([^*?\[]*)")

Ranges = tuple[tuple[int, int], ...]
_ANY: Ranges = ((0, _LAST),)


class _Step(NamedTuple):
    chars: Ranges
    repeats: bool = False
    skips: bool = False  # it reads nothing, and the two steps after it are optional


def is_glob(pattern: str) -> bool:
    return _WILD.search(pattern) is not None


def literal_prefix(pattern: str) -> str:
    return _WILD.split(pattern, maxsplit=1)[0]


def escape(path: str) -> str:
    """A pattern for one real file."""
    return _WILD.sub(r"[\g<0>]", path) if "*" in path or "?" in path else path


def _literal(text: str) -> tuple[_Step, ...]:
    return tuple(_Step(((ord(char), ord(char)),)) for char in text)


def _members(body: str) -> Ranges:
    spans = re.findall(r"(.)(?:-(.))?", body.removeprefix("!"), re.DOTALL)
    ranges = sorted((ord(low), ord(high or low)) for low, high in spans if low <= (high or low))
    if not body.startswith("!"):
        return tuple(ranges)
    gaps, start = [], 0
    for low, high in [*ranges, (_LAST + 1, _LAST + 1)]:
        if start < low:
            gaps.append((start, low - 1))
        start = max(start, high + 1)
    return tuple(gaps)


def _steps(tokens: list[str]) -> tuple[_Step, ...]:
    steps: list[_Step] = []
    for token in tokens:
        if token.endswith("**/"):
            steps += [_Step((), skips=True), _Step(_ANY, repeats=True), *_literal("/")]
        elif token[0] in "*?":
            steps.append(_Step(_ANY, repeats=token != "?"))
        else:
            steps += [_Step(_members(token[1:-1]))] if len(token) > 1 else _literal(token)
    return tuple(steps)


@lru_cache(maxsize=4096)
def _interpretations(pattern: str) -> tuple[tuple[_Step, ...], ...]:
    """`[id]` as a character class, and as literal text."""
    tokens = _TOKEN.findall(pattern)
    as_written = [part for token in tokens for part in (token if token[0] == "[" else [token])]
    return (_steps(tokens),) if as_written == tokens else (_steps(tokens), _steps(as_written))


def _bits(steps: tuple[_Step, ...], test: Callable[[_Step], object]) -> int:
    return sum(1 << at for at, step in enumerate(steps) if test(step))


def _share_a_char(one: Ranges, other: Ranges) -> bool:
    return any(low <= top and bottom <= high for low, high in one for bottom, top in other)


def _reachable(optional: int, at: int) -> int:
    """`at`, and all positions that a row of optional steps leads on to. The carry of a sum does the walk."""
    return at | (optional + (at & optional)) ^ optional


def _intersect(one: tuple[_Step, ...], other: tuple[_Step, ...]) -> bool:
    """Walks `one` once. For each of its steps, the bits of an integer say where `other` can be by then."""
    loops, skips = _bits(other, lambda s: s.repeats), _bits(other, lambda s: s.skips)
    reading: dict[Ranges, int] = defaultdict(int)
    for position, step in enumerate(other):
        reading[step.chars] |= 1 << position

    @cache
    def matching(chars: Ranges) -> int:
        return sum(bits for theirs, bits in reading.items() if _share_a_char(chars, theirs))

    reached = [1] + [0] * len(one)
    for position, step in enumerate([*one, _Step(())]):
        at, optional = 0, loops | skips | (matching(_ANY) if step.repeats else 0)
        further = reached[position]
        while further != at:
            at = further
            further = _reachable(optional, at | (at & skips) << 3)
        if position == len(one):
            break
        if step.skips:
            reached[position + 3] |= at
        if not (step.repeats or step.skips):
            at = at and at & matching(step.chars)
            at = (at & loops) | (at & ~loops) << 1
        reached[position + 1] |= at
    return bool(at >> len(other))


def _ending(pattern: str) -> str:
    """The text that every match ends with. The slash of a `**/` may be absent."""
    return pattern[max(map(pattern.rfind, "*?]")) + 1 :].removeprefix("/")


def covers(pattern: str, path: str) -> bool:
    """Whether a claim on `pattern` includes the file at `path`, which is taken literally."""
    if path == pattern or path.startswith(pattern + "/"):
        return True
    if not is_glob(pattern) or not path.startswith(prefix := literal_prefix(pattern)):
        return False
    # The common shapes, `src/**`, `*.md` and `src/**/*.py`, need no automaton.
    if ending := _ENDING.fullmatch(pattern, len(prefix)):
        return path[len(prefix) :].endswith(ending[1])
    return path.endswith(_ending(pattern)) and any(
        _intersect(r, _literal(path)) for r in _interpretations(pattern)
    )


def overlap(one: str, other: str) -> bool:
    """Whether some file, existing or not, is covered by both."""
    if not is_glob(other):
        return covers(one, other) or literal_prefix(one).startswith(other + "/")
    if not is_glob(one):
        return overlap(other, one)
    shorter, longer = sorted(map(_ending, (one, other)), key=len)
    return longer.endswith(shorter) and any(
        _intersect(a, b) for a in _interpretations(one) for b in _interpretations(other)
    )
