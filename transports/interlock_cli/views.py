"""Readable forms of the kernel's results, for a terminal."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from interlock.wording import listing

if TYPE_CHECKING:
    from interlock.lifecycle.graph import Graph
    from interlock.lifecycle.notices import Notice
    from interlock.lifecycle.records import Record
    from interlock.model.intent import Decision


def outline(data: Any) -> str:
    """Any result as indented text, without its empty fields."""
    if isinstance(data, dict):
        lines = []
        for key, value in data.items():
            if value not in (None, "", [], {}):
                nested = "\n  " + outline(value).replace("\n", "\n  ")
                lines.append(f"{key}:{nested if isinstance(value, dict | list) else ' ' + outline(value)}")
        return "\n".join(lines)
    if isinstance(data, list):
        return "\n".join("- " + outline(item).replace("\n", "\n  ") for item in data) or "None."
    return ("yes" if data else "no") if isinstance(data, bool) else str(data)


def _columns(head: Sequence[str], rows: Iterable[Sequence[str]], empty: str) -> str:
    table = [head, *rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    return "\n".join(lines) if len(table) > 1 else empty


def _decision(decision: "Decision") -> str:
    head = f"{'Admitted' if decision.allowed else 'Refused'} {decision.intent.intent_id}: {decision.kind}"
    overlaps = [f"  {'x' if c.blocking else '-'} {c.reason}" for c in decision.conflicts]
    return "\n".join([head, *dict.fromkeys(overlaps), decision.guidance])


def _intents(records: list["Record"]) -> str:
    def scope(record: "Record") -> str:
        return listing([op.resource.identifier for op in record.intent.operations], 3) or "(open)"

    rows = [(r.intent_id, r.owner, r.state, str(r.version), scope(r)) for r in records]
    return _columns(("INTENT", "OWNER", "STATE", "VERSION", "SCOPE"), rows, "No intents.")


def _notices(notices: list["Notice"]) -> str:
    rows = [(str(n.id), n.status, n.producer_intent_id, n.message) for n in notices]
    return _columns(("ID", "STATUS", "FROM", "NOTICE"), rows, "No notices.")


def _graph(graph: "Graph") -> str:
    states = {node.intent_id: node.state for node in graph.nodes}
    needs: dict[str, dict[str, None]] = {name: {} for name in states}
    for edge in graph.edges:
        status = "" if edge.status == "active" else f" ({edge.status})"
        needs[edge.intent_id][edge.depends_on_intent_id + status] = None
    rows = [(name, states[name], ", ".join(needs[name])) for name in graph.topological_order]
    return _columns(("INTENT", "STATE", "DEPENDS ON"), rows, "No intents.")


VIEWS: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(("admit", "amend", "promote-scope"), _decision),
    "intents": _intents,
    "notices": _notices,
    "graph": _graph,
    "claim": lambda verdict: str(verdict.guidance),
}
