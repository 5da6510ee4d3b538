"""An inverted index of memories, ranked by BM25.

A term's postings are the numbers of the memories that contain it. They are kept as a bitmap, where 0b10100
means memories 2 and 4, and stored in compressed blocks so that a new memory rewrites only the last one.
"""

import base64
import heapq
import math
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import attrs

from interlock.store import Tx
from interlock.tables import Table, starting

# These three are part of the stored format.
BLOCK = 8192  # memories in one row
_PRIOR = "^"  # every live memory has one term such as `^3`, which multiplies its score by `_PRIOR_STEP ** 3`
_PRIOR_STEP = 1.05

_BITS_OF = [[bit for bit in range(8) if byte >> bit & 1] for byte in range(256)]


@attrs.frozen
class Posting:
    term: str
    block: int
    bits: str


POSTINGS = Table("memory.postings", Posting, key=lambda row: (row.term, row.block))


def _decode(row: Posting) -> int:
    return int.from_bytes(zlib.decompress(base64.b64decode(row.bits)), "little")


def _encode(bitmap: int) -> str:
    return base64.b64encode(zlib.compress(bitmap.to_bytes(BLOCK // 8, "little"))).decode()


def _bitmaps(rows: Iterable[Posting]) -> dict[str, int]:
    found: dict[str, int] = defaultdict(int)
    for row in rows:
        found[row.term] |= _decode(row) << row.block * BLOCK
    return found


def _numbers(bitmap: int) -> Iterator[int]:
    for byte in re.finditer(rb"[^\0]", bitmap.to_bytes(bitmap.bit_length() // 8 + 1, "little")):
        for bit in _BITS_OF[byte[0][0]]:
            yield 8 * byte.start() + bit


def prior_term(word_count: int, confidence: float) -> str:
    """The part of a score that no query changes: BM25's discount for length, and the memory's confidence."""
    prior = 2.2 / (1.3 + 0.9 * word_count / 20) * (0.5 + confidence / 2)
    return f"{_PRIOR}{round(math.log(prior, _PRIOR_STEP))}"


def idf(matches: int, total: int) -> float:
    """BM25's inverse document frequency: the weight of a term that `matches` of `total` memories contain."""
    return math.log(1 + (total - matches + 0.5) / (matches + 0.5))


def update(tx: Tx, terms_by_number: Mapping[int, Iterable[str]], *, present: bool) -> None:
    """Add memories to the postings of their terms, or remove them."""
    masks: dict[tuple[str, int], int] = defaultdict(int)
    for number, terms in terms_by_number.items():
        block, bit = divmod(number, BLOCK)
        for term in terms:
            masks[term, block] |= 1 << bit
    old = {(row.term, row.block): _decode(row) for row in POSTINGS.get_many(tx, masks)}
    new = {key: old.get(key, 0) | mask if present else old.get(key, 0) & ~mask for key, mask in masks.items()}
    POSTINGS.put(tx, *(Posting(*key, _encode(bitmap)) for key, bitmap in new.items() if bitmap))
    POSTINGS.delete(tx, *(Posting(*key, "") for key, bitmap in new.items() if not bitmap))


class Index:
    """One store's index, as a transaction sees it."""

    def __init__(self, tx: Tx) -> None:
        self.tx = tx
        priors = _bitmaps(POSTINGS.scan(tx, starting(_PRIOR)))
        self._priors = {_PRIOR_STEP ** int(term[1:]): postings for term, postings in priors.items()}
        self._live = sum(self._priors.values())
        self._terms: dict[str, int] = {}
        self.size = self._live.bit_count()

    def _postings(self, term: str) -> int:
        if term not in self._terms:
            self._terms[term] = _bitmaps(POSTINGS.scan(self.tx, term))[term] & self._live
        return self._terms[term]

    def count(self, term: str) -> int:
        return self._postings(term).bit_count()

    def _candidates(self, weights: Mapping[str, float], minimum: float) -> int:
        """The memories whose terms could weigh `minimum` together. This shortcut is known as MaxScore.

        If "linker" weighs 5, "the" weighs 1 and the minimum is 3, only those with "linker" are candidates.
        """
        found, total = 0, 0.0
        for term in sorted(weights, key=weights.__getitem__):
            total += weights[term]
            if total >= minimum:
                found |= self._postings(term)
        return found

    def best(self, weights: Mapping[str, float], limit: int, *, only: str | None = None) -> dict[int, float]:
        """The top scores by number, among memories with the term `only`. Ties go to the newest."""
        allowed = self._postings(only) if only else self._live
        top: list[tuple[float, int]] = []
        for prior, group in sorted(self._priors.items(), reverse=True):
            to_beat = top[-1][0] if len(top) == limit else 0
            candidates = group & allowed & self._candidates(weights, to_beat / prior)
            sums: dict[int, float] = defaultdict(float)
            for term, weight in weights.items():
                for number in _numbers(self._postings(term) & candidates):
                    sums[number] += weight
            top = heapq.nlargest(limit, [*top, *((total * prior, number) for number, total in sums.items())])
        return {number: score for score, number in top}
