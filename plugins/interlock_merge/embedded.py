"""Code inside another file, such as a component's script or a Markdown fence, merges as that code.

Each part that both sides changed is cut out, and a placeholder stands for it while the rest merges.
"""

import codecs
import hashlib
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs
from rapidfuzz.distance import Indel

from interlock.trees import MergeRules
from interlock_git.text import is_binary
from interlock_merge.engine import diff
from interlock_merge.engine.tree import Language
from interlock_merge.results import FileMerge, Tier

Merge = Callable[[Sequence[bytes]], FileMerge]
MergeAs = Callable[[str, Sequence[bytes]], FileMerge]  # in the language of this suffix

_MAX_COMPARISONS = 2500
_ALIKE = 0.5


class Part(NamedTuple):
    kind: Hashable  # only parts of one kind can be versions of each other
    text: bytes


class _Code(NamedTuple):
    suffix: str
    margin: bytes
    at: slice


def merge_with_embedded(
    language: Language | None, versions: Sequence[bytes], merge_rest: Merge, merge_as: MergeAs
) -> FileMerge:
    if not (language and len(set(versions)) == 3 and language.rules.embedded) or any(
        map(is_binary, versions)
    ):
        return merge_rest(versions)
    rules = language.rules
    found = [sorted(_find(rules, text), key=lambda code: code.at.start) for text in versions]
    parts = [
        [Part(code[:2], text[code.at]) for code in codes] for text, codes in zip(versions, found, strict=True)
    ]
    left, right = (pair(parts[0], side) for side in parts[1:])
    cuts: list[list[tuple[slice, bytes]]] = [[], [], []]
    merged: dict[bytes, FileMerge] = {}
    for index in sorted(left.keys() & right.keys()):
        codes = [each[n] for each, n in zip(found, (index, left[index], right[index]), strict=True)]
        texts = [text[code.at] for text, code in zip(versions, codes, strict=True)]
        if len(set(texts)) == 3 and (inner := _merge_indented(codes[0], texts, merge_as)):
            stand_in = codes[0].margin + placeholder(index, *texts)
            merged[stand_in] = attrs.evolve(inner, content=re.sub(rb"\r?\n\Z", b"", inner.content))
            for cut, code, text in zip(cuts, codes, texts, strict=True):
                cut.append((code.at, stand_in + (b"\r\n" if text.endswith(b"\r\n") else b"\n")))
    rest = merge_rest([*map(replaced, versions, cuts)])
    # A part that the sides moved apart is in the result twice, and a conflict cannot hold another.
    return (
        spliced(rest, merged)
        if all(rest.content.count(each) == 1 for each in merged)
        else merge_rest(versions)
    )


def _find(rules: MergeRules, text: bytes) -> Iterator[_Code]:
    if text.startswith(codecs.BOM_UTF8):
        text = b"\n" * len(codecs.BOM_UTF8) + text.removeprefix(codecs.BOM_UTF8)
    for pattern in rules.embedded:
        for match in re.finditer(pattern.encode(), text):
            groups = match.groupdict(b"")
            name = (groups.get("language") or groups.get("default", b"")).decode().lower()
            if name and groups["code"].endswith(b"\n"):
                yield _Code(
                    rules.suffixes.get(name, f".{name}"),
                    groups.get("margin", b""),
                    slice(*match.span("code")),
                )


def _merge_indented(code: _Code, texts: Sequence[bytes], merge_as: MergeAs) -> FileMerge | None:
    """A fence in a list item is indented as a whole. None if some line is not."""
    if not code.margin:
        return merge_as(code.suffix, texts)
    if any(line.strip() and not line.startswith(code.margin) for text in texts for line in text.split(b"\n")):
        return None
    merged = merge_as(code.suffix, [re.sub(b"(?m)^" + code.margin, b"", text) for text in texts])
    markers = rb"|[<=>]{7}" if merged.tier is Tier.CONFLICT else b""
    return attrs.evolve(merged, content=re.sub(rb"(?m)^(?!\r?$%b)" % markers, code.margin, merged.content))


def pair(old: Sequence[Part], new: Sequence[Part]) -> diff.Pairs:
    """Which of a side's parts are the base's: the same text, the only one in its place, or the most alike."""
    pairs = diff.match(old, new)
    for before, after, _ in diff.hunks(pairs, len(old), len(new)):
        few = len(before) * len(after) <= _MAX_COMPARISONS
        candidates = [(i, j) for i in before for j in after] if few else zip(before, after, strict=False)
        scores = {
            (i, j): Indel.normalized_similarity(old[i].text.split(), new[j].text.split())
            for i, j in candidates
            if old[i].kind == new[j].kind
        }
        found: diff.Pairs = {}
        for i, j in sorted(scores, key=lambda each: -scores[each]):
            alone = len(before) == len(after) == 1
            if (alone or scores[i, j] >= _ALIKE) and all((i - a) * (j - b) > 0 for a, b in found.items()):
                found[i] = j
        pairs |= found
    return pairs


def placeholder(number: int, *content: object) -> bytes:
    """One word, which its content cannot contain. They count down, or a merge might keep them sorted."""
    digest = hashlib.sha256(repr(content).encode()).hexdigest()
    return f"part{99_999_999 - number}a{digest[:23]}".encode()


def replaced(text: bytes, changes: Sequence[tuple[slice, bytes]]) -> bytes:
    pieces, done = [], 0
    for at, new in sorted(changes, key=lambda change: change[0].start):
        pieces += [text[done : at.start], new]
        done = at.stop
    return b"".join([*pieces, text[done:]])


def spliced(outer: FileMerge, parts: Mapping[bytes, FileMerge]) -> FileMerge:
    """With each placeholder's merge in its place, and every place on its new line."""
    if not parts:
        return outer
    lines, places, starts = outer.content.split(b"\n"), [], [1]
    for index, line in enumerate(lines):
        for found in re.findall(rb'[ \t]*"?part[0-9a-f]{32}"?', line) if b"part" in line else ():
            if part := parts.get(key := found if found in parts else found.lstrip()):
                lines[index] = lines[index].replace(key, part.content)
                places += [attrs.evolve(place, line=place.line + starts[-1] - 1) for place in part.places]
        starts.append(starts[-1] + lines[index].count(b"\n") + 1)
    places += [attrs.evolve(place, line=starts[min(place.line, len(lines)) - 1]) for place in outer.places]
    orders = max(each.other_orders for each in (outer, *parts.values()))
    return FileMerge(b"\n".join(lines), tuple(sorted(places, key=lambda place: place.line)), orders)
