"""Predicts a file as a host's tool would leave it. If that fails, the file is checked after the edit."""

import os
from collections.abc import Callable, Mapping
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


def keep_line_ends(before: str, after: str) -> str:
    """Each line ends as it did, and a new one as most do. `after` has LF alone."""
    crlf = before.count("\r\n")
    if crlf in (0, before.count("\n")):
        return all_crlf_if_any(before, after)
    from interlock_git.text import line_changes

    old, new = before.split("\n"), after.split("\n")
    had = ["\r" * line.endswith("\r") for line in old]
    usual, copied = "\r" * (2 * crlf >= len(old)), 0
    ends: list[str] = []
    texts = (text.encode(errors="replace") for text in (to_lf(before), after))
    for start, removed, _, added in line_changes(*texts):
        ends += had[copied : start - 1]
        copied = start - 1 + removed
        ends += [usual] * (added - 1) + [had[copied - 1] if removed else usual] * bool(added)
    ends += had[copied:]
    return "".join(f"{line}{end}\n" for line, end in zip(new[:-1], ends, strict=False)) + new[-1]


def all_crlf_if_any(before: str, after: str) -> str:
    return after.replace("\n", "\r\n") if "\r\n" in before else after


def edited(
    reader: FileReader,
    path: str,
    change: Callable[[str], str | None],
    line_ends: Callable[[str, str], str] = keep_line_ends,
) -> Touch:
    """Hosts match text with LF line ends, and then put the file's own back."""
    before = reader.read(path)
    after = None if before is None else change(to_lf(before))
    return touch(path, after and line_ends(before or "", to_lf(after)))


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


def replace(tool_input: Json, cwd: str, reader: FileReader) -> list[Touch]:
    """For a tool that puts `new_string` in the one place of `old_string`, or in each with `replace_all`."""
    old, new = string_at(tool_input, "old_string"), string_at(tool_input, "new_string")

    def change(text: str) -> str | None:
        if old is None or new is None:
            return None
        return replaced(text, to_lf(old), to_lf(new), every=tool_input.get("replace_all") is True)

    return [edited(reader, named_file(tool_input, cwd), change)]


def renamed(payload: Json, names: Mapping[str, str]) -> Json:
    """A payload with other names for the keys of its tool's input."""
    if not isinstance(given := payload.get("tool_input"), dict):
        return payload
    return payload | {"tool_input": {names.get(key, key): value for key, value in given.items()}}


def sample_write(tool: str, path_key: str, text_key: str) -> Callable[[str, str], Json]:
    return lambda path, text: {"tool_name": tool, "tool_input": {path_key: path, text_key: text}}
