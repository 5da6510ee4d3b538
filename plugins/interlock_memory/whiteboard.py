"""Shared notes by key, which a writer can replace only if it has read the current version."""

import weakref
from typing import Annotated

import attrs

from interlock.admission.canonical import clean_name
from interlock.codec import stamp
from interlock.errors import InvalidInput, VersionMismatch
from interlock.host import Host
from interlock.operations import Param, operation
from interlock.plane import Plane
from interlock.tables import Range, Table, starting
from interlock_memory.agents import AgentId, caller, mark_seen
from interlock_memory.text import USER, origin, quoted, quoted_name, require_length
from interlock_secrets.masking import mask

MAX_VALUE = 64_000
MAX_SERVED_CHARACTERS = 4_000_000
PAGE = 50

NoteKey = Annotated[str, Param("The note's name.")]


@attrs.frozen
class StoredNote:
    key: str
    value: str
    version: int
    writer: str
    written_at: str


@attrs.frozen
class Note(StoredNote):
    origin: str


NOTES = Table("memory.whiteboard", StoredNote, key=lambda note: (note.key,))

# The version that each (agent, key) last saw through a plane. It is not stored, because two processes that
# go by one name have not seen what the other read.
_seen: weakref.WeakKeyDictionary[Host, dict[tuple[str, str], int]] = weakref.WeakKeyDictionary()


def _with_origin(note: StoredNote) -> Note:
    return Note(**attrs.asdict(note), origin=origin(note.writer))


def _show(note: Note) -> str:
    key, writer = quoted_name(note.key), quoted_name(note.writer)
    return f"{key} (version {note.version}, by {writer}): {quoted(note.value)}"


def _version_mismatch(key: str, note: StoredNote | None) -> VersionMismatch:
    if note is None:
        return VersionMismatch(f"there is no note {key!r}", hint="Leave out the version to create it.")
    message = f"note {key!r} is at version {note.version}, by {note.writer!r}, which you have not seen"
    hint = f"Read it, work your change into it, and write that with the expected version {note.version}."
    return VersionMismatch(message, hint=hint)


@attrs.frozen
class Written:
    key: str
    version: int
    secrets_masked: bool


@operation(
    section="Memory",
    for_agents=True,
    text=True,
    view=lambda done: (
        f"Wrote version {done.version} of {done.key}{', with secrets masked' if done.secrets_masked else ''}."
    ),
)
def write_whiteboard(
    plane: Plane,
    key: NoteKey,
    value: Annotated[str, Param("Its whole new text.")],
    *,
    expected_version: Annotated[
        int | None, Param("The version replaced; by default, the last you read.")
    ] = None,
    agent_id: AgentId = None,
) -> Written:
    """Write a shared note. Refused if it changed since you read it.

    One command does not know what another read, so at a shell give the version, unless the note is new or the
    same agent wrote it last. Secrets are masked.
    """
    writer, key = caller(plane, agent_id), clean_name(key, "a note's key")
    value = require_length(value, "a note", MAX_VALUE)
    masked = mask(value)
    seen = _seen.setdefault(plane.host, {})
    expected = seen.get((writer, key)) if expected_version is None else expected_version
    with plane.write() as tx:
        note = NOTES.get(tx, key)
        version = note.version if note else 0
        own = note and note.writer == writer and writer != USER and plane.client is None
        if version != (expected or 0) and not (own and expected is None):
            raise _version_mismatch(key, note)
        NOTES.put(tx, StoredNote(key, masked, version + 1, writer, stamp(tx.now())))
        mark_seen(tx, plane, writer)
    seen[writer, key] = version + 1
    return Written(key, version + 1, masked != value)


@operation(
    section="Memory",
    read_only=True,
    for_agents=True,
    text=True,
    view=lambda note: _show(note) if note else "There is no such note.",
)
def read_whiteboard(plane: Plane, key: NoteKey, *, agent_id: AgentId = None) -> Note | None:
    """Read a shared note and its version; null if there is none."""
    reader, key = caller(plane, agent_id), clean_name(key, "a note's key")
    with plane.read() as tx:
        note = NOTES.get(tx, key)
    if note is None:
        return None
    _seen.setdefault(plane.host, {})[reader, key] = note.version
    return _with_origin(note)


@operation(
    section="Memory",
    read_only=True,
    tool="list_whiteboard",
    uri="interlock://whiteboard",
    text=True,
    view=lambda notes: "\n".join(map(_show, notes)) or "The whiteboard is empty.",
)
def whiteboard(
    plane: Plane, *, prefix: Annotated[str, Param("Only the notes whose names start so.")] = ""
) -> list[Note]:
    """Show every note on the whiteboard."""
    notes: list[Note] = []
    keys, size = starting(prefix), 0
    with plane.read() as tx:
        while page := NOTES.scan(tx, keys, limit=PAGE):
            notes += map(_with_origin, page)
            size += sum(len(note.key) + len(note.value) + 200 for note in page)  # 200 for its other fields
            if plane.client and size > MAX_SERVED_CHARACTERS:
                message = f"the notes hold over {MAX_SERVED_CHARACTERS:,} characters, too many for one reply"
                raise InvalidInput(message, hint="Give a prefix, or read them by key.")
            keys = Range(page[-1].key + "\1", keys.stop)
    return notes
