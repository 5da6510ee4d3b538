"""The orders in which people and their formatters keep lists."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise, product
from typing import Any, TypeVar

T = TypeVar("T")

_NUMBER = re.compile(rb"\d+")


def _natural(name: bytes) -> bytes:
    return _NUMBER.sub(lambda number: number[0].zfill(20), name.lower())


def _constants_first(name: bytes) -> tuple[bool, bool, bytes]:
    """Then classes, then functions, as isort has them."""
    return not (name[1:] and name.isupper()), not name[:1].isupper(), _natural(name)


def _constants_last(name: bytes) -> tuple[bool, bool, bool, bytes]:
    """After `self`, functions and types, as rustfmt has them."""
    return name != b"self", name[:1].isupper(), name.isupper(), name


_COLLATIONS: Sequence[Callable[[bytes], Any]] = (
    _constants_first,
    _natural,
    bytes,
    bytes.lower,
    _constants_last,
)


def shared_order(
    lists: Sequence[Sequence[T]], names: Iterable[Callable[[T], tuple[int, bytes]]]
) -> Iterable[Callable[[T], Any]]:
    """Each sort key under which all the lists are sorted. Each of `names` gives an entry's rank and name."""
    for name_of, collate in product(names, _COLLATIONS):

        def key(entry: T, name_of: Any = name_of, collate: Any = collate) -> Any:
            rank, name = name_of(entry)
            return rank, collate(name)

        if all(one <= other for entries in lists for one, other in pairwise(map(key, entries))):
            yield key
