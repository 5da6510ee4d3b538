"""How a text's lines differ from its base's. Cached, as one side is merged with many others."""

import re
import threading
from collections import Counter
from functools import cached_property, lru_cache
from itertools import accumulate

from cachetools import LRUCache, cached

from interlock_merge.engine import diff

NAME_LIKE = re.compile(rb"[A-Za-z_\x80-\xff][\w\x80-\xff]*")
MIN_LINES = 40  # of a long run
_CACHED_BYTES = 10_000_000


class Lines:
    def __init__(self, text: bytes) -> None:
        self.all = text.split(b"\n")
        self.counts = Counter(self.all)

    @cached_property
    def _lengths(self) -> list[int]:
        return [0, *accumulate(map(len, self.all))]

    def offset(self, line: int) -> int:
        return self._lengths[line] + line


lines_of = lru_cache(maxsize=3)(Lines)  # a base, a side, and the merge that becomes the next side


class Changes:
    def __init__(self, base: bytes, text: bytes) -> None:
        self.base, self.text = base, text
        old, new = lines_of(base).counts, lines_of(text).counts
        self.counts = {line: new.get(line, 0) for line, _ in new.items() ^ old.items()}  # those that differ

    @cached_property
    def names(self) -> Counter[bytes]:
        """How many more times the text has each name than the base does, which may be negative."""
        old, found = lines_of(self.base).counts, Counter[bytes]()
        for line, count in self.counts.items():
            for name in NAME_LIKE.findall(line):
                found[name] += count - old[line]
        return found

    @cached_property
    def long_runs(self) -> list[diff.Block]:
        """The long runs of lines that the text kept, in bytes."""
        old, new = lines_of(self.base), lines_of(self.text)
        return [
            diff.Block(old.offset(i), new.offset(j), old.offset(i + size) - old.offset(i))
            for i, j, size in diff.blocks(old.all, new.all)
            if size >= MIN_LINES
        ]


@cached(
    LRUCache(_CACHED_BYTES, lambda each: len(each.base) + len(each.text) + 300 * (3 + len(each.counts))),
    lock=threading.Lock(),
)
def changes(base: bytes, text: bytes) -> Changes:
    return Changes(base, text)
