"""Finding memories: by their words, through the knowledge graph, or by age."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Annotated, NamedTuple

import attrs

from interlock.operations import Param, operation
from interlock.plane import Plane
from interlock_memory import graph, storage, words
from interlock_memory.index import Index, idf
from interlock_memory.recalled import Recalled, describe, recalled
from interlock_memory.storage import MEMORIES, Memory, ScopeName, Type, stores
from interlock_memory.text import clean_text, require_range, row_limit

MAX_QUERY = 2000
MAX_TERMS = 64
MAX_RESULTS = 1000
NOTHING = "No memories found."

OnlyType = Annotated[Type | None, Param("Only memories of this type.", rare=True)]
OnlyScope = Annotated[ScopeName | None, Param("Only this scope: repository or user.", rare=True)]


class _Hit(NamedTuple):
    score: float
    memory: Memory
    via: str | None = None  # the link that led to it, if it did not match the query itself


def _search(indexes: Sequence[Index], terms: Iterable[str], count: int, kind: Type | None) -> list[_Hit]:
    """Terms are weighted over all stores together, so that scores from different stores compare."""
    total = sum(index.size for index in indexes)
    counts = {term: sum(index.count(term) for index in indexes) for term in terms}
    weights = {term: idf(matches, total) for term, matches in counts.items() if matches}
    hits = []
    for index in indexes:
        scores = index.best(weights, count, only=storage.type_term(kind) if kind else None)
        hits += [_Hit(scores[m.number], m) for m in MEMORIES.get_many(index.tx, [(n,) for n in scores])]
    return sorted(hits, key=lambda hit: (hit.score, hit.memory.created_at), reverse=True)[:count]


def _follow_links(
    indexes: Sequence[Index], hits: list[_Hit], hops: int, count: int, kind: Type | None
) -> list[_Hit]:
    """Add the memories that share a file, symbol or concept with the hits. Each hop halves the score."""
    found, frontier = {hit.memory.id: hit for hit in hits}, hits
    for _ in range(hops):
        sources = {link: hit.score for hit in reversed(frontier) for link in hit.memory.links}
        links = sorted(sources, key=sources.__getitem__, reverse=True)[:MAX_TERMS]
        frontier = []
        for near in _search(indexes, map(storage.link_term, links), len(found) + count, kind):
            if near.memory.id not in found and len(frontier) < count:
                via = next(link for link in links if link in near.memory.links)
                frontier.append(_Hit(sources[via] / 2, near.memory, via))
        found |= {hit.memory.id: hit for hit in frontier}
    return list(found.values())


def _lines(found: list[Recalled]) -> str:
    return "\n".join(map(describe, found)) or NOTHING


@operation(
    section="Memory",
    read_only=True,
    for_agents=True,
    empty=f"{NOTHING} Try other words.",
    text=True,
    view=_lines,
)
def recall(
    plane: Plane,
    query: Annotated[str, Param("Words, identifiers or paths.")],
    *,
    top_k: Annotated[int, Param("How many at most.")] = 5,
    deep: Annotated[bool, Param("Add memories about the same code or concepts.")] = False,
    effort: Annotated[int, Param("0 to 10: above 0, follow 1 to 3 links. Deep means 5.", rare=True)] = 0,
    type: OnlyType = None,
    scope: OnlyScope = None,
    mermaid: Annotated[bool, Param("Draw what is found, with its links.", rare=True)] = False,
) -> list[Recalled] | str:
    """Search the shared memory, best match first.

    Words match by stem, and identifiers by their parts in any spelling. Each link followed adds up to
    top_k more.
    """
    require_range(top_k, "top_k", 1, MAX_RESULTS)
    require_range(effort, "effort", 0, 10)
    query = clean_text(query, "the query", MAX_QUERY)
    concepts = [f"concept:{found.term.id}" for found in plane.resolver.scan(query)] if plane.resolver else []
    terms = [*map(storage.link_term, [*concepts, *words.code_names(query)]), *words.query_terms(query)]
    hops = (max(effort, 5 * deep) + 3) // 4
    with ExitStack() as stack:
        opened = [store.transaction(write=False) for store in stores(plane, scope).values()]
        indexes = [Index(stack.enter_context(transaction)) for transaction in opened]
        hits = _follow_links(indexes, _search(indexes, terms[:MAX_TERMS], top_k, type), hops, top_k, type)
    if mermaid and hits:
        return graph.as_mermaid(*graph.nodes_and_edges([hit.memory for hit in hits]))
    shown = zip(recalled(plane, (hit.memory for hit in hits)), hits, strict=True)
    return [attrs.evolve(memory, score=round(hit.score, 3), via=hit.via) for memory, hit in shown]


@operation(section="Memory", read_only=True, tool="list_memories", text=True, view=_lines)
def memories(
    plane: Plane,
    *,
    type: OnlyType = None,
    scope: OnlyScope = None,
    archived: Annotated[bool, Param("Those that were forgotten or superseded, of every type.")] = False,
    limit: Annotated[int, Param("How many at most.")] = 50,
) -> list[Recalled]:
    """List memories, newest first."""
    limit = row_limit(plane, limit)
    term = ["archived"] if archived else ["type", type] if type else []
    found: list[Memory] = []
    for store in stores(plane, scope).values():
        with store.transaction(write=False) as tx:
            found += storage.newest(tx, *term, limit=limit)
    found.sort(key=lambda memory: memory.created_at, reverse=True)
    return recalled(plane, found[:limit])
