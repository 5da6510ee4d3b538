"""A memory as its readers get it."""

from collections.abc import Iterable
from typing import Any

import attrs

from interlock.codec import OMIT_DEFAULT
from interlock.plane import Plane
from interlock_memory import pins
from interlock_memory.storage import SHORT_ID, Memory, Scope, Type
from interlock_memory.text import origin, quoted


def _optional() -> Any:
    return attrs.field(default=None, metadata=OMIT_DEFAULT)


@attrs.frozen(kw_only=True)
class Recalled:
    """A memory with its provenance. It is doubtful if the code that it is pinned to has changed since."""

    id: str
    origin: str
    content: str
    type: Type
    scope: Scope
    confidence: float
    author: str
    created_at: str
    doubtful: bool
    pin: str | None = _optional()
    score: float | None = _optional()
    via: str | None = _optional()  # the node of the knowledge graph that led here
    harness: str | None = _optional()
    commit: str | None = _optional()
    context_ref: str | None = _optional()
    source_agent: str | None = _optional()
    supersedes: str | None = _optional()
    superseded_by: str | None = _optional()
    archived_at: str | None = _optional()
    archived_by: str | None = _optional()


_COPIED = (attrs.fields_dict(Recalled).keys() & attrs.fields_dict(Memory).keys()) - {"pin"}


def as_recalled(memory: Memory, doubtful: bool) -> Recalled:
    return Recalled(
        **{name: getattr(memory, name) for name in _COPIED},
        origin=origin(memory.author),
        pin=memory.pin.label if memory.pin else None,
        doubtful=doubtful,
    )


def recalled(plane: Plane, memories: Iterable[Memory]) -> list[Recalled]:
    """Checks each pin against the files on disk, so call it outside any transaction."""
    worktree = pins.Worktree(plane)
    return [as_recalled(memory, worktree.has_changed(memory.pin)) for memory in memories]


def describe(memory: Recalled) -> str:
    notes = [
        f"{memory.type} by {quoted(memory.author)}",
        memory.scope is Scope.USER and "for all repositories",
        memory.pin and f"on {quoted(memory.pin)}",
        memory.doubtful and "doubtful: that code has changed since",
        memory.confidence < 1 and f"confidence {memory.confidence:g}",
        memory.via and f"through {quoted(memory.via)}",
        memory.superseded_by and f"superseded by {memory.superseded_by[:SHORT_ID]}",
    ]
    about = ", ".join(note for note in notes if isinstance(note, str))
    return f"{memory.id[:SHORT_ID]} {quoted(memory.content)} ({about})"
