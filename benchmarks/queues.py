"""Three ways to land agents' work behind one interface, with every test run metered in the same way."""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from interlock import Plane
from support import ENV, OUR_BIN, git, run, write

SERIAL, BISECT, OURS = "serial", "batch and bisect", "Interlock"
COST = ("whole runs", "other runs", "test seconds", "of processor time")
PATIENCE = 1800  # seconds without an answer, after which a queue counts as stuck


class TestRun(NamedTuple):
    started: float
    seconds: float
    words: list[str]
    is_whole: bool
    code: int | None = None  # None if it was cancelled
    cpu: float = 0
    flaked: bool = False


class Meter:
    """`command` is `check` run through run_meter.py, so a narrowed form of it is metered too."""

    def __init__(self, folder: Path, check: str, first_flake: int | None = None) -> None:
        self._folder, self._words = folder, shlex.split(check)
        for each in ("runs", "passes"):
            (folder / each).mkdir(parents=True)
        (folder / "first-flake").write_text(json.dumps(first_flake))
        script = shutil.copy(Path(__file__).with_name("run_meter.py"), folder)
        self.command = f"{shlex.join([sys.executable, '-IS', script, str(folder)])} {check}"

    def runs(self) -> list[TestRun]:
        found = []
        for record in (self._folder / "runs").iterdir():
            lines = record.read_text().splitlines()
            if facts := {key: value for line in lines for key, value in json.loads(line).items()}:
                seconds = record.stat().st_mtime - facts["started"]
                found.append(TestRun(seconds=seconds, is_whole=facts["words"] == self._words, **facts))
        return sorted(found)

    def cells(self) -> list[float]:
        """Under the headings `COST`. A run that was cancelled counts as any other."""
        runs = self.runs()
        whole = sum(each.is_whole for each in runs)
        return [whole, len(runs) - whole, sum(each.seconds for each in runs), sum(each.cpu for each in runs)]


def passes(command: str, folder: Path) -> bool:
    return not subprocess.run(
        command, shell=True, cwd=folder, env=ENV, input=b"", capture_output=True
    ).returncode


class Serial:
    """Merges one branch with git, tests it, and goes on to the next."""

    def __init__(self, repository: Path, meter: Meter) -> None:
        self.repository, self.meter = repository, meter
        self.worktrees: dict[str, Path] = {}
        self._waiting = SimpleQueue[str]()

    def start(self, name: str) -> None:
        self.worktrees[name] = self.repository.parent / name
        git(self.repository, "worktree", "add", "-q", "-b", name, self.worktrees[name], "main")

    def commit(self, name: str, files: Mapping[str, str]) -> None:
        write(self.worktrees[name], files)
        git(self.worktrees[name], "add", "-A")
        git(self.worktrees[name], "commit", "-q", "-m", name)

    def ready(self, name: str) -> None:
        self._waiting.put(name)

    def next_results(self) -> dict[str, str]:
        """Waits until something has become of some ready work."""
        return self.land([self._waiting.get(timeout=PATIENCE)])

    def land(self, names: Sequence[str]) -> dict[str, str]:
        """Each name's result, in the words of `interlock land`."""
        return {name: self._land_one(name) for name in names}

    def _land_one(self, name: str) -> str:
        git(self.repository, "checkout", "-q", "-f", "--detach", "main")
        if run(["git", "merge", "-q", "--no-edit", name], self.repository, ok=(0, 1)).code:
            result = "conflict"
        else:
            result = "landed" if passes(self.meter.command, self.repository) else "failed"
        git(self.repository, "checkout", "-q", "-f", *(["-B"] if result == "landed" else []), "main")
        return result


class Batches(Serial):
    """Whenever it is free, it gives all that wait to the `interlock land` in a folder of executables."""

    def __init__(self, repository: Path, meter: Meter, executables: Path) -> None:
        super().__init__(repository, meter)
        self._interlock = executables / "interlock"
        write(repository, {".interlock.toml": f"test = {json.dumps(meter.command)}\n"})
        git(repository, "add", "--force", ".interlock.toml")
        git(repository, "commit", "-q", "-m", "Set the test command")

    def call(self, *words: str) -> Any:
        return json.loads(run([self._interlock, *words, "--json"], self.repository, ok=(0, 2)).out)

    def start(self, name: str) -> None:
        self.worktrees[name] = Path(self.call("start", name)["path"])

    def next_results(self) -> dict[str, str]:
        names = [self._waiting.get(timeout=PATIENCE)]
        return self.land([*names, *(self._waiting.get() for _ in range(self._waiting.qsize()))])

    def land(self, names: Sequence[str]) -> dict[str, str]:
        return {each["name"]: each["result"] for each in self.call("land", *names)["results"]}


class Watched(Batches):
    """This version. Its agents report their turns through the hook, and `watch` lands what is ready."""

    def __init__(self, repository: Path, meter: Meter) -> None:
        super().__init__(repository, meter, OUR_BIN)
        self.events: list[dict[str, Any]] = []
        self._unread = SimpleQueue[dict[str, Any] | None]()

    def hook(self, name: str, event: str, **more: object) -> str:
        payload = {"hook_event_name": event, "session_id": name, "cwd": str(self.worktrees[name]), **more}
        with Plane.open(repo=self.repository) as plane:
            return str(plane.hook("claude", json.dumps(payload)))

    def start(self, name: str) -> None:
        super().start(name)
        self.hook(name, "UserPromptSubmit", prompt="Add a feature")

    def ready(self, name: str) -> None:
        self.call("ready", name)
        self.hook(name, "Stop")

    @contextmanager
    def watching(self) -> Iterator[None]:
        command = [self._interlock, "watch", "--json"]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=self.repository, env=ENV, **streams) as process:

            def read() -> None:
                for line in process.stdout:
                    self.events.append(json.loads(line) | {"heard": time.time()})
                    self._unread.put(self.events[-1])
                self._unread.put(None)

            (reader := threading.Thread(target=read)).start()
            try:
                self.next_event("watching")
                yield
            finally:
                process.terminate()
                reader.join()

    def next_event(self, *kinds: str) -> dict[str, Any]:
        """Passes over reports of progress. Any other kind of event ends the benchmark."""
        while True:
            try:
                event = self._unread.get(timeout=PATIENCE)
            except Empty:
                event = None
            if event and event["event"] in kinds:
                return event
            if not event or event["event"] not in ("testing", "cancelled", "passed", "flaky", "landed"):
                raise SystemExit(f"Waited for watch to say {' or '.join(kinds)}. It said {self.events[-5:]}")

    def next_results(self) -> dict[str, str]:
        event = self.next_event("landed", "failed")
        return dict.fromkeys(event["names"], event["event"])


def make(kind: str, repository: Path, meter: Meter, baseline: Path) -> Serial:
    if kind == BISECT:
        return Batches(repository, meter, baseline)
    return Serial(repository, meter) if kind == SERIAL else Watched(repository, meter)


def details(queue: Serial) -> dict[str, object]:
    events = queue.events if isinstance(queue, Watched) else []
    return {"runs": [each._asdict() for each in queue.meter.runs()], "events": events}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "baseline", type=Path, help="the folder that holds the executables of Interlock 0cd7f6a"
    )
    parser.add_argument("--queue", choices=(SERIAL, BISECT, OURS), action="append", help="run only this one")
    parser.add_argument("--json", type=Path, help="write each test run, and what watch said, here")
