"""Predicts a file as a host's tool would leave it. If that fails, the file is checked after the edit."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeGuard

from interlock.errors import InvalidInput
from interlock_hosts.moments import Touch

Json = dict[str, Any]

MAX_FILE_BYTES = 16 << 20
MAX_SEARCHED = 1 << 30  # a limit on a file's size times the number of its edits or hunks


def string_at(data: Any, key: str) -> str | None:
    found = data.get(key) if isinstance(data, dict) else None
    return found if isinstance(found, str) else None


def is_path(text: object) -> TypeGuard[str]:
    """Whether the operating system would accept it as a path."""
    with suppress(UnicodeEncodeError):
        return isinstance(text, str) and b"\0" not in (raw := os.fsencode(text)) and 0 < len(raw) < 4096
    return False


def join_path(cwd: str, path: str | None) -> str:
    if not is_path(path):
        raise InvalidInput("the tool call names no file", hint="If the host has changed, upgrade Interlock.")
    return os.path.join(cwd, os.path.expanduser(path) if path.startswith("~/") else path)


def named_file(tool_input: Json, cwd: str) -> str:
    return join_path(cwd, string_at(tool_input, "file_path") or string_at(tool_input, "notebook_path"))


class FileReader:
    """Reads the files of one tool call, until it has read `budget` bytes."""

    def __init__(self, budget: int = 2 * MAX_FILE_BYTES) -> None:
        self._budget = budget
        self.written: dict[str, str | None] = {}  # a later step of the call sees what an earlier one left

    def read(self, path: str) -> str | None:
        """Empty if there is no such file yet; None if it is too large, or no ordinary file."""
        if self._budget <= 0:
            return None
        text = self.written[path] if path in self.written else _read_text(path)
        self._budget -= len(text or "")
        return text


def _read_text(path: str) -> str | None:
    if not os.path.lexists(path):
        return ""
    if not os.path.isfile(path) or os.path.getsize(path) > MAX_FILE_BYTES or not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        return file.read().decode(errors="surrogateescape")


def touch(path: str, text: str | None) -> Touch:
    with suppress(UnicodeEncodeError):  # half a surrogate pair, which each host writes in its own way
        if text is not None and len(content := text.encode(errors="surrogateescape")) <= MAX_FILE_BYTES:
            return Touch(path, content)
    return Touch(path)


def to_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def edited(reader: FileReader, path: str, change: Callable[[str], str | None]) -> Touch:
    """Hosts match text with LF line ends, and write a CRLF file back with CRLF."""
    before = reader.read(path)
    after = None if before is None else change(to_lf(before))
    return touch(path, after and (to_lf(after).replace("\n", "\r\n") if "\r\n" in str(before) else after))


def replaced(text: str, old: str, new: str, *, every: bool) -> str | None:
    if not old:
        return None if text.strip() else new
    count = text.count(old)
    fits = len(text) + count * (len(new) - len(old)) <= MAX_FILE_BYTES
    return text.replace(old, new) if fits and (count == 1 or (count and every)) else None


def write(tool_input: Json, cwd: str, reader: FileReader) -> list[Touch]:
    return [touch(named_file(tool_input, cwd), string_at(tool_input, "content"))]


def unknown_edit(tool_input: Json, cwd: str, reader: FileReader) -> list[Touch]:
    return [Touch(named_file(tool_input, cwd))]
