"""JSON-RPC messages, one on each line.

The SDK's own stdio has no limit on a line, drops the requests that are under way when input ends, and
changes threads three times for each message.
"""

import json
import logging
import math
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

import mcp_types as types

from interlock.codec import MAX_BYTES
from interlock.tables import compact

Receiver = Callable[[types.JSONRPCMessage, int], None]

log = logging.getLogger(__name__)


class Wire:
    """One thread reads, and any may write."""

    def __init__(self, reading: BinaryIO, writing: BinaryIO) -> None:
        self._reading, self._writing = reading, writing
        self._turn = threading.Lock()

    def write(self, **message: Any) -> None:
        # Not pydantic's writer, which fails on half a surrogate pair that is echoed from a request.
        line = compact({"jsonrpc": "2.0"} | message)
        with self._turn, suppress(OSError):  # the client is gone, and its input ends next
            self._writing.writelines((line, b"\n"))
            self._writing.flush()

    def refuse(self, request_id: object, code: int, why: str, **more: Any) -> None:
        known = request_id if type(request_id) in (int, str) else None
        self.write(id=known, error={"code": code, "message": why, **more})

    def listen(self, receive: Receiver) -> None:
        """Pass on each well-formed message with its size, until input ends."""
        with suppress(ConnectionError):
            while self._read_one(receive):
                pass

    def _read_one(self, receive: Receiver) -> bool:
        line = self._reading.readline(MAX_BYTES + 1)
        if len(line) > MAX_BYTES and not line.endswith(b"\n"):
            while line and not line.endswith(b"\n"):
                line = self._reading.readline(2**16)
            self.refuse(None, types.INVALID_REQUEST, f"a message is over {MAX_BYTES >> 20} MiB")
        elif (
            line and not line.isspace() and (data := self._decode(line)) and (message := self._validate(data))
        ):
            receive(message, len(line))
        return bool(line)

    def _decode(self, line: bytes) -> dict[str, Any] | None:
        endless = []  # once stored, these would make other clients' results invalid JSON

        def number(word: str) -> float:
            if not math.isfinite(value := float(word)):
                endless.append(word)
            return value

        try:
            data = json.loads(line, parse_constant=number, parse_float=number)
        except (RecursionError, MemoryError):
            self.refuse(None, types.PARSE_ERROR, "a message nests too deeply or holds too much")
        except ValueError as error:
            log.warning("ignored a line that is not JSON: %s", error)
        else:
            if isinstance(data, list) and data:
                self.refuse(None, types.INVALID_REQUEST, "send each message of a batch on its own line")
            elif not isinstance(data, dict):
                log.warning("ignored a line that is not a JSON object")
            elif endless:
                self._reject(data, f"{endless[0][:30]} is not a finite number")
            else:
                return data
        return None

    def _validate(self, data: dict[str, Any]) -> types.JSONRPCMessage | None:
        try:
            if _is_request(data):
                return types.JSONRPCRequest.model_validate({"jsonrpc": "2.0"} | data)
            return types.jsonrpc_message_adapter.validate_python(data)
        except ValueError:
            self._reject(data, "this is not a JSON-RPC request")
            return None

    def _reject(self, data: dict[str, Any], why: str) -> None:
        if _is_request(data):
            self.refuse(data["id"], types.INVALID_REQUEST, why)


def _is_request(data: dict[str, Any]) -> bool:
    return "method" in data and data.get("id") is not None


def claim_stdio() -> Wire:
    """Private copies of stdin and stdout, so that no child or stray print reads or writes the protocol."""
    reading, writing = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    for descriptor in (reading, writing):
        os.set_blocking(descriptor, True)  # a host may hand over a socket that does not block
    return Wire(os.fdopen(reading, "rb"), os.fdopen(writing, "wb", buffering=2**16))
