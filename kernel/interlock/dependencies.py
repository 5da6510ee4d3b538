"""The edges from consumers to producers, which never form a cycle."""

from collections import deque
from collections.abc import Callable, Collection, Iterable
from typing import Literal

import attrs

from interlock.codec import OMIT_DEFAULT, stamp
from interlock.store import Tx
from interlock.tables import Table


@attrs.frozen
class Edge:
    intent_id: str
    depends_on_intent_id: str
    dependency_kind: Literal["explicit", "premise"]
    resource_key: str
    status: Literal["active", "stale", "missing"]
    created_at: str
    updated_at: str
    # Only a contingent operation implies it, so it gives way rather than close a cycle.
    hint: bool = attrs.field(default=False, metadata=OMIT_DEFAULT)


EDGES = Table(
    "kernel.edges",
    Edge,
    key=lambda e: (e.intent_id, e.depends_on_intent_id, e.dependency_kind, e.resource_key),
    indexes={"producer": lambda edge: [(edge.depends_on_intent_id,)]},
)


def new_edge(tx: Tx, consumer: str, producer: str, key: str | None = None, *, hint: bool = False) -> Edge:
    """An explicit edge or, with a resource key, a premise."""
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


def _cycle(start: str, leaving: Callable[[str], Iterable[Edge]]) -> list[Edge]:
    reached_by: dict[str, Edge] = {}
    waiting = deque([start])
    while waiting and start not in reached_by:
        for edge in leaving(waiting.popleft()):
            if edge.status == "active" and edge.depends_on_intent_id not in reached_by:
                reached_by[edge.depends_on_intent_id] = edge
                waiting.append(edge.depends_on_intent_id)
    path = [reached_by[start]] if start in reached_by else []
    while path and path[-1].intent_id != start:
        path.append(reached_by[path[-1].intent_id])
    return path[::-1]


@attrs.define
class Rewiring:
    """A change to the edges around one intent, to be checked and then applied."""

    intent_id: str
    added: dict[tuple[str | int, ...], Edge]
    removed: dict[tuple[str | int, ...], Edge]

    def find_cycle(self, tx: Tx) -> list[str]:
        """The intents on a cycle that this would close, after dropping any hints that stand in the way."""
        kept = [edge for edge in incoming(tx, self.intent_id) if EDGES.key(edge) not in self.removed]
        if not kept and all(edge.intent_id == self.intent_id for edge in self.added.values()):
            return []  # nothing leads here

        def leaving(name: str) -> list[Edge]:
            stored = [edge for edge in outgoing(tx, name) if EDGES.key(edge) not in self.removed]
            return stored + [edge for edge in self.added.values() if edge.intent_id == name]

        while cycle := _cycle(self.intent_id, leaving):
            hint = next((edge for edge in cycle if edge.hint), None)
            if hint is None:
                return [*(edge.intent_id for edge in cycle), self.intent_id]
            if self.added.pop(EDGES.key(hint), None) is None:
                self.removed[EDGES.key(hint)] = hint
        return []

    def leave_alone(self, consumers: Collection[str]) -> None:
        """Keep these consumers' edges as they are stored."""
        self.added = {key: edge for key, edge in self.added.items() if edge.intent_id not in consumers}
        self.removed = {key: edge for key, edge in self.removed.items() if edge.intent_id not in consumers}

    def apply(self, tx: Tx) -> None:
        EDGES.delete(tx, *(edge for key, edge in self.removed.items() if key not in self.added))
        born = {key: edge.created_at for key, edge in self.removed.items()}
        EDGES.put(tx, *(attrs.evolve(e, created_at=born.get(k, e.created_at)) for k, e in self.added.items()))
