"""Serves one client: tool calls go to `Calls`, and all else to the SDK."""

import asyncio
import threading
from functools import partial

import mcp_types as types

from interlock_mcp.bridge import Bridge
from interlock_mcp.calls import Calls
from interlock_mcp.server import Handlers
from interlock_mcp.service import Service
from interlock_mcp.wire import Wire


def _route(calls: Calls, sdk: Bridge, message: types.JSONRPCMessage, size: int) -> None:
    match message:
        case types.JSONRPCRequest(method="tools/call"):
            calls.take(message, size)
        case types.JSONRPCRequest():
            if message.method == "initialize":
                calls.greet(message.params or {})
            sdk.ask(message)
        case types.JSONRPCNotification(method="notifications/cancelled", params={"requestId": request_id}):
            # Clients differ on whether a number is sent back as text.
            calls.cancel(str(request_id))
            sdk.cancel(str(request_id))
            sdk.tell(message)
        case _:
            sdk.tell(message)


def _read(wire: Wire, calls: Calls, sdk: Bridge) -> None:
    try:
        wire.listen(partial(_route, calls, sdk))
    finally:
        calls.finish()
        sdk.tell(None)


async def serve(service: Service, wire: Wire) -> None:
    """Returns once input has ended and every request has its answer."""
    handlers = Handlers(service)
    server = handlers.server()
    calls, sdk = Calls(service, wire, server.server_info_stamp), Bridge(wire, handlers.listener.close)
    threading.Thread(target=_read, args=(wire, calls, sdk), daemon=True).start()
    try:
        await server.run(sdk, sdk, server.create_initialization_options())
    finally:
        await asyncio.to_thread(calls.finish)
