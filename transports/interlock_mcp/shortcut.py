"""Starts routine tool calls straight from the wire, as the SDK's dispatch costs more than most tools do.

The SDK serves the first call, and so vets the connection. It also gets any call that is malformed, that
belongs to a revision with no handshake, or that must keep its place behind a request which the SDK has.
"""

from concurrent.futures import Future
from typing import Any

import mcp_types as types

from interlock_mcp.calls import Call, Calls
from interlock_mcp.wire import Outgoing, cancelled_id


def _is_routine(message: dict[str, Any]) -> bool:
    params = message.get("params")
    return (
        message.get("method") == "tools/call"
        and message.get("jsonrpc") == "2.0"
        and type(message.get("id")) in (int, str)
        and isinstance(params, dict)
        and params.keys() <= {"name", "arguments", "_meta"}
        and isinstance(params.get("name"), str)
        and isinstance(params.get("arguments", {}), dict)
        and isinstance(meta := params.get("_meta", {}), dict)
        and type(meta.get("progressToken", 0)) in (int, str)
        and types.PROTOCOL_VERSION_META_KEY not in meta
    )


class Shortcut:
    def __init__(self, calls: Calls, outgoing: Outgoing) -> None:
        self.calls, self.outgoing = calls, outgoing
        self._running: dict[str | None, Call] = {}

    def take(self, message: dict[str, Any]) -> bool:
        """Whether the message is dealt with."""
        if abandoned := self._running.get(cancelled_id(message)):
            abandoned.cancelled = True
            return True
        client = self.calls.greeted
        if client is None or self.outgoing.owed or not _is_routine(message):
            return False
        number, params = message["id"], message["params"]

        def report(step: int, text: str) -> None:
            if (token := params.get("_meta", {}).get("progressToken")) is not None:
                told = {"progressToken": token, "progress": step, "message": text}
                self.outgoing.write(method="notifications/progress", params=told)

        def answer(done: "Future[dict[str, Any]]") -> None:
            self._running.pop(str(number), None)
            if error := done.exception():
                self.outgoing.refuse(number, types.INTERNAL_ERROR, repr(error))
            elif not call.cancelled:
                self.outgoing.write(id=number, result=done.result())

        self._running[str(number)] = call = Call(params["name"], params.get("arguments", {}), client, report)
        self.calls.start(call).add_done_callback(answer)
        return True
