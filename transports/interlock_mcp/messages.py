"""Reads the JSON-RPC messages on one line of input."""

import codecs
import json
import logging
import math
from contextlib import suppress
from typing import Any

import mcp_types as types

from interlock.codec import MAX_BYTES

MAX_BATCH = 100  # messages; their replies are held until the last is there

Reply = dict[str, Any]

log = logging.getLogger(__name__)


class _NotFinite(Exception):
    """Once stored, such a number would make other clients' results invalid JSON."""


def _number(word: str) -> float:
    if not math.isfinite(value := float(word)):
        raise _NotFinite(f"{word[:30]} is not a finite number")
    return value


_decode = json.JSONDecoder(parse_constant=_number, parse_float=_number).decode


def _refusal(why: str, request_id: object = None, code: int = types.INVALID_REQUEST) -> Reply:
    request_id = request_id if type(request_id) in (int, str) else None
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": why}}


def _message(data: Any, fault: str | None) -> types.JSONRPCMessage | Reply | None:
    if not isinstance(data, dict):
        return _refusal("this is not a JSON-RPC request")
    if "method" not in data or data.get("id") is None:
        with suppress(ValueError):
            return None if fault else types.jsonrpc_message_adapter.validate_python(data)
        return None
    if fault:
        return _refusal(fault, data["id"])
    try:
        return types.JSONRPCRequest.model_validate({"jsonrpc": "2.0"} | data)
    except ValueError:
        return _refusal("this is not a JSON-RPC request", data["id"])


def _load(line: bytes) -> tuple[Any, str | None]:
    """A line's data, and why it must be refused."""
    text = line.removeprefix(codecs.BOM_UTF8).decode(errors="surrogatepass")
    try:
        return _decode(text), None
    except _NotFinite as error:
        return json.loads(text), str(error)  # the refusal needs the request's id


def parse(line: bytes, *, batches: bool) -> tuple[list[types.JSONRPCMessage | Reply | None], bool]:
    """What a line holds, and whether that is a batch.

    A refused message is given as its reply, and one that nobody can be waiting for an answer to as None.
    """
    if len(line) > MAX_BYTES and not line.endswith(b"\n"):
        return [_refusal(f"a message is over {MAX_BYTES >> 20} MiB")], False
    try:
        data, fault = _load(line)
    except (RecursionError, MemoryError):
        return [_refusal("a message nests too deeply or holds too much", code=types.PARSE_ERROR)], False
    except ValueError as error:
        if line.strip():
            log.warning("ignored a line that is not JSON: %s", error)
        return [], False
    if isinstance(data, dict):
        return [_message(data, fault)], False
    if not (isinstance(data, list) and data):
        log.warning("ignored a line that is not a JSON object")
        return [], False
    if not batches:
        return [_refusal("send each message of a batch on its own line")], False
    if len(data) > MAX_BATCH:
        return [_refusal(f"a batch holds at most {MAX_BATCH} messages")], False
    return [_message(each, fault) for each in data], True
