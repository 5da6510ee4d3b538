"""Works out a file as a host's tool would leave it. Where that is unclear, it is judged afterwards."""

import os
from collections.abc import Callable
from typing import Any

from interlock.errors import InvalidInput
from interlock_agents.events import Touch
from interlock_agents.hosts.adapter import Json

MAX_FILE_BYTES = 16 << 20


def text_in(data: Any, key: str) -> str | None:
    found = data.get(key) if isinstance(data, dict) else None
    return found if isinstance(found, str) else None


def locate(cwd: str, path: str | None) -> str:
    if not path or "\0" in path:
        raise InvalidInput("the tool call names no file", hint="If the host has changed, upgrade Interlock.")
    return os.path.join(cwd, os.path.expanduser(path) if path.startswith("~/") else path)


def named_file(tool_input: Json, cwd: str) -> str:
    return locate(cwd, text_in(tool_input, "file_path") or text_in(tool_input, "notebook_path"))


def read_text(path: str) -> str | None:
    """Empty if there is no such file yet; None if it is too large, or no ordinary file."""
    if not os.path.lexists(path):
        return ""
    if not os.path.isfile(path) or os.path.getsize(path) > MAX_FILE_BYTES or not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        return file.read().decode(errors="surrogateescape")


def touch(path: str, text: str | None) -> Touch:
    try:
        return Touch(path, None if text is None else text.encode(errors="surrogateescape"))
    except UnicodeEncodeError:  # half a surrogate pair, which each host writes in its own way
        return Touch(path)


def unix(text: str) -> str:
    return text.replace("\r\n", "\n")


def edited(path: str, change: Callable[[str], str | None]) -> Touch:
    """Hosts match text with LF line ends, and give a CRLF file its own back."""
    before = read_text(path)
    after = None if before is None else change(unix(before))
    return touch(path, after and (unix(after).replace("\n", "\r\n") if "\r\n" in str(before) else after))


def replaced(text: str, old: str, new: str, *, every: bool) -> str | None:
    if not old:
        return None if text.strip() else new
    count = text.count(old)
    return text.replace(old, new) if count == 1 or (count and every) else None


def write(tool_input: Json, cwd: str) -> list[Touch]:
    return [touch(named_file(tool_input, cwd), text_in(tool_input, "content"))]


def opaque(tool_input: Json, cwd: str) -> list[Touch]:
    return [Touch(named_file(tool_input, cwd))]
