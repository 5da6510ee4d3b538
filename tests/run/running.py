"""Real runs, with an agent that plays a shell script for each turn."""

import json
import subprocess
import threading

import pytest

from interlock.settings import read_settings
from tests.support import BIN, git, write
from tests.watch.watching import until

# Turn N of NAME plays NAME.N, or else NAME. It keeps its prompt, after `start` or `resume`.
AGENT = """\
cd=$(dirname "$0"); n=1
while test -e "$cd/told/$INTERLOCK_AGENT.$n"; do n=$((n + 1)); done
echo $$ > "$cd/pids/$INTERLOCK_AGENT"
printf '%s %s\\n%s' "$1" "$2" "$3" > "$cd/told/$INTERLOCK_AGENT.$n"
script="$cd/scripts/$INTERLOCK_AGENT"
test -e "$script.$n" && . "$script.$n" || { test ! -e "$script.$n" && . "$script"; }
"""
SUITE = "! grep -H BAD *.txt && ! (grep -q LEFT *.txt && grep -H RIGHT *.txt)"
HANG = 'sleep 600 & echo $! > "$cd/pids/$INTERLOCK_AGENT-child"; wait'


class Background:
    def __init__(self, folder, *args):
        self.process = subprocess.Popen(
            [BIN / "interlock", "run", "--json", *args], cwd=folder, stdout=subprocess.PIPE, text=True
        )
        self.events = []
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        with self.process.stdout as lines:
            self.events.extend(map(json.loads, lines))

    def wait(self):
        status = self.process.wait(240)
        self._reader.join()
        return status


class Stage:
    def __init__(self, plane, folder):
        self.plane, self.repo, self.folder, self.started = plane, plane.cwd, folder, []
        write(folder, {"agent.sh": AGENT, "told/.keep": "", "pids/.keep": ""})
        self.configure()

    def configure(self, more="", test=SUITE):
        line = ["sh", str(self.folder / "agent.sh")]
        start, resume = (json.dumps([*line, how, "{session}", "{prompt}"]) for how in ("start", "resume"))
        settings = (
            f"test = {json.dumps(test)}\n{more}\n[run.agents.script]\nstart = {start}\nresume = {resume}\n"
        )
        write(self.repo, {".interlock.toml": settings})
        self.plane.settings = read_settings(self.repo)

    def script(self, name, *turns):
        """The last is played for every later turn too."""
        files = {f"{name}.{number}": text for number, text in enumerate(turns[:-1], 1)}
        write(self.folder / "scripts", {**files, name: turns[-1]})

    def tasks(self, **after):
        """A task file. Each value is what the task comes after."""
        items = (f"- Do {name}\n  - name: {name}\n  - after: {others}\n" for name, others in after.items())
        (file := self.folder / "tasks.md").write_text("".join(items))
        return file

    def told(self, name):
        return [path.read_text() for path in sorted((self.folder / "told").glob(f"{name}.*"))]

    def pid(self, name):
        path = self.folder / "pids" / name
        return int(until(lambda: path.exists() and path.read_text().strip()))

    def run(self, *args, **flags):
        """In this process. Gives the closing rows by name."""
        *self.items, self.summary = self.plane.run(*args, **flags)
        return {row.name: row for row in self.summary.tasks}

    def background(self, *args):
        self.started.append(Background(self.repo, *map(str, args)))
        return self.started[-1]

    def rows(self):
        return {row.name: row for row in self.plane.tasks()}

    def reaches(self, name, state):
        return until(lambda: (row := self.rows().get(name)) and row.state == state and row, self.rows)

    def on_main(self, path):
        return git(self.repo, "show", f"main:{path}")

    def files(self):
        return git(self.repo, "ls-tree", "--name-only", "main").split()


@pytest.fixture
def stage(plane, tmp_path):
    yield (made := Stage(plane, tmp_path))
    for each in made.started:
        each.process.terminate()
        each.wait()
