"""Serves routine tool calls straight from the wire, as the SDK's dispatch costs more than most tools do.

The SDK serves the first call, and so vets the connection. It also gets any call that is malformed, that
belongs to a revision with no handshake, or that comes while another request is under way.
"""

import threading
from typing import Any

import mcp_types as types

from interlock_mcp.calls import Call, Calls
from interlock_mcp.relay import Job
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
        self.serving = threading.Lock()
        self._latest: tuple[str, Call] | None = None

    def job_for(self, message: dict[str, Any]) -> Job | None:
        """What answers the message, unless it is for the SDK."""
        client = self.calls.greeted
        if self.serving.locked() and self._latest and self._latest[0] == cancelled_id(message):
            self._latest[1].cancelled = True
        if client is None or self.outgoing.owed or not _is_routine(message):
            return None
        if not self.serving.acquire(blocking=False):
            return None
        number, params = message["id"], message["params"]

        def report(step: int, text: str) -> None:
            if (token := params.get("_meta", {}).get("progressToken")) is not None:
                told = {"progressToken": token, "progress": step, "message": text}
                self.outgoing.write(method="notifications/progress", params=told)

        call = Call(params["name"], params.get("arguments", {}), client, report)
        run, self._latest = self.calls.enqueue(call), (str(number), call)

        def answer() -> None:
            try:
                result = run()
                if not call.cancelled:
                    self.outgoing.write(id=number, result=result)
            except BaseException as error:  # such as a plugin's SystemExit, which must not end the reading
                self.outgoing.refuse(number, types.INTERNAL_ERROR, repr(error))
            finally:
                self.serving.release()

        return answer
