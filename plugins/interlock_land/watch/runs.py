"""A test or a landing in a process of its own, so that it can be cancelled and can run at low priority."""

import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

import attrs

from interlock import InterlockError, Plane, load
from interlock.codec import canonical, parse_json
from interlock.host import first_party
from interlock_git.repo import repo_of
from interlock_land.report import Landing
from interlock_land.request import Options
from interlock_land.watch.events import Event

STOP_SECONDS = 30  # by when a cancelled process has ended, whatever it was doing


@attrs.frozen
class Sending:
    """The flags of `watch --pr`."""

    draft: bool = False
    auto_merge: bool = False


@attrs.frozen
class Request:
    names: Sequence[str]
    options: Options
    db: str | None  # not an argument, since a URL may hold a password
    plugins: Sequence[str]
    lexicon: str | None
    semantic: bool
    exploratory: bool
    sending: Sending | None = None  # for a round of pull requests
    low_priority: bool = False

    @classmethod
    def of(cls, plane: Plane, names: Sequence[str], options: Options) -> Self:
        host = plane.host
        loaded = [*(name for name, _ in host.manager.list_name_plugin()), *host.broken]
        plugins = [*loaded, *(f"no:{name}" for name in first_party() if name not in loaded)]
        lexicon = str(plane.lexicon) if plane.lexicon else None
        return cls(names, options, plane.db, plugins, lexicon, plane.semantic, plane.exploratory)

    def open_plane(self) -> Plane:
        return Plane.open(
            self.db,
            plugins=self.plugins,
            lexicon=self.lexicon,
            semantic=self.semantic,
            governance="exploratory" if self.exploratory else "governed",
        )


@attrs.frozen
class Answer:
    landings: Sequence[Landing] = ()
    error: str = ""
    # From a round of pull requests:
    code: str = ""  # of `error`
    events: Sequence[Event] = ()
    wait: float = 0  # seconds, before the forge is asked again


class Process:
    """Sets `answer`, and then `wake`, when it has ended."""

    def __init__(self, plane: Plane, request: Request, wake: threading.Event) -> None:
        self.answer: Answer | None = None
        self.began = time.monotonic()
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", "interlock_land.watch.child"],  # -P: the project is not on its path
            cwd=repo_of(plane).main_root,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the watch
        )
        assert self._child.stdin
        self._input = self._child.stdin
        with suppress(BrokenPipeError):  # `_collect` reports its end
            self._input.write(canonical(request) + b"\n")
            self._input.flush()
        self._collector = threading.Thread(target=self._collect, args=[wake], daemon=True)
        self._collector.start()

    def _collect(self, wake: threading.Event) -> None:
        assert self._child.stdout
        with self._child.stdout as stream:
            output = stream.read()
        try:
            self.answer = load(parse_json(output, "the answer"), Answer)
        except InterlockError:
            self.answer = Answer(error=f"its process ended with status {self._child.wait()}")
        wake.set()
        self._child.wait()
        self.cancel()

    def cancel(self) -> None:
        with suppress(BrokenPipeError):
            self._input.close()

    def wait(self) -> None:
        self._collector.join(STOP_SECONDS)
