"""Trace files: lists of accesses that anybody can write."""

import errno
import json
import os
import time
from hashlib import sha256
from pathlib import Path
from typing import Any

import attrs

from interlock.codec import canonical, load, parse_json, stamp
from interlock.errors import InvalidInput
from interlock_git.locks import file_lock
from interlock_observe.access import Observed

MAX_TRACE_BYTES = 64 * 2**20


def _entries(raw: bytes, source: str) -> list[Any]:
    """The entries of a trace in JSON Lines, a JSON list, or an object with `accesses` or `events`."""
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeError:
        raise InvalidInput(f"{source} is not text", hint="Give a JSON or JSON Lines file.") from None
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if len(lines) != 1 and all(line.strip()[0] + line.strip()[-1] == "{}" for _, line in lines[:1]):
        return [parse_json(line, f"{source}, line {number},") for number, line in lines]
    whole = parse_json(text, source)
    if isinstance(whole, dict):
        whole = whole.get("accesses", whole.get("events", whole))
    return whole if isinstance(whole, list) else [whole]


def _too_large(path: Path) -> InvalidInput:
    hint = "Record long runs in an observation session."
    return InvalidInput(f"a trace holds at most {MAX_TRACE_BYTES >> 20} MiB: {path} is too large", hint=hint)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_TRACE_BYTES + 1)
    except OSError as error:
        message = f"cannot read the trace {path}: {error.strerror}"
        raise InvalidInput(message, hint="Check the path.") from None
    if len(raw) > MAX_TRACE_BYTES:
        raise _too_large(path)
    return raw


def read_trace(path: Path) -> tuple[list[Observed], str]:
    """The accesses of a trace file, and the SHA-256 of its bytes."""
    raw = _read(path)
    return load(_entries(raw, str(path)), list[Observed], source=str(path)), sha256(raw).hexdigest()


def _separator(path: Path) -> bytes | None:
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
        if (separator := _separator(path)) is None:
            hint = "Name a new file, or one that holds one access on each line."
            raise InvalidInput(f"{path} is not a JSON Lines trace, so it was left as it is", hint=hint)
        line, size = separator + canonical(access) + b"\n", os.fstat(descriptor).st_size
        if size + len(line) > MAX_TRACE_BYTES:
            raise _too_large(path)
        if os.write(descriptor, line) < len(line):  # half a line would make the whole trace unreadable
            os.ftruncate(descriptor, size)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
    return access
