"""Answers a hook's payload, in the server or in the client's own process, or a command line in the server."""

import threading
from collections.abc import Mapping, Sequence

import attrs

from interlock.errors import InterlockError, StoreError
from interlock.plane import Plane
from interlock.screen import Screen
from interlock.tables import stored_format
from interlock_hook import wire


@attrs.frozen
class HookSettings:
    idle_seconds: float = 600


class Service:
    def __init__(self, worktree: str) -> None:
        self.worktree = worktree
        self.plane: Plane | None = None
        self.settings = HookSettings()
        self.store_failed = False
        self._opening = threading.Lock()

    def open(self) -> Plane:
        with self._opening:
            if self.plane is None:
                plane = Plane.open(repo=self.worktree)
                plane.resident = True
                self.settings = plane.settings.section("hook", HookSettings)
                # The worktree of the first call may be removed while others go on.
                self.plane = plane.at(plane.repository.main_root) if plane.repository else plane
            return self.plane

    def answer(self, request: bytes, *, timed_out: bool = False) -> bytes:
        try:
            host, cwd, payload = request.decode(errors="surrogateescape").split("\0", 2)
            plane = self.open()
            reply = plane.host.verb("hook")(plane, host, payload, cwd=cwd, timed_out=timed_out)
            return wire.ANSWER + str(reply).encode()
        except InterlockError as error:
            self.store_failed |= isinstance(error, StoreError)
            fault = error.explained
        except Exception as error:
            fault = f"{type(error).__name__}: {error}. Run `interlock doctor`."
        return wire.FAULT + fault.encode(errors="backslashreplace")

    def command(
        self, folder: str, argv: Sequence[str], environ: Mapping[str, str], size: tuple[int, int] | None
    ) -> tuple[int, bytes, bytes] | None:
        try:
            plane = self.open().at(folder)
        except InterlockError:
            return None
        answer: tuple[int, bytes, bytes] | None = plane.host.hook.interlock_command_line(
            plane=plane, argv=argv, environ=environ, screen=Screen.of(size, environ)
        )
        if answer and answer[0] == 1:
            self._check_store(plane)
        return answer

    def _check_store(self, plane: Plane) -> None:
        try:
            with plane.read() as tx:
                stored_format(tx)
        except StoreError:
            self.store_failed = True
