"""Starting and ending agents' processes, so that none outlives the run."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import attrs

from interlock import InterlockError
from interlock_git.locks import file_lock


@attrs.frozen
class Exit:
    name: str
    status: int | None = None
    error: str = ""  # why it did not start


class Processes:
    """Sets `wake` when one has ended. `lock` stays locked until all have, even if we are killed."""

    def __init__(self, lock: Path, wake: threading.Event) -> None:
        with file_lock(lock) as descriptor:
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", str(Path(__file__).with_name("keeper.py"))],
                cwd="/",
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[descriptor],
                start_new_session=True,  # Ctrl-C is for the run
            )
        self._exits: deque[Exit] = deque()
        self._reader = threading.Thread(target=self._read, args=[wake], daemon=True)
        self._reader.start()

    def _read(self, wake: threading.Event) -> None:
        assert self._keeper.stdout
        groups: dict[str, int] = {}
        with self._keeper.stdout as lines:
            for answer in map(json.loads, lines):
                if "pid" in answer:
                    groups[answer["name"]] = answer["pid"]
                else:
                    groups.pop(answer["name"], None)
                    self._exits.append(Exit(**answer))
                    wake.set()
        for group in groups.values() if self._keeper.wait() else ():
            with suppress(OSError):
                os.killpg(group, signal.SIGKILL)

    def _ask(self, request: Mapping[str, object]) -> None:
        assert self._keeper.stdin
        with suppress(BrokenPipeError):  # `exits` reports it
            self._keeper.stdin.write(json.dumps(request).encode() + b"\n")
            self._keeper.stdin.flush()

    def start(self, name: str, command: Mapping[str, object]) -> None:
        """`command` has `argv`, `cwd`, `env`, and a file's path for each standard stream."""
        self._ask({"name": name, **command})

    def end(self, name: str) -> None:
        self._ask({"name": name})

    def exits(self) -> Iterator[Exit]:
        while self._exits:
            yield self._exits.popleft()
        if not self._reader.is_alive():
            hint = "Nothing is lost. Run the same command to carry on."
            raise InterlockError("the process that looks after the agents was ended", hint=hint)

    def close(self) -> None:
        """Returns when no agent is left."""
        assert self._keeper.stdin
        with suppress(BrokenPipeError):
            self._keeper.stdin.close()
        self._reader.join()
