"""The edges from consumers to producers, which never form a cycle."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import Literal

import attrs

from interlock.codec import OMIT_DEFAULT, stamp
from interlock.store import Tx
from interlock.tables import Table


@attrs.frozen
class Edge:
    intent_id: str
    depends_on_intent_id: str
    # explicit: named in `dependencies`. premise: it reads what the other changes. snapshot: a plugin's edge.
    dependency_kind: Literal["explicit", "premise", "snapshot"]
    resource_key: str
    status: Literal["active", "stale", "missing"]
    created_at: str
    updated_at: str
    # Only a contingent operation implies it, so it is dropped if it would close a cycle.
    hint: bool = attrs.field(default=False, metadata=OMIT_DEFAULT)


EDGES = Table(
    "kernel.edges",
    Edge,
    key=lambda e: (e.intent_id, e.depends_on_intent_id, e.dependency_kind, e.resource_key),
    indexes={"producer": lambda edge: [(edge.depends_on_intent_id,)]},
)


def new_edge(tx: Tx, consumer: str, producer: str, key: str | None = None, *, hint: bool = False) -> Edge:
    """An explicit edge or, with a key, one that comes from reading that resource."""
    now = stamp(tx.now())
    return Edge(
        consumer, producer, "explicit" if key is None else "premise", key or "", "active", now, now, hint
    )


def outgoing(tx: Tx, consumer: str) -> list[Edge]:
    return EDGES.scan(tx, consumer)


def incoming(tx: Tx, producer: str) -> list[Edge]:
    return EDGES.find(tx, "producer", producer)


def mark(tx: Tx, edges: Iterable[Edge], status: Literal["stale", "missing"]) -> None:
    EDGES.put(tx, *(attrs.evolve(edge, status=status, updated_at=stamp(tx.now())) for edge in edges))


def _cycle(start: str, arriving: Callable[[str], Iterable[Edge]]) -> list[Edge]:
    """A cycle through `start`. It follows consumers, since producers lead back through all finished work."""
    onward: dict[str, Edge] = {}
    waiting = deque([start])
    while waiting and start not in onward:
        for edge in arriving(waiting.popleft()):
            if edge.status == "active" and edge.intent_id not in onward:
                onward[edge.intent_id] = edge
                waiting.append(edge.intent_id)
    path = [onward[start]] if start in onward else []
    while path and path[-1].depends_on_intent_id != start:
        path.append(onward[path[-1].depends_on_intent_id])
    return path


@attrs.define
class EdgeChanges:
    """A change to the edges around one intent, to be checked and then applied."""

    intent_id: str
    added: dict[tuple[str | int, ...], Edge]
    removed: dict[tuple[str | int, ...], Edge]

    def find_cycle(self, tx: Tx) -> list[str]:
        """The intents on a cycle that this would close, after dropping any `hint` edges on it."""
        added: dict[str, list[Edge]] = defaultdict(list)
        for edge in self.added.values():
            added[edge.depends_on_intent_id].append(edge)
        if added.keys() <= {self.intent_id}:
            return []  # it depends on nobody

        @cache
        def arriving(name: str) -> list[Edge]:
            return [edge for edge in incoming(tx, name) if EDGES.key(edge) not in self.removed] + added[name]

        while cycle := _cycle(self.intent_id, arriving):
            hint = next((edge for edge in cycle if edge.hint), None)
            if hint is None:
                return [*(edge.intent_id for edge in cycle), self.intent_id]
            arriving(hint.depends_on_intent_id).remove(hint)
            if self.added.pop(EDGES.key(hint), None) is None:
                self.removed[EDGES.key(hint)] = hint
        return []

    def keep_edges_of(self, consumers: Collection[str]) -> None:
        """Keep these consumers' edges as they are stored."""
        kept = set(consumers)
        self.added = {key: edge for key, edge in self.added.items() if edge.intent_id not in kept}
        self.removed = {key: edge for key, edge in self.removed.items() if edge.intent_id not in kept}

    def apply(self, tx: Tx) -> None:
        if not (self.added or self.removed):
            return
        EDGES.delete(tx, *(edge for key, edge in self.removed.items() if key not in self.added))
        created = {key: edge.created_at for key, edge in self.removed.items()}
        EDGES.put(
            tx, *(attrs.evolve(e, created_at=created.get(k, e.created_at)) for k, e in self.added.items())
        )
