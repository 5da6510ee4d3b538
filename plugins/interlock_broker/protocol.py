"""The wire protocol: one line of JSON each way."""

import base64
import os
import re
import secrets
from typing import Any, Literal

import attrs

from interlock.codec import encoder, load, parse_json
from interlock.errors import InterlockError, as_interlock_error, nearest
from interlock_observe.keys import same

PROTOCOL = "claim-plane.broker.v2"
MAX_REQUEST_BYTES = 4_000_000
MAX_RESULTS = 500

Reply = dict[str, Any]
READS = ("read_file", "list_dir", "stat")
MUTATIONS = ("write_file", "replace_lines", "append_file", "delete_file", "rename_file")
OPERATIONS = ("health", *READS, "search_text", *MUTATIONS, "sync", "run_command")

_NEEDED = {
    "read_file": ["path"],
    "search_text": ["query"],
    "stat": ["path"],
    "write_file": ["path", "content"],
    "replace_lines": ["path", "start_line", "end_line"],
    "append_file": ["path"],
    "delete_file": ["path"],
    "rename_file": ["path", "target_path"],
    "run_command": ["name"],
}
_REQUEST_ID = re.compile(r"[^\0-\x1f\ud800-\udfff]{1,200}")
_encode = encoder(ensure_ascii=False)


class BrokerError(InterlockError):
    """The broker will not do this."""

    code = "broker-refused"


@attrs.frozen
class Request:
    op: str
    request_id: str
    path: str = "."
    target_path: str = ""
    query: str = ""
    content: str = ""
    encoding: Literal["utf-8", "base64"] = "utf-8"
    name: str = ""
    start_line: int = 1
    end_line: int | None = None
    max_results: int = 100
    with_: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    markers: bool = False

    def content_bytes(self) -> bytes:
        if self.encoding == "utf-8":
            return encode(self.content, "content")
        try:
            return base64.b64decode(self.content, validate=True)
        except ValueError:
            raise BrokerError("content is not base64", hint="Send it padded, on one line.") from None


def encode(text: str, what: str) -> bytes:
    """UTF-8, in which U+DC80 to U+DCFF stand for bytes that are not UTF-8, as they do in `decode`."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeError:
        raise BrokerError(f"{what} holds half of a surrogate pair", hint="Send valid Unicode.") from None


def decode(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def parse(line: bytes, token: bytes) -> Request:
    """A checked request from a client that knows the token. Every failure is an InterlockError."""
    data = parse_json(line, "the request")
    if not isinstance(data, dict):
        raise BrokerError("the request is not a JSON object", hint='Send {"op": ..., "token": ...}.')
    given = data.pop("token", None)
    if not isinstance(given, str) or not same(given, os.fsdecode(token)):
        raise BrokerError("the token is wrong", hint="Send the one that the broker was started with.")
    data = {name: value for name, value in data.items() if value is not None}
    op = data.get("op")
    if op not in OPERATIONS:
        shown = op[:40] if isinstance(op, str) else ""
        raise BrokerError(f"there is no operation {shown!r}", hint=nearest(shown, OPERATIONS))
    for written, name in (("command", "name"), ("with", "with_")):
        if written in data:
            data.setdefault(name, data.pop(written))
    if type(data.setdefault("request_id", secrets.token_hex(8))) is int:
        data["request_id"] = str(data["request_id"])
    known = {name: data[name] for name in attrs.fields_dict(Request) if name in data}
    needed = _NEEDED.get(op, [])
    if op in ("replace_lines", "append_file") and len(known) < len(data):
        needed = [*needed, "content"]  # a misspelt `content` must not delete the lines
    if missing := [name for name in needed if name not in known]:
        raise BrokerError(f"{op} needs {missing[0]!r}", hint="Add it, or check its spelling.")
    if op == "sync" and (unknown := data.keys() - known.keys()):  # it would take in the target instead
        hint = nearest(shown := min(unknown)[:40], ["with", "without", "markers"])
        raise BrokerError(f"sync takes no {shown!r}", hint=hint)
    request = load(known, Request, source="the request")
    if not _REQUEST_ID.fullmatch(request.request_id):
        raise BrokerError("request_id is not valid", hint="Give one line of 1 to 200 characters, or none.")
    return request


def failure(error: Exception) -> Reply:
    known = as_interlock_error(error)
    kind = "BrokerError" if known is error else type(error).__name__
    return {"ok": False, "error_type": kind, "error": known.message, "code": known.code, "hint": known.hint}


def to_line(message: Reply) -> bytes:
    return _encode(message).encode(errors="backslashreplace") + b"\n"
