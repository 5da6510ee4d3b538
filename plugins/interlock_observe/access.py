"""One observed access, and the trace files that list them."""

import json
import os
import time
from hashlib import sha256
from pathlib import Path
from typing import Any

import attrs

from interlock.canonical import MAX_IDENTIFIER_BYTES, clean_name
from interlock.codec import canonical, load, parse_json, stamp
from interlock.errors import InvalidInput
from interlock.intent import Access, Kind, Operation, Resource
from interlock.paths import spell
from interlock.plane import Plane
from interlock_git.locks import file_lock

MAX_TRACE_BYTES = 64 * 2**20


@attrs.frozen
class Observed:
    """Something that a worker really read or changed. The resource's fields may stand directly on it."""

    mode: Access = attrs.field(converter=Access)
    resource: Resource
    tool: str | None = None
    timestamp: str | None = None
    metadata: dict[str, Any] = attrs.field(factory=dict)

    reshape = Operation.reshape
    aliases = Operation.aliases

    @classmethod
    def widen(cls, schema: dict[str, Any]) -> dict[str, Any]:
        return Operation.widen(schema) | {"required": ["mode"]}


def observed(plane: Plane, mode: Access, kind: Kind, identifier: str, tool: str | None) -> Observed:
    """An access as a monitor reports it. A path in the repository gets the spelling that claims use."""
    resource = Resource(kind, clean_name(identifier, "the identifier", MAX_IDENTIFIER_BYTES))
    if resource.is_path:
        try:
            resource = Resource(kind, spell(plane, resource.identifier).removesuffix("/**"))
        except InvalidInput:
            resource = Resource(kind, resource.identifier)  # an access outside is worth recording too
    return Observed(mode, resource, clean_name(tool, "the tool") if tool else None)


def _entries(raw: bytes, source: str) -> tuple[list[Any], bool]:
    """The entries of a trace, and whether it is JSON Lines."""
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeError:
        raise InvalidInput(f"{source} is not text", hint="Give a JSON or JSON Lines file.") from None
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if len(lines) != 1 and all(line.strip()[0] + line.strip()[-1] == "{}" for _, line in lines[:1]):
        return [parse_json(line, f"{source}, line {number},") for number, line in lines], True
    whole = parse_json(text, source)
    if isinstance(whole, dict):
        whole = whole.get("accesses", whole.get("events", whole))
    return (whole, False) if isinstance(whole, list) else ([whole], len(lines) == 1)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_TRACE_BYTES + 1)
    except OSError as error:
        raise InvalidInput(
            f"cannot read the trace {path}: {error.strerror}", hint="Check the path."
        ) from None
    if len(raw) > MAX_TRACE_BYTES:
        hint = "Record long runs in an observation session."
        raise InvalidInput(f"the trace {path} is larger than {MAX_TRACE_BYTES >> 20} MiB", hint=hint)
    return raw


def read_trace(path: Path) -> tuple[list[Observed], str]:
    """The accesses of a trace file, and the SHA-256 of its bytes."""
    raw = _read(path)
    return load(_entries(raw, str(path))[0], list[Observed], source=str(path)), sha256(raw).hexdigest()


def _takes_a_line(path: Path) -> bytes | None:
    """What must precede a new line; None unless the file is empty or starts with a line of a trace."""
    with path.open("rb") as file:
        head = file.read(1 << 16).removeprefix(b"\xef\xbb\xbf").strip()
        file.seek(max(0, path.stat().st_size - 1))
        separator = b"" if file.read(1) in (b"", b"\n") else b"\n"
    try:
        if head:
            load(parse_json(head.split(b"\n")[0].decode(), str(path)), Observed)
    except (InvalidInput, UnicodeError):
        return None
    return separator


def append_trace(path: Path, access: Observed) -> Observed:
    access = attrs.evolve(access, timestamp=stamp(time.time()))
    with file_lock(path) as descriptor:
        if (separator := _takes_a_line(path)) is None:
            hint = "Name a new file, or one that holds one access on each line."
            raise InvalidInput(f"{path} is not a JSON Lines trace, so it was left as it is", hint=hint)
        os.write(descriptor, separator + canonical(access) + b"\n")
    return access
