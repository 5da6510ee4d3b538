"""A ranked inverted index on any store.

Each term has a bitmap of the memories that hold it, in compressed blocks. A query adds the terms' weights
for all memories at once, as arithmetic on whole bitmaps, so a common word costs no more than a rare one.
"""

import base64
import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

import attrs

from interlock.store import Tx
from interlock.tables import Table, starting

BLOCK = 8192  # memories in a row of a bitmap; part of the stored format

_STANDING = "^"  # every live memory has one term of this form: its prior, in steps of `_STEP`
_STEP = 1.05
_RESOLUTION = 64  # weights are whole numbers of these parts


@attrs.frozen
class Posting:
    term: str
    block: int
    bits: str


POSTINGS = Table("memory.postings", Posting, key=lambda row: (row.term, row.block))


def _bits(row: Posting) -> int:
    return int.from_bytes(zlib.decompress(base64.b64decode(row.bits)), "little")


def _packed(bits: int) -> str:
    return base64.b64encode(zlib.compress(bits.to_bytes(BLOCK // 8, "little"))).decode()


def standing(words: int, confidence: float) -> str:
    """The term that carries what does not depend on the query: BM25's discount for length, and confidence."""
    prior = 2.2 / (1.3 + 0.9 * words / 20) * (0.5 + confidence / 2)
    return f"{_STANDING}{round(math.log(prior, _STEP))}"


def change(tx: Tx, documents: Mapping[int, Iterable[str]], *, present: bool) -> None:
    """Add or remove the terms of numbered memories."""
    masks: dict[tuple[str, int], int] = defaultdict(int)
    for number, terms in documents.items():
        block, bit = divmod(number, BLOCK)
        for term in terms:
            masks[term, block] |= 1 << bit
    old = {(row.term, row.block): _bits(row) for row in POSTINGS.get_many(tx, masks)}
    new = {key: old.get(key, 0) | mask if present else old.get(key, 0) & ~mask for key, mask in masks.items()}
    POSTINGS.put(tx, *(Posting(*key, _packed(bits)) for key, bits in new.items() if bits))
    POSTINGS.delete(tx, *(Posting(*key, "") for key, bits in new.items() if not bits))


def _bitmaps(rows: Iterable[Posting]) -> dict[str, int]:
    found: dict[str, int] = defaultdict(int)
    for row in rows:
        found[row.term] |= _bits(row) << row.block * BLOCK
    return found


def rarity(holders: int, total: int) -> float:
    return math.log(1 + (total - holders + 0.5) / (holders + 0.5))


def _add(digits: list[int], bitmap: int, weight: int) -> None:
    """Add `weight` to the score of each memory in `bitmap`. `digits[i]` holds bit i of every score."""
    carry = 0
    for place, digit in enumerate(digits):
        addend = bitmap if weight >> place & 1 else 0
        digits[place], carry = digit ^ addend ^ carry, digit & addend | carry & (digit ^ addend)


def _descending(digits: Sequence[int], among: int, score: int = 0) -> Iterator[tuple[int, int]]:
    """Each memory's (score, number), the best first and then the newest."""
    if among and digits:
        high = among & digits[-1]
        yield from _descending(digits[:-1], high, score * 2 + 1)
        yield from _descending(digits[:-1], among ^ high, score * 2)
    while among and not digits:
        number = among.bit_length() - 1
        among ^= 1 << number
        yield score, number


class Index:
    """One store's index, as a transaction sees it."""

    def __init__(self, tx: Tx) -> None:
        self.tx = tx
        self._standings = _bitmaps(POSTINGS.scan(tx, starting(_STANDING)))
        self._live = sum(self._standings.values())
        self._terms: dict[str, int] = {}
        self.size = self._live.bit_count()

    def holders(self, term: str) -> int:
        if term not in self._terms:
            self._terms[term] = _bitmaps(POSTINGS.scan(self.tx, term))[term] & self._live
        return self._terms[term]

    def best(self, weights: Mapping[str, float], count: int, *, only: str | None = None) -> dict[int, float]:
        """The top `count` scores by number, among memories with any weighted term, and the term `only`."""
        whole = {term: math.ceil(weight * _RESOLUTION) for term, weight in weights.items()}
        digits, matching = [0] * sum(whole.values()).bit_length(), 0
        for term, weight in whole.items():
            if bitmap := self.holders(term):
                _add(digits, bitmap, weight)
                matching |= bitmap
        if only:
            matching &= self.holders(only)
        ranked = [
            (score / _RESOLUTION * _STEP ** int(term.removeprefix(_STANDING)), number)
            for term, bitmap in self._standings.items()
            for score, number in islice(_descending(digits, matching & bitmap), count)
        ]
        return {number: score for score, number in sorted(ranked, reverse=True)[:count]}
