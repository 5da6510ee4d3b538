"""The operations by which a monitor reports what a worker does."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import attrs

from interlock.admission.canonical import MAX_IDENTIFIER_BYTES, clean_name
from interlock.errors import InvalidInput, WrongState
from interlock.model.intent import Access, Kind, Resource
from interlock.operations import Param, operation
from interlock.paths import normalize_path
from interlock.plane import Plane
from interlock_observe import sessions
from interlock_observe.access import Observed
from interlock_observe.keys import Key
from interlock_observe.sessions import Coverage, Session, Verified
from interlock_observe.traces import append_trace

_TRACE_SUFFIXES = (".jsonl", ".ndjson", ".json", ".log", ".trace")

SessionId = Annotated[str, Param("The observation session.")]
KeyEnv = Annotated[str, Param("The variable that holds the session's key.", trust="env")]
Mode = Annotated[Access, Param("The kind of access, such as read or write.")]
ResourceKind = Annotated[Kind, Param("The kind of resource, such as file or symbol.")]
Identifier = Annotated[str, Param("The path or name.")]
Tool = Annotated[str | None, Param("The tool that made the access.")]
RequiredTools = Annotated[
    Sequence[str], Param("A tool that must appear for the session to be valid.", "--required-tool")
]
KeyId = Annotated[str, Param("A label for the key.")]


def _observed(plane: Plane, mode: Access, kind: Kind, identifier: str, tool: str | None) -> Observed:
    """An access as a monitor reports it. A path in the repository is normalised as in a claim."""
    resource = Resource(kind, clean_name(identifier, "the identifier", MAX_IDENTIFIER_BYTES))
    if resource.is_path:
        try:
            resource = Resource(kind, normalize_path(plane, resource.identifier).removesuffix("/**"))
        except InvalidInput:
            resource = Resource(kind, resource.identifier)  # an access outside is worth recording too
    return Observed(mode, resource, clean_name(tool, "the tool") if tool else None)


@operation(section="Observing", tool="record_observed_access")
def record_access(
    plane: Plane,
    trace_path: Annotated[Path, Param("The trace file, in JSON Lines.")],
    *,
    mode: Mode,
    kind: ResourceKind,
    identifier: Identifier,
    tool: Tool = None,
) -> Observed:
    """Add an access to a trace file. Anyone can edit such a file; a session is the trusted form."""
    path = (plane.cwd / trace_path).resolve()
    # Otherwise a server's client could create any file with its own text in it, such as a shell profile.
    if plane.client and path.suffix.lower() not in _TRACE_SUFFIXES:
        hint = f"Give a name that ends in one of {', '.join(_TRACE_SUFFIXES)}."
        raise InvalidInput(f"{path} is not named as a trace is", hint=hint)
    return append_trace(path, _observed(plane, mode, kind, identifier, tool))


@operation(section="Observing", tool="start_observation_session")
def observe_start(
    plane: Plane,
    session_id: Annotated[str, Param("A new id for the session.")],
    intent_id: Annotated[str, Param("The intent whose worker is observed.")],
    *,
    monitor_id: Annotated[str, Param("Who observes.")],
    key_id: KeyId = "default",
    coverage: Annotated[Coverage, Param("tool_proxy, os_monitor or declared.")] = Coverage.TOOL_PROXY,
    required_tools: RequiredTools = (),
) -> Session:
    """Start a session in which a monitor records a worker's accesses."""
    with plane.write() as tx:
        return sessions.begin(
            tx,
            session_id,
            intent_id,
            monitor_id=monitor_id,
            key_id=key_id,
            coverage=coverage,
            required_tools=required_tools,
        )


@attrs.frozen
class Recorded:
    session_id: str
    seq: int
    event_hash: str
    event_hmac: str
    access: Observed


@operation(section="Observing", tool="record_trusted_observed_access")
def observe_record(
    plane: Plane,
    session_id: SessionId,
    *,
    key_env: KeyEnv,
    mode: Mode,
    kind: ResourceKind,
    identifier: Identifier,
    tool: Tool = None,
) -> Recorded:
    """Add an access to an open session's hash chain."""
    key, access = Key.from_env(key_env), _observed(plane, mode, kind, identifier, tool)
    with plane.write() as tx:
        session = sessions.require_open(tx, session_id, key)
        if session.coverage is Coverage.BROKERED_PROXY:
            hint = "Use `interlock broker-call`, or start a session with another coverage."
            raise WrongState(f"only a broker records into the session {session_id!r}", hint=hint)
        [event] = sessions.append(tx, session, key, [access])
    return Recorded(event.session_id, event.seq, event.event_hash, event.event_hmac, access)


@operation(section="Observing", tool="seal_observation_session")
def observe_seal(
    plane: Plane,
    session_id: SessionId,
    *,
    key_env: KeyEnv,
    complete: Annotated[bool, Param("Whether the monitor saw the whole run.", "--incomplete")] = True,
) -> Session:
    """Close a session and sign its summary. Sealing it again the same way changes nothing."""
    key = Key.from_env(key_env)
    with plane.write() as tx:
        session = sessions.fetch_session(tx, session_id)
        if (session.state, session.complete) == ("sealed", complete) and sessions.authentic(session, key):
            return session
        return sessions.seal(tx, sessions.require_open(tx, session_id, key), key, complete=complete)


@operation(
    section="Observing",
    tool="verify_observation_session",
    read_only=True,
    refused=lambda result: isinstance(result, Verified) and not result.valid,
)
def observe_status(
    plane: Plane,
    session_id: SessionId,
    *,
    key_env: Annotated[str | None, Param("The variable that holds the session's key.", trust="env")] = None,
) -> Session | Verified:
    """Show a session or, given its key, check every record in it."""
    key = None if key_env is None else Key.from_env(key_env)
    with plane.read() as tx:
        session = sessions.fetch_session(tx, session_id)
        return sessions.verify(session, sessions.read_chain(tx, session, key)) if key else session
