"""Serves the page on loopback, from a thread of its own."""

import errno
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import uvicorn
from starlette.types import ASGIApp

from interlock.errors import InvalidInput, NotAllowed, NotFound, WrongState
from interlock.plane import Plane
from interlock_web.guards import LOOPBACK, Guards
from interlock_web.live import Live
from interlock_web.routes import Site
from interlock_web.service import Service

STOP_SECONDS = 2


def _require_person(plane: Plane) -> None:
    """The page approves work, so it is refused wherever `approve` is."""
    if plane.ask is None and (agent := plane.host.hook.interlock_current_intent(plane=plane)):
        message = f"the page is for a person, and this is the worktree of {agent} with no terminal"
        raise NotAllowed(message, hint="Ask your user to run `interlock ui`.")


def _listen(port: int) -> socket.socket:
    if not 0 <= port < 2**16:
        raise InvalidInput(
            f"there is no port {port}", hint="Give one from 1024 to 65535, or leave --port out."
        )
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        why = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        hint = "Give another --port, or leave it out to take any free one."
        raise WrongState(f"cannot listen on port {port}: {why}", hint=hint) from None


@contextmanager
def _running(app: ASGIApp, listener: socket.socket) -> Iterator[None]:
    config = uvicorn.Config(
        app,
        loop="asyncio",
        http="h11",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,  # it would hold the token
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=STOP_SECONDS,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="page", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(2 * STOP_SECONDS)


@contextmanager
def serving(plane: Plane, port: int = 0) -> Iterator[str]:
    """Gives the address. Its token is new each time, and is kept nowhere that an agent could read it."""
    if plane.repository is None:
        raise NotFound(f"{plane.cwd} is not in a git repository", hint="Run this in the agents' repository.")
    _require_person(plane)
    service, token = Service(plane.at(plane.repository.main_root)), secrets.token_urlsafe(24)
    with _listen(port) as listener:
        port, live = listener.getsockname()[1], Live(service)
        # `live` closes first, which answers the requests that wait for a change.
        with _running(Guards(Site(service, live).app(token), token, port), listener), closing(live):
            yield f"http://{LOOPBACK}:{port}/{token}/"
