"""`tools/call`. The SDK checks each request, but does not dispatch it, as that costs more than most tools."""

import itertools
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import attrs
import mcp_types as types
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request
from mcp_types.methods import validate_client_request
from mcp_types.version import LATEST_HANDSHAKE_VERSION

from interlock.plane import Client
from interlock_mcp.bridge import has_envelope
from interlock_mcp.service import Service, sendable
from interlock_mcp.turns import Turns
from interlock_mcp.wire import Wire


@attrs.define(eq=False)
class _Call:
    id: types.RequestId
    params: Mapping[str, Any]
    client: str
    envelope: Mapping[str, Any]  # what its revision adds to a result
    cancelled: bool = False


def _name(client_info: Any) -> str:
    name = client_info.get("name") if isinstance(client_info, dict) else None
    return name[:100] if isinstance(name, str) else "mcp"


class Calls:
    def __init__(self, service: Service, wire: Wire, server_info: Mapping[str, Any]) -> None:
        self._service, self._wire = service, wire
        self._envelope = {"resultType": "complete", "_meta": {types.SERVER_INFO_META_KEY: server_info}}
        self._turns = Turns()
        self._open: set[_Call] = set()
        self._client = _name(None)
        self._ended = False

    def greet(self, hello: Mapping[str, Any]) -> None:
        self._client = _name(hello.get("clientInfo"))

    def take(self, request: types.JSONRPCRequest, size: int) -> None:
        params = request.params or {}
        call, revision = _Call(request.id, params, self._client, {}), str(LATEST_HANDSHAKE_VERSION)
        if has_envelope(request):
            route = classify_inbound_request({"method": request.method, "params": params})
            if isinstance(route, InboundLadderRejection):
                return self._wire.refuse(request.id, route.code, route.message, data=route.data)
            call.client, call.envelope = _name(route.client_info), self._envelope
            revision = route.protocol_version
        try:
            validate_client_request(request.method, revision, params)
        except ValueError:
            why = "a call takes a tool's `name`, and its `arguments` as an object"
            return self._wire.refuse(request.id, types.INVALID_PARAMS, why)
        self._open.add(call)
        return self._turns.add(partial(self._answer, call), size)

    def cancel(self, request_id: str) -> None:
        for call in self._open.copy():
            call.cancelled |= str(call.id) == request_id

    def finish(self) -> None:
        """The client will send no more. What only waits is stopped, and a landing runs to its end."""
        self._ended = True
        self._turns.finish()

    def _answer(self, call: _Call, end_turn: Callable[[], None]) -> None:
        try:
            result = None if call.cancelled else self._run(call, end_turn)
            if not call.cancelled:
                self._wire.write(id=call.id, result=result)
        except BaseException as error:  # such as a plugin's SystemExit, which the client must not wait out
            self._wire.refuse(call.id, types.INTERNAL_ERROR, repr(error))
        finally:
            self._open.discard(call)

    def _run(self, call: _Call, end_turn: Callable[[], None]) -> dict[str, Any]:
        token, steps = (call.params.get("_meta") or {}).get("progressToken"), itertools.count(1)

        def progress(text: str) -> None:
            end_turn()
            if token is not None and not call.cancelled:
                told = {"progressToken": token, "progress": next(steps), "message": sendable(text)}
                self._wire.write(method="notifications/progress", params=told)

        client = Client(call.client, lambda: self._ended or call.cancelled)
        arguments = call.params.get("arguments") or {}
        texts, failed = self._service.call(call.params["name"], arguments, progress, client)
        content = [{"type": "text", "text": text} for text in texts]
        return {"content": content, "isError": failed, **call.envelope}
