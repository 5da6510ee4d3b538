"""Real watches, and a test command whose runs a test can see and hold."""

import json
import os
import subprocess
import threading
import time
from pathlib import Path

import pytest

from interlock.settings import read_settings
from interlock_agents.events import Moment
from tests.edits.crew import Hand
from tests.support import BIN, git, write

# It fails if a file says BAD, or if one says LEFT and one RIGHT. A file NAME.txt waits while NAME is held.
SUITE = """\
names=$(ls *.txt 2>/dev/null | sed s/.txt// | tr '\\n' ' ')
echo "$$ $(nice) $names" >> {folder}/runs
for name in $names; do while test -e {folder}/hold-$name; do sleep 0.05; done; done
! grep -H BAD *.txt && ! (grep -q LEFT *.txt && grep -H RIGHT *.txt)
"""


def until(condition, explain=lambda: ""):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.03)
    return found


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


class Watcher:
    def __init__(self, folder, *flags):
        self.process = subprocess.Popen(
            [BIN / "interlock", "watch", "--json", *flags], cwd=folder, stdout=subprocess.PIPE, text=True
        )
        self.events = []
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self.events.append(json.loads(line))

    def all(self, kind):
        return [each["names"] for each in self.events if each["event"] == kind]

    def says(self, kind, *names, times=1):
        """Wait for an event about exactly these agents."""

        def found():
            return [e for e in self.events if (e["event"], e["names"]) == (kind, [*names])][times - 1 :]

        return until(found, lambda: self.events)[0]

    def stop(self):
        self.process.terminate()
        status = self.process.wait()
        self._reader.join()
        return status


class Scene:
    def __init__(self, plane, folder):
        self.plane, self.repo, self.folder, self.watchers = plane, plane.cwd, folder, []
        write(folder, {"suite.sh": SUITE.format(folder=folder), "runs": "", "calls": ""})
        self.notify = f'printf "%s\\n" "$INTERLOCK_JSON" >> {folder}/calls'
        self.configure()

    def configure(self, more=""):
        write(self.repo, {".interlock.toml": f'test = "sh {self.folder}/suite.sh"\n{more}'})
        self.plane.settings = read_settings(self.repo)

    def watch(self, *flags, folder=None):
        self.watchers.append(Watcher(folder or self.repo, *flags))
        return self.watchers[-1]

    def agent(self, name, text="fine", *, ready=False, files=None):
        """It edits through the hooks, and ends its turn."""
        hand = Hand.start(self.plane, name)
        assert not hand.write(files or {f"{name}.txt": text}).denial
        if ready:
            self.ready(hand)
        hand.event(Moment.STOP)
        return hand

    def ready(self, hand):
        hand.plane.at(hand.root).ready()

    def _runs(self):
        return [line.split() for line in (self.folder / "runs").read_text().splitlines()]

    def runs(self):
        """The agents whose files each run of the suite saw."""
        return [" ".join(each[2:]) for each in self._runs()]

    def running(self, names):
        """Wait for a run on these agents' files, and give its process id and niceness."""
        found = until(lambda: [each for each in self._runs() if " ".join(each[2:]) == names], self.runs)
        return int(found[-1][0]), int(found[-1][1])

    def hold(self, *names):
        write(self.folder, {f"hold-{name}": "" for name in names})

    def release(self, *names):
        write(self.folder, {f"hold-{name}": None for name in names})

    def calls(self):
        lines = (self.folder / "calls").read_text().splitlines()
        return [(each["event"], *each["names"]) for each in map(json.loads, lines)]

    def landed(self, repo=None):
        files = git(repo or self.repo, "ls-tree", "--name-only", "main").split()
        return [Path(each).stem for each in files if each.endswith(".txt")]

    def close(self):
        for watcher in self.watchers:
            watcher.stop()


@pytest.fixture
def scene(plane, tmp_path):
    os.mkdir(folder := tmp_path / "scene")
    made = Scene(plane, folder)
    yield made
    made.close()
