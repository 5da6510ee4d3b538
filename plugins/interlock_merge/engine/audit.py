"""A last check of a merge, which owes nothing to how the merge was made."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

_WORD = re.compile(rb"[\w\x80-\xff]+")


def discrepancy(versions: Sequence[bytes], merged: bytes) -> str | None:
    """Why the result is wrong, if it loses a word that a side adds or revives one that a side deletes."""
    lines = [Counter(text.split(b"\n")) for text in (*versions, merged)]
    untouched = lines[0] & lines[1] & lines[2] & lines[3]
    base, left, right, result = (found - untouched for found in lines)
    # Where a line repeats, as `end` does, counting cannot tell which of them came or went.
    telling = _words(line for line in result if lines[0][line] < 2)
    for side, other, name in ((left, right, "{left}"), (right, left, "{right}")):
        if lost := _words(line for line in side if line not in lines[3]) - _words(base) - _words(result):
            return _reason("lose", min(lost), f"{name} adds")
        # A word is the other side's to keep if any of its own lines has it.
        if revived := (_words(base) - _words(side) - _words(other - base)) & telling:
            return _reason("bring back", min(revived), f"{name} removes")
    return None


def _words(lines: Iterable[bytes]) -> set[bytes]:
    return set(_WORD.findall(b"\n".join(lines)))


def _reason(effect: str, word: bytes, cause: str) -> str:
    return f"merging {{left}} and {{right}} would {effect} `{word.decode(errors='replace')}`, which {cause}"
