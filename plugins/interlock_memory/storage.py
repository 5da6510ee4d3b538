"""Stored memories, in the repository's store or the user's. Each change updates the index and pins too."""

import re
import threading
import weakref
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Literal

import attrs
import platformdirs

from interlock.codec import digest, load, stamp
from interlock.errors import InvalidInput
from interlock.host import Host
from interlock.plane import Plane
from interlock.store import Store, Tx
from interlock.tables import Key, Table, starting
from interlock_memory import index, words
from interlock_memory.pins import Pin, attach, detach
from interlock_memory.text import USER

SHORT_ID = 12


class Scope(StrEnum):
    REPOSITORY = "repository"
    USER = "user"


ScopeName = Literal["repository", "user", "incarnation", "persona", "universal"]

# The user's store, by host: the copies of a plane share their host, and so share one connection.
_opened: weakref.WeakKeyDictionary[Host, Store] = weakref.WeakKeyDictionary()
_opening = threading.Lock()


def scope_named(name: str) -> Scope:
    name = load(name, Literal[ScopeName, "incarnational"], source="scope")
    return Scope.REPOSITORY if name in ("repository", "incarnation", "incarnational") else Scope.USER


def _user_file() -> Path:
    return platformdirs.user_data_path("interlock") / "memory.db"


def store_of(plane: Plane, scope: Scope) -> Store:
    if scope is Scope.REPOSITORY:
        return plane.store
    with _opening:
        if plane.host not in _opened:
            _user_file().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _opened[plane.host] = store = plane.open_store(str(_user_file()))
            weakref.finalize(plane.host, store.close)
        return _opened[plane.host]


def stores(plane: Plane, only: str | None = None) -> dict[Scope, Store]:
    """The stores to read, the repository's first. Reading does not create the user's."""
    wanted = [scope_named(only)] if only else list(Scope)
    return {s: store_of(plane, s) for s in wanted if s is Scope.REPOSITORY or _user_file().exists()}


class Type(StrEnum):
    FACT = "fact"
    PREFERENCE = "preference"
    INSIGHT = "insight"
    EVENT = "event"
    AXIOM = "axiom"
    CORE = "core"


STANDING = (Type.CORE, Type.AXIOM, Type.PREFERENCE)  # always in the constitution, in this order
PROTECTED = (Type.CORE, Type.AXIOM)  # no agent may forget or supersede these


@attrs.frozen(kw_only=True)
class Memory:
    id: str
    number: int = 0  # 1 for the first memory of a store, and so on; the index knows it by this
    content: str
    type: Type
    scope: Scope
    confidence: float = 1.0
    pin: Pin | None = None
    links: tuple[str, ...] = ()  # `file:`, `symbol:` and `concept:` nodes of the knowledge graph
    author: str
    created_at: str = ""
    harness: str | None = None
    commit: str | None = None
    context_ref: str | None = None
    source_agent: str | None = None
    supersedes: str | None = None
    superseded_by: str | None = None
    archived_at: str | None = None
    archived_by: str | None = None


def memory_id_of(content: str, kind: Type, scope: Scope, pin: Pin | None) -> str:
    return digest([content, kind, scope, pin and pin.label])


def _subject(memory: Memory) -> str:
    """The same for "always force-push" and "never force-push", so that either finds the other."""
    return digest([words.subject_and_negations(memory.content)[0], memory.pin and memory.pin.label])[:24]


def _index_terms(memory: Memory) -> Iterator[Key]:
    yield "id", memory.id
    if memory.archived_at:
        yield ("archived",)
    else:
        yield from (("live",), ("type", memory.type), ("subject", _subject(memory)))


MEMORIES = Table("memory.memories", Memory, key=lambda m: (m.number,), indexes={"by": _index_terms})


@attrs.frozen
class Rule:
    """A live standing memory that the user wrote. A row with number 0 marks the table as complete."""

    number: int


RULES = Table("memory.rules", Rule, key=lambda rule: (rule.number,))


def _record_rules(tx: Tx, memories: Sequence[Memory]) -> None:
    if not RULES.get(tx, 0):  # the store is new, or older than this table
        RULES.put(tx, Rule(0))
        memories = [memory for kind in STANDING for memory in MEMORIES.find(tx, "by", "type", kind)]
    RULES.put(tx, *(Rule(m.number) for m in memories if m.author == USER and m.type in STANDING))


def link_term(link: str) -> str:
    return f"@{link}"


def type_term(kind: Type) -> str:
    return f"#{kind}"


def _search_terms(memory: Memory) -> list[str]:
    # The word count is estimated without the stemmer. Archiving must find this same term after an upgrade.
    prior = index.prior_term(len(memory.content) // 6, memory.confidence)
    names = " ".join(link.partition(":")[2] for link in memory.links)
    found = words.terms(f"{memory.content} {names}")
    return [prior, type_term(memory.type), *found, *map(link_term, memory.links)]


def add(tx: Tx, memories: Sequence[Memory]) -> list[Memory]:
    now = stamp(tx.now())
    added = [attrs.evolve(memory, number=MEMORIES.next_id(tx), created_at=now) for memory in memories]
    MEMORIES.put(tx, *added)
    _record_rules(tx, added)
    index.update(tx, {memory.number: _search_terms(memory) for memory in added}, present=True)
    for memory in added:
        if memory.pin:
            attach(tx, memory.pin, memory.number)
    return added


def archive(tx: Tx, memory: Memory, by: str, successor: str | None = None) -> None:
    MEMORIES.put(
        tx, attrs.evolve(memory, archived_at=stamp(tx.now()), archived_by=by, superseded_by=successor)
    )
    index.update(tx, {memory.number: _search_terms(memory)}, present=False)
    RULES.delete(tx, Rule(memory.number))
    if memory.pin:
        detach(tx, memory.pin, memory.number)


def find(tx: Tx, memory_id: str) -> Memory | None:
    """The latest memory with this id, or with the only id that starts so."""
    start = memory_id.strip().lower()
    if not re.fullmatch("[0-9a-f]{8,64}", start):
        hint = "Give the id that `recall` shows, or at least its first 8 digits."
        raise InvalidInput(f"{memory_id[:80]!r} is not a memory's id", hint=hint)
    hits = {term[1]: key for term, key in MEMORIES.probe(tx, "by", [("id", starting(start))])}
    if len(hits) > 1:
        raise InvalidInput(f"several memories have an id that starts with {start}", hint="Give more of it.")
    return next(iter(MEMORIES.get_many(tx, hits.values())), None)


def newest(tx: Tx, *term: str, limit: int) -> list[Memory]:
    """Live memories, or those under `"archived"` or `"type", kind`."""
    return MEMORIES.find(tx, "by", *(term or ["live"]), limit=limit, reverse=True)


def standing(tx: Tx, limit: int) -> list[Memory]:
    """The newest of each standing type, and the user's own however many agents have added since."""
    keys = [(rule.number,) for rule in RULES.scan(tx, limit=limit, reverse=True)]
    hits = MEMORIES.probe(tx, "by", [("type", kind) for kind in STANDING], limit=limit, reverse=True)
    return MEMORIES.get_many(tx, dict.fromkeys([*keys, *(key for _, key in hits)]))


def contradicted(tx: Tx, memory: Memory) -> list[Memory]:
    """Live memories that use the same words to say the opposite. Events never contradict."""
    negated = words.subject_and_negations(memory.content)[1]
    return [
        other
        for other in newest(tx, "subject", _subject(memory), limit=20)
        if Type.EVENT not in (memory.type, other.type)
        and words.subject_and_negations(other.content)[1] != negated
    ]
