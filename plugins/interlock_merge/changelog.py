"""Keeps one side's new changelog entries unreleased when the other side cuts a release."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import attrs
from rapidfuzz.distance import Indel, Prefix

from interlock_merge.results import FileMerge, Tier

_PATH = re.compile(r"(?i)\.(md|markdown|rst|adoc)$|(^|/)(change(s|log)|history|news|release\w*)(\.txt)?$")
_HEADING = re.compile(
    rb"(?m)^(?:(?P<marks>#+|=+) +(?P<title>.+)|(?P<text>[^\s*+=-].*)\n(?P<rule>([=~^*+-])\5{2,}))[ \t]*\n"
)
_UNRELEASED = re.compile(
    rb"(?i)\b(unreleased|upcoming|not yet released|next (release|version)|in development)\b"
)
_NOTE = re.compile(
    rb"\s*\w.{,40}\n"
)  # a short line below the heading, which may say `Unreleased` in its place
# A list item with the lines indented under it, or a paragraph.
_ENTRY = re.compile(rb"(?m)^( {,3})[-*+] +\S.*\n(?:\n*\1[ \t]+\S.*\n|\w.*\n)*|^[\w*`].*\n(?:[\w*`]\S.*\n)*")
_REWORDED = 0.7  # the least similarity of an edited entry to the old one


class _Heading(NamedTuple):
    start: int
    end: int
    level: int
    title: bytes


class _Entry(NamedTuple):
    start: int
    end: int
    text: bytes
    under: _Heading


def may_be_changelog(path: str) -> bool:
    return bool(_PATH.search(path))


class _Changelog:
    def __init__(self, text: bytes) -> None:
        self.text = text
        rules: dict[bytes, int] = {}  # an underlined heading's level goes by the order of first use
        self.headings = [
            _Heading(*m.span(), len(m["marks"]), m["title"])
            if m["marks"]
            else _Heading(*m.span(), rules.setdefault(m["rule"][:1], len(rules) + 1), m["text"])
            for m in _HEADING.finditer(text)
        ]
        self.unreleased = next(filter(self._is_unreleased, self.headings[:3]), None)

    def _is_unreleased(self, heading: _Heading) -> bool:
        note = _NOTE.match(self.text, heading.end, self._next(heading))
        return bool(_UNRELEASED.search(heading.title + b" " + (note[0] if note else b"")))

    def _next(self, heading: _Heading, level: int = 99) -> int:
        later = (h.start for h in self.headings if h.start > heading.start and h.level <= level)
        return next(later, len(self.text))

    def parts(self) -> list[_Heading]:
        """The unreleased section's heading, and those within it."""
        top = self.unreleased
        end = self._next(top, top.level) if top else 0
        return [heading for heading in self.headings if top and top.start <= heading.start < end]

    def entries(self, *headings: _Heading) -> list[_Entry]:
        return [
            _Entry(*match.span(), match[0], heading)
            for heading in headings
            for match in _ENTRY.finditer(self.text, heading.end, self._next(heading))
        ]

    def end_of(self, heading: _Heading) -> int:
        """Of the text directly below it, less blank lines."""
        return len(self.text[: self._next(heading)].rstrip(b"\n")) + 1


def keep_unreleased(versions: Sequence[bytes], merge: Callable[[Sequence[bytes]], FileMerge]) -> FileMerge:
    """Merge without the new entries, and then put them in the result's unreleased section."""
    if not _UNRELEASED.search(versions[0]):
        return merge(versions)
    base, left, right = map(_Changelog, versions)
    for releaser, author in ((left, right), (right, left)):
        if _releases(base, releaser) and author.unreleased and not _releases(base, author):
            new = [entry for entry in _added(base, author) if entry.text not in releaser.text]
            texts = {releaser: releaser.text, author: _without(author, new, base)}
            return _with_entries(merge((base.text, texts[left], texts[right])), author, new)
    return merge(versions)


def _with_entries(merged: FileMerge, author: _Changelog, entries: Sequence[_Entry]) -> FileMerge:
    top = head = re.split(rb"(?m)^<+ ", merged.content)[0] if merged.tier is Tier.CONFLICT else merged.content
    for entry in entries:
        head = _with_entry(_Changelog(head), author, entry)
    kept, added = top.count(b"\n", 0, Prefix.similarity(top, head)), head.count(b"\n") - top.count(b"\n")
    places = tuple(
        attrs.evolve(place, line=place.line + added * (place.line > kept)) for place in merged.places
    )
    return attrs.evolve(merged, content=head + merged.content[len(top) :], places=places)


def _releases(base: _Changelog, side: _Changelog) -> bool:
    """Whether it has a heading for a new version, and the old entries are no longer unreleased."""
    if not base.unreleased or not any(heading.level == base.unreleased.level for heading in side.headings):
        return False
    old = {heading.title for heading in base.headings if heading != base.unreleased}
    versions = (h for h in side.headings if h.level == base.unreleased.level and h != side.unreleased)
    before, now = ({entry.text for entry in log.entries(*log.parts())} for log in (base, side))
    is_cut = not (side.unreleased and before and before <= now)
    return is_cut and any(h.title not in old and re.search(rb"\d", h.title) for h in versions)


def _added(base: _Changelog, side: _Changelog) -> list[_Entry]:
    entries = side.entries(*side.parts())
    gone = {entry.text for entry in base.entries(*base.parts())} - {entry.text for entry in entries}
    return [
        entry
        for entry in entries
        if entry.text not in base.text[: base.end_of(base.parts()[-1])]
        and all(Indel.normalized_similarity(entry.text, old) < _REWORDED for old in gone)
    ]


def _without(log: _Changelog, entries: Sequence[_Entry], base: _Changelog) -> bytes:
    """A new heading goes with its entries."""
    old, text = {heading.title for heading in base.parts()}, log.text
    for heading in reversed(log.parts()):
        own = log.entries(heading)
        gone = [entry for entry in own if entry in entries]
        spans = [(entry.start, entry.end) for entry in gone]
        if gone and gone == own and heading.title not in old and heading != log.unreleased:
            spans = [(heading.start, gone[-1].end)]
        for start, end in reversed(spans):
            parted = text[start - 2 : start] == b"\n\n" and text[end : end + 1] in b"\n"
            text = text[: start - parted] + text[end:]
    return text


def _with_entry(log: _Changelog, author: _Changelog, entry: _Entry) -> bytes:
    assert author.unreleased
    text, top = log.text, author.unreleased
    if not log.unreleased:
        at = next((heading.start for heading in log.headings if heading.level == top.level), len(text))
        heading = author.text[top.start : top.end]
        if re.search(rb"\d", top.title) or not _UNRELEASED.search(top.title):  # that version is out now
            heading = heading.replace(top.title, b"Unreleased")
            heading = re.sub(rb"(?m)^(\W)\1+$", lambda rule: rule[1] * len("Unreleased"), heading)
        text = text[:at] + heading + b"\n" + text[at:]
        log = _Changelog(text)
        log.unreleased = next(heading for heading in log.headings if heading.start == at)
    parts = log.parts()
    under = parts[0] if entry.under == top else next((h for h in parts if h.title == entry.under.title), None)
    if under and (siblings := log.entries(under)):
        is_first, after_text = author.entries(entry.under)[0] == entry, siblings[-1].text[:1].isalpha()
        gap = b"\n" * (after_text or (author.text.endswith(b"\n\n", 0, entry.start) and not is_first))
        return text[: siblings[-1].end] + gap + entry.text + text[siblings[-1].end :]
    at = log.end_of(under or parts[-1])
    heading = b"" if under else b"\n" + author.text[entry.under.start : entry.under.end]
    gap = b"\n" * (author.text[entry.under.end : entry.under.end + 1] == b"\n")
    return text[:at] + heading + gap + entry.text + text[at:]
