"""Path patterns: which files one covers, and whether two could ever cover the same file.

`*` crosses `/`, as in fnmatch, and `**/` also matches no folder at all. Brackets are a character class, and
stand for themselves too, since folders such as `[id]` are common. A plain path covers all beneath it.
"""

import re
from functools import lru_cache
from typing import NamedTuple

_LAST = 0x10FFFF
_TOKEN = re.compile(r"(?:(?<=/)|^)\*\*/|\*+|\[!?+\]?+[^\]]*\]|.", re.DOTALL)
_WILD = re.compile(r"[*?\[]")
_ENDING = re.compile(r"(?:(?<![^/])\*\*/)?\*++(?!/)([^*?\[]*)")

Ranges = tuple[tuple[int, int], ...]
_ANY: Ranges = ((0, _LAST),)


class _Step(NamedTuple):
    chars: Ranges
    repeats: bool = False
    skip: int = 0  # how many steps may be passed over without reading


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
        if token == "**/":
            steps += [_Step((), skip=3), _Step(_ANY, repeats=True), *_literal("/")]
        elif token[0] in "*?":
            steps.append(_Step(_ANY, repeats=token != "?"))
        else:
            steps += [_Step(_members(token[1:-1]))] if len(token) > 1 else _literal(token)
    return tuple(steps)


@lru_cache(maxsize=4096)
def _readings(pattern: str) -> tuple[tuple[_Step, ...], ...]:
    tokens = _TOKEN.findall(pattern)
    as_written = [part for token in tokens for part in (token if token[0] == "[" else [token])]
    return (_steps(tokens),) if as_written == tokens else (_steps(tokens), _steps(as_written))


def _free_moves(steps: tuple[_Step, ...], at: int) -> tuple[int, ...]:
    if at == len(steps):
        return ()
    return (at + 1, at + steps[at].skip) if steps[at].skip else (at + 1,) if steps[at].repeats else ()


def _intersect(one: tuple[_Step, ...], other: tuple[_Step, ...]) -> bool:
    """Walks both automata in step, so the cost is at most the product of their lengths."""
    seen, waiting = {(0, 0)}, [(0, 0)]
    while waiting:
        i, j = waiting.pop()
        if i == len(one) and j == len(other):
            return True
        moves = [(k, j) for k in _free_moves(one, i)] + [(i, k) for k in _free_moves(other, j)]
        if i < len(one) and j < len(other):
            a, b = one[i], other[j]
            if any(low <= top and bottom <= high for low, high in a.chars for bottom, top in b.chars):
                moves.append((i + (not a.repeats), j + (not b.repeats)))
        waiting += [move for move in moves if move not in seen]
        seen.update(moves)
    return False


def covers(pattern: str, path: str) -> bool:
    """Whether a claim on `pattern` includes the file at `path`, which is taken literally."""
    if path == pattern or path.startswith(pattern + "/"):
        return True
    if not is_glob(pattern) or not path.startswith(prefix := literal_prefix(pattern)):
        return False
    # The common shapes, `src/**`, `*.md` and `src/**/*.py`, need no automaton.
    if ending := _ENDING.fullmatch(pattern, len(prefix)):
        return path[len(prefix) :].endswith(ending[1])
    return any(_intersect(reading, _literal(path)) for reading in _readings(pattern))


def overlap(one: str, other: str) -> bool:
    """Whether some file, existing or not, is covered by both."""
    if not is_glob(other):
        return covers(one, other) or literal_prefix(one).startswith(other + "/")
    if not is_glob(one):
        return overlap(other, one)
    return any(_intersect(a, b) for a in _readings(one) for b in _readings(other))
