"""The definitions and terms that a change touches."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import attrs

from interlock import Plane
from interlock.model.intent import Kind, name_key
from interlock.syntax import Definition
from interlock_verify.diffs import FileDiff
from interlock_verify.model import Artifact

if TYPE_CHECKING:
    from interlock.semantic import Mention, SemanticResolver, Term

_DOCUMENTS = (".md", ".markdown", ".mdx", ".rst", ".txt")


def module_of(path: str) -> str:
    return re.sub(r"^(src|lib)/|(/__init__)?\.\w+$", "", path).replace("/", ".")


def terms_for(plane: Plane, name: str) -> list[Term]:
    resolver = plane.resolver
    return list(resolver.resolve(name)) if resolver and name else []


def concept_of(plane: Plane, name: str) -> str | None:
    terms = terms_for(plane, name)
    return terms[0].id if len(terms) == 1 else None


def _successor(term: Term | None) -> dict[str, str]:
    return {"successor": term.successor} if term and term.successor else {}


def artifact(plane: Plane, kind: Kind, path: str, found: Definition, **metadata: Any) -> Artifact:
    terms = terms_for(plane, found.name)
    term = terms[0] if len(terms) == 1 else None
    subject = found.qualified.removesuffix(found.name).rstrip(".").rpartition(".")[2]
    status = ("unknown", "resolved", "ambiguous")[min(len(terms), 2)] if plane.resolver else "disabled"
    meaning = {
        "semantic_status": status,
        "canonical": term and term.canonical,
        "deprecated": bool(term and term.deprecated),
        **_successor(term),
    }
    return Artifact(
        kind,
        found.name,
        path,
        signature=found.signature if kind is Kind.CONTRACT else None,
        concept_id=term.id if term else None,
        subject_concept_id=concept_of(plane, subject) or subject or None,
        qualified_identifier=f"{module_of(path)}.{found.qualified}",
        line_start=found.start_line,
        line_end=found.end_line,
        metadata=meaning | metadata,
    )


def code_artifacts(
    plane: Plane, diff: FileDiff, declared: Collection[str], preserved: Collection[str]
) -> Iterator[Artifact]:
    """Touched definitions that are public or `declared`, and all `preserved` ones; both are name keys.

    A preserved one that was removed is listed with no signature.
    """
    change = diff.change
    if not plane.is_code(change.path):
        return
    before: dict[str, list[str | None]] = {}
    old, new, renamed = (outline.definitions for outline in diff.outlines)
    for found in old:
        before.setdefault(found.qualified, []).append(found.signature)
    known = {*before, *(found.qualified for found in renamed)}
    changed = {name for hunk in change.hunks for name in hunk.symbols}
    changed = {outer for name in changed for outer in accumulate(name.split("."), "{}.{}".format)}
    # A hunk that only deletes stands between two lines, and counts for the definitions on either side.
    spans = [(start - (not h.added), start + max(h.added - 1, 0)) for h, start in change.placed()]
    ends = [end for _, end in spans]
    current = _last_definitions(new)
    name_counts = Counter(found.qualified for found in current)
    for found in current:
        if found.qualified not in changed and not preserved:
            continue
        key, at = name_key(found.name), bisect_left(ends, found.start_line)
        # Overloads share a name, so the lines tell which of them it was.
        touched = found.qualified in changed and at < len(spans) and spans[at][0] <= found.end_line
        extra: dict[str, Any] = {"existing": True} if found.qualified in known else {}
        if touched and (found.public or key in declared):
            yield artifact(plane, Kind.SYMBOL, change.path, found, **extra)
        elif key in preserved:
            extra["inventory_only"] = True
        else:
            continue
        if found.signature:
            if name_counts[found.qualified] > 1:
                extra["overloaded"] = True
            if key in preserved or key in declared:
                extra["previous_signatures"] = list(filter(None, before.get(found.qualified, ())))
            yield artifact(plane, Kind.CONTRACT, change.path, found, **extra)
    left = {found.qualified for found in new if found.signature}
    for found in old:
        if found.signature and found.qualified not in left and name_key(found.name) in preserved:
            was = {"inventory_only": True, "previous_signatures": [found.signature]}
            yield artifact(plane, Kind.CONTRACT, change.path, attrs.evolve(found, signature=None), **was)


def _last_definitions(definitions: Sequence[Definition]) -> list[Definition]:
    """All but those that a later definition of the same thing replaces."""
    last = {(found.qualified, found.identity): found for found in definitions}
    return [d for d in definitions if d.identity is None or last[d.qualified, d.identity] is d]


def _new_lines(diff: FileDiff) -> dict[int, str]:
    """The new lines of a document, by number. One that was only moved or re-indented is not new."""
    old, new = (
        [line.strip() for line in text.decode("utf-8-sig", errors="replace").split("\n")]
        for text in (diff.old or diff.renamed, diff.new)
    )
    numbers = (n for hunk, start in diff.change.placed() for n in range(start, start + hunk.added))
    known = {"", *old}
    return {number: new[number - 1] for number in numbers if new[number - 1] not in known}


def _scan(resolver: SemanticResolver, lines: dict[int, str]) -> Iterator[tuple[int, Mention]]:
    """Each line is read with the next, as a term of several words may be wrapped."""
    taken = 0  # how much of this line belongs to a term that began above
    for number, line in lines.items():
        seen = resolver.scan(f"{line} {lines.get(number + 1, '')}")
        found = [mention for mention in seen if taken <= mention.start < len(line)]
        taken = max((mention.end - len(line) - 1 for mention in found), default=0)
        yield from ((number, mention) for mention in found)


def mentions(plane: Plane, diff: FileDiff) -> Iterator[Artifact]:
    """The lexicon's terms on the lines that were written in a document."""
    path = diff.change.path
    if not path.casefold().endswith(_DOCUMENTS) or (resolver := plane.resolver) is None:
        return
    for number, mention in _scan(resolver, _new_lines(diff)):
        metadata = {
            "surface": mention.surface,
            "surface_kind": "alias" if mention.is_alias else "canonical",
            "canonical": mention.term.canonical,
            "deprecated": mention.term.deprecated,
            "documentation": True,
            **_successor(mention.term),
        }
        where: dict[str, Any] = {"line_start": number, "line_end": number, "metadata": metadata}
        yield Artifact(Kind.CONCEPT, mention.surface, path, concept_id=mention.term.id, **where)
