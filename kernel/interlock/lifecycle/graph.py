"""The dependency graph, as people and planners read it."""

from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise
from typing import Annotated

import attrs

from interlock.lifecycle.dependencies import EDGES, Edge, outgoing
from interlock.lifecycle.records import RECORDS, Record, State, as_of
from interlock.operations import Param, operation
from interlock.plane import Plane
from interlock.store import Tx

RECENT = 100


@attrs.frozen
class Node:
    intent_id: str
    state: State
    owner: str
    version: int


@attrs.frozen(kw_only=True)
class GraphEdge(Edge):
    consumer_state: State
    producer_state: State


@attrs.frozen(kw_only=True)
class Graph:
    protocol: str = "claim-plane.dependency-graph.v1"
    acyclic: bool = True  # admission refuses a cycle; agents in a cycle of snapshots land together
    cycle: tuple[str, ...] = ()
    topological_order: list[str]
    nodes: list[Node]
    edges: list[GraphEdge]
    partial: bool = False  # older intents that reserve nothing may have been left out


def _recent(tx: Tx) -> tuple[list[Record], bool]:
    """Live intents and the latest of the others, and whether there are more."""
    leased = RECORDS.find(tx, "live", "until")
    idle = [RECORDS.find(tx, "live", term, limit=RECENT, reverse=True) for term in ("waiting", "ended")]
    return [*leased, *idle[0], *idle[1]], RECENT in map(len, idle)


def _sorter(nodes: list[Node], edges: list[GraphEdge]) -> TopologicalSorter[str]:
    """Agents can borrow from each other in a cycle, so one snapshot edge of each cycle is left out."""
    required = {(e.intent_id, e.depends_on_intent_id) for e in edges if e.dependency_kind != "snapshot"}
    droppable = {(e.intent_id, e.depends_on_intent_id) for e in edges} - required
    while True:
        sorter: TopologicalSorter[str] = TopologicalSorter({node.intent_id: () for node in nodes})
        for consumer, producer in sorted(required | droppable):
            sorter.add(consumer, producer)
        try:
            sorter.prepare()
        except CycleError as cycle:
            droppable.remove(min(droppable.intersection(pairwise(reversed(cycle.args[1])))))
        else:
            return sorter


def _order(nodes: list[Node], edges: list[GraphEdge]) -> list[str]:
    sorter = _sorter(nodes, [edge for edge in edges if edge.status == "active"])
    order = sorted(sorter.get_ready())
    for name in order:  # the list is its own queue
        sorter.done(name)
        order += sorted(sorter.get_ready())
    return order


def mermaid_text(text: str) -> str:
    return "".join(c if c.isalnum() or c in " _-./()" else f"#{ord(c)};" for c in text)


def _mermaid(graph: Graph) -> str:
    ids = {node.intent_id: f"n{number}" for number, node in enumerate(graph.nodes)}
    lines = [f'{ids[n.intent_id]}["{mermaid_text(f"{n.intent_id} ({n.state})")}"]' for n in graph.nodes]
    for edge in graph.edges:
        arrow = "-->" if edge.status == "active" else "-.->"
        label = mermaid_text(edge.resource_key or edge.dependency_kind)
        lines.append(f'{ids[edge.intent_id]} {arrow}|"{label}"| {ids[edge.depends_on_intent_id]}')
    return "\n    ".join(["flowchart RL", *lines])


@operation(
    section="Intents",
    read_only=True,
    tool="get_dependency_graph",
    tool_arguments={"mermaid": False},
    uri="interlock://graph",
)
def graph(
    plane: Plane,
    *,
    mermaid: Annotated[bool, Param("Draw it as a Mermaid chart.")] = False,
    everything: Annotated[bool, Param("Include all finished work, however old.", "--all")] = False,
) -> Graph | str:
    """Show who depends on whom, producers first."""
    with plane.read() as tx:
        chosen, partial = (RECORDS.scan(tx), False) if everything else _recent(tx)
        names = [record.intent_id for record in chosen]
        lists = [outgoing(tx, name) for name in names]
        lists += plane.host.hook.interlock_dependencies(tx=tx, intent_ids=names)
        stored = sorted(chain.from_iterable(lists), key=EDGES.key)
        producers = {e.depends_on_intent_id for e in stored}.difference(names)
        chosen += RECORDS.get_many(tx, [(name,) for name in producers])
        records = sorted((as_of(tx, r) for r in chosen), key=lambda r: (r.created_at, r.intent_id))
    nodes = [Node(r.intent_id, r.state, r.owner, r.version) for r in records]
    states = {node.intent_id: node.state for node in nodes}
    edges = [
        GraphEdge(
            **attrs.asdict(edge),
            consumer_state=states[edge.intent_id],
            producer_state=states[edge.depends_on_intent_id],
        )
        for edge in stored
        if edge.depends_on_intent_id in states
    ]
    drawn = Graph(topological_order=_order(nodes, edges), nodes=nodes, edges=edges, partial=partial)
    return _mermaid(drawn) if mermaid else drawn
