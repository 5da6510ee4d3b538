"""Adding memories and archiving them."""

from collections.abc import Sequence
from typing import Annotated, Literal

import attrs

from interlock.admission.canonical import clean_name
from interlock.codec import load
from interlock.errors import InvalidInput, NotFound, WrongState
from interlock.operations import Param, operation
from interlock.plane import Plane
from interlock.store import Tx
from interlock_memory import pins, storage, words
from interlock_memory.agents import AgentId, caller, mark_seen
from interlock_memory.recalled import Recalled, describe, recalled
from interlock_memory.storage import MEMORIES, PROTECTED, SHORT_ID, Memory, Scope, ScopeName, Type
from interlock_memory.text import USER, clean_text, require_range
from interlock_secrets.masking import mask

MAX_CONTENT = 8000
MAX_LINKS = 32

_ID_HINT = "`recall` shows each memory's id."


@attrs.frozen
class Learned:
    id: str
    status: Literal["learned", "known", "conflict"]
    message: str
    contradicts: tuple[Recalled, ...] = ()


def _links(plane: Plane, content: str, pin: pins.Pin | None, concepts: Sequence[str]) -> tuple[str, ...]:
    resolver = plane.resolver
    topics = []
    for typed in concepts[:MAX_LINKS]:
        name = mask(clean_name(typed, "a concept"))
        meanings = resolver.resolve(name) if resolver else ()
        topics.append(meanings[0].id if len(meanings) == 1 else name.casefold())
    topics += [mention.term.id for mention in resolver.scan(content)] if resolver else []
    pinned = [*([f"symbol:{pin.symbol}"] if pin.symbol else []), f"file:{pin.path}"] if pin else []
    found = [*pinned, *(f"concept:{topic}" for topic in topics), *words.code_names(content)]
    return tuple(dict.fromkeys(found))[:MAX_LINKS]


def _require_may_archive(memory: Memory, agent: str) -> None:
    if memory.type in PROTECTED and agent != USER:
        hint = f"Ask your user to run `interlock forget {memory.id[:SHORT_ID]} --agent-id {USER}`."
        raise WrongState(f"no agent may forget or supersede a memory of the type {memory.type}", hint=hint)


def _superseded(tx: Tx, memory_id: str, successor: Memory) -> Memory:
    old = storage.find(tx, memory_id)
    if old is None:
        hint = f"{_ID_HINT} A memory supersedes only one of its own scope."
        raise NotFound(f"there is no memory {memory_id} in the scope {successor.scope}", hint=hint)
    if old.superseded_by not in (None, successor.id):
        hint = "Recall that one, and supersede it if yours is still better."
        raise WrongState(f"memory {memory_id} is already superseded by {old.superseded_by}", hint=hint)
    _require_may_archive(old, successor.author)
    return old


def _store(tx: Tx, memory: Memory, supersedes: str | None, allow_conflict: bool) -> list[Memory] | bool:
    """Returns whether the memory is new. If it contradicts others, returns those and stores nothing."""
    old = _superseded(tx, supersedes, memory) if supersedes else None
    if old and old.id != memory.id:
        memory = attrs.evolve(memory, supersedes=old.id)
        if not old.archived_at:
            storage.archive(tx, old, memory.author, memory.id)
    known = storage.find(tx, memory.id)
    if known and not known.archived_at:
        if memory.pin and memory.pin != known.pin:  # learning it again confirms it for the code as it is now
            MEMORIES.put(tx, attrs.evolve(known, pin=memory.pin))
            pins.attach(tx, memory.pin, known.number)
        return False
    if not (old or allow_conflict) and (contradicted := storage.contradicted(tx, memory)):
        return contradicted
    storage.add(tx, [memory])
    return True


def _masked_name(text: str | None, what: str) -> str | None:
    return mask(clean_name(text, what, 1000)) if text else None


@operation(
    section="Memory",
    for_agents=True,
    harmless=True,
    refused=lambda result: result.status == "conflict",
    text=True,
    view=lambda result: "\n".join([result.message, *map(describe, result.contradicts)]),
)
def learn(
    plane: Plane,
    content: Annotated[str, Param("One thing worth knowing.")],
    *,
    type: Annotated[Type, Param("preference, axiom and core always go into who_am_i.")] = Type.FACT,
    scope: Annotated[ScopeName, Param("repository, or user for all repositories.")] = "repository",
    pin: Annotated[str | None, Param("A path or path::symbol; who edits there is told.")] = None,
    concepts: Annotated[tuple[str, ...], Param("Topics to file it under.", "--concept", rare=True)] = (),
    supersedes: Annotated[str | None, Param("The id of a memory that this replaces.")] = None,
    allow_conflict: Annotated[bool, Param("Store it though it contradicts another.")] = False,
    confidence: Annotated[float, Param("0 to 1. Less ranks lower.", rare=True)] = 1.0,
    context_ref: Annotated[
        str | None, Param("Where it comes from: a file, commit or URL.", rare=True)
    ] = None,
    source_agent: Annotated[str | None, Param("Who found it out, if not you.", rare=True)] = None,
    source_harness: Annotated[str | None, Param("The program that the agent runs in.", rare=True)] = None,
    agent_id: AgentId = None,
) -> Learned:
    """Store a memory for every agent.

    Secrets are masked first. Learning the same again stores nothing new, and clears the doubt on a pinned
    memory whose code has changed. A statement that only negates a stored one is refused.
    """
    agent, chosen_scope = caller(plane, agent_id), storage.scope_named(scope)
    type = load(type, Type, source="type")  # a Python caller may pass any string, which must not be stored
    require_range(confidence, "confidence", 0, 1)
    if pin and chosen_scope is Scope.USER:
        raise InvalidInput(
            "a pinned memory belongs to one repository", hint="Leave out the scope or the pin."
        )
    typed = clean_text(content, "a memory", MAX_CONTENT)
    content, resolved_pin = mask(typed), pins.resolve(plane, pin) if pin else None
    memory = Memory(
        id=storage.memory_id_of(content, type, chosen_scope, resolved_pin),
        content=content,
        type=type,
        scope=chosen_scope,
        confidence=float(confidence),
        pin=resolved_pin,
        links=_links(plane, content, resolved_pin, concepts),
        author=agent,
        harness=_masked_name(source_harness, "source_harness")
        or (plane.client.name if plane.client else None),
        commit=plane.repository.resolve("HEAD") if plane.repository else None,
        context_ref=_masked_name(context_ref, "context_ref"),
        source_agent=_masked_name(source_agent, "source_agent"),
    )
    with storage.store_of(plane, chosen_scope).transaction() as tx:
        outcome = _store(tx, memory, supersedes, allow_conflict)
        if chosen_scope is Scope.REPOSITORY:
            mark_seen(tx, plane, agent)
    if isinstance(outcome, list):
        message = "Not stored: it contradicts a memory. Supersede that one by its id, or allow the conflict."
        return Learned(memory.id, "conflict", message, tuple(recalled(plane, outcome)))
    head = "Learned" if outcome else "Already known"
    head += ", with secrets masked" if content != typed else ""
    return Learned(memory.id, "learned" if outcome else "known", f"{head}. ID: {memory.id}")


@attrs.frozen
class Forgotten:
    id: str
    scope: Scope
    forgotten: bool = True


@operation(
    section="Memory",
    for_agents=True,
    text=True,
    view=lambda done: f"Archived {done.id[:SHORT_ID]}. `interlock memories --archived` still shows it.",
)
def forget(
    plane: Plane,
    memory_id: Annotated[str, Param("Its id, or the first 8 digits.")],
    *,
    agent_id: AgentId = None,
) -> Forgotten:
    """Archive a memory that is wrong or out of date.

    Nothing is erased, and learning it again brings it back. Only a person may forget an axiom or core memory.
    """
    agent = caller(plane, agent_id)
    for scope, store in storage.stores(plane).items():
        with store.transaction() as tx:
            if memory := storage.find(tx, memory_id):
                if not memory.archived_at:
                    _require_may_archive(memory, agent)
                    storage.archive(tx, memory, agent)
                return Forgotten(memory.id, scope)
    raise NotFound(f"there is no memory {memory_id}", hint=_ID_HINT)
