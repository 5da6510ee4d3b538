"""How long `interlock-hook` takes, against `python -c pass`, beside many agents in a large repository.

    python benchmarks/hook_latency.py [--agents 50] [--files 5000] [--calls 30] [--sharers 3] [--shape python]

Every call is a new process and a new edit, which is then written to disk, and every answer is checked.
Every agent has a full worktree. Those that no timed hook reads are put in /dev/shm if it has room, which
saves writing a gigabyte; the repository, the store and the other worktrees are on disk.
"""

import argparse
import json
import mmap
import os
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from interlock import Plane
from support import ENV, OUR_BIN, git, median_ms, repository, run, table, write

HOOK = OUR_BIN / "interlock-hook"
MEMORY = Path("/dev/shm")
TARGETS = {
    "uncontested edit": 3,
    "contested edit, 3,000 lines": 15,
    "the same, in a function that another changed": 15,
    "denied edit, 3,000 lines": 15,
}


class Shape(NamedTuple):
    """A kind of contested file."""

    path: str
    head: str
    unit: str  # a function of six lines, from a name and a number

    def module(self, name, functions):
        return self.head + "".join(self.unit.format(name, number) for number in range(functions))


PYTHON = Shape(
    "src/shared.py",
    "",
    'def {0}_{1}(items, limit={1}):\n    """Step {1}."""\n'
    "    kept = items[:limit]\n    return len(kept) + {1}\n\n\n",
)
SHAPES = {
    "python": PYTHON,
    "class": Shape(
        "src/shared.py",
        "class Steps:\n",
        '    def {0}_{1}(self, items, limit={1}):\n        """Step {1}."""\n'
        "        items = list(items)\n        kept = items[:limit]\n        return len(kept) + {1}\n\n",
    ),
    "typescript": Shape(
        "src/shared.ts",
        "",
        "export function {0}_{1}(items: number[], limit = {1}) {{\n  // Step {1}.\n"
        "  const kept = items.slice(0, limit);\n  return len(kept) + {1}\n}}\n\n",
    ),
}


def small(number):
    return f"src/p{number // 100}/m{number}.py"


class Agent:
    def __init__(self, folder, send):
        self.folder, self.send = folder, send

    def call(self, label, event, tool, **given):
        payload = {"hook_event_name": event, "session_id": self.folder.name, "cwd": str(self.folder)}
        return self.send(label, self.folder, json.dumps(payload | {"tool_name": tool, "tool_input": given}))

    def create(self, label, name, text):
        given = {"file_path": str(self.folder / name), "content": text}
        self._change(label, name, text, "Write", given)

    def edit(self, label, name, step, factor, *, denied=False):
        """Changes what one function returns."""
        old = re.search(rf"len\(kept\) \+ {step}\b.*\n", (self.folder / name).read_text())[0]
        self.replace(label, name, old, f"len(kept) + {step} * {factor}\n", denied=denied)

    def replace(self, label, name, old, new, *, denied=False):
        path = self.folder / name
        given = {"file_path": str(path), "old_string": old, "new_string": new}
        assert path.read_text().count(old) == 1
        self._change(label, name, path.read_text().replace(old, new), "Edit", given, denied=denied)

    def _change(self, label, name, text, tool, given, *, denied=False):
        reply = self.call(label, "PreToolUse", tool, **given)
        assert ('"deny"' in reply) == denied and "systemMessage" not in reply, reply
        if not denied:
            write(self.folder, {name: text})
            assert "systemMessage" not in self.call("after an edit", "PostToolUse", tool, **given)


@contextmanager
def bystanders_in_memory(root, agents, files, sharers):
    roomy = MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 2 * agents * files * mmap.PAGESIZE
    with tempfile.TemporaryDirectory(prefix="interlock-benchmark-", dir=MEMORY if roomy else None) as scratch:
        (worktrees := root.with_name(f"{root.name}.worktrees")).mkdir()
        for name in (f"agent{number}" for number in range(sharers, agents - 2)):
            Path(scratch, name).mkdir()
            (worktrees / name).symlink_to(Path(scratch, name))
        yield


def start_agents(root, count, sharers, shared):
    """Each has changed five files, and the first few have changed the shared one."""
    git(root, "repack", "-adq")  # as in any clone
    with Plane.open(repo=root) as plane:
        agents = [
            Agent(Path(plane.start(f"agent{n}").path), lambda _, __, text: plane.hook("claude", text))
            for n in range(count)
        ]
        for number, agent in enumerate(agents):
            for each in range(5):
                agent.edit("", small(5 * number + each), 1, "1000")
        for number, agent in enumerate(agents[:sharers]):
            agent.edit("", shared, (100, 250, *range(400, 250, -3))[number], "1000")
    return [agent.folder for agent in agents]


def measure(folders, calls, shared):
    times = defaultdict(list)

    def timed(label, command, folder, text=""):
        done = run(command, folder, stdin=text)
        times[label].append(done.seconds)
        return done.out

    def send(label, folder, text):
        return timed(label, [HOOK, "claude"], folder, text)

    me, other = Agent(folders[-1], send), Agent(folders[-2], send)
    me.call("first call, which starts the server", "SessionStart", None)
    for number in range(calls):
        timed("python -c pass", [sys.executable, "-c", "pass"], me.folder)
        name = small(5 * len(folders) + number)
        me.call("read", "PostToolUse", "Read", file_path=str(me.folder / name))
        me.edit("uncontested edit", name, 2, "2000")
        me.edit("contested edit, 3,000 lines", shared, 3 + number, "3000")
        comment, indent = re.search(r"Step 250\..*\n(?=( +))", (me.folder / shared).read_text()).group(0, 1)
        logged = f"{comment}{indent}log({number})\n"
        me.replace("the same, in a function that another changed", shared, comment, logged)
        other.edit("denied edit, 3,000 lines", shared, 100, 4000 + number, denied=True)
        me.call("before a shell command", "PreToolUse", "Bash", command="ls")
        me.call("after a shell command", "PostToolUse", "Bash", command="ls")
    timed("interlock status", [OUR_BIN / "interlock", "status"], me.folder)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("agents", 50), ("files", 5000), ("calls", 30), ("sharers", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--shape", choices=SHAPES, default="python", help="of the contested file")
    options = parser.parse_args()
    shape, sharers = SHAPES[options.shape], options.sharers
    if not 2 <= sharers <= min(50, options.agents - 2):
        parser.error("--sharers must be from 2 to 50, and leave two agents over")
    os.environ.update(ENV)
    files = {small(number): PYTHON.module(f"f{number}", 10) for number in range(options.files - 1)}
    files |= {shape.path: shape.module("step", 500), ".interlock.toml": 'test = "true"\n'}
    with repository(files) as root, bystanders_in_memory(root, options.agents, options.files, sharers):
        try:
            folders = start_agents(root, options.agents, sharers, shape.path)
            times = measure(folders, options.calls, shape.path)
            pid = run([HOOK, "--pid"], root).out.strip()
            memory = int(run(["ps", "-o", "rss=", "-p", pid], root).out) / 1024
        finally:
            run([HOOK, "--stop"], root)
    ratios = {label: median_ms(taken) / median_ms(times["python -c pass"]) for label, taken in times.items()}
    print(f"{options.agents} agents, {options.files:,} files, {options.calls} calls of each kind")
    print(f"{sharers} other agents have changed the contested file ({options.shape})\n")
    table(
        ("call", "median ms", "slowest ms", "ratio", "target"),
        [(k, median_ms(v), 1000 * max(v), ratios[k], TARGETS.get(k, "")) for k, v in times.items()],
    )
    print(f"The server holds {memory:.0f} MB; its limit is 150.")
    return int(memory > 150 or any(ratios[label] > target for label, target in TARGETS.items()))


if __name__ == "__main__":
    sys.exit(main())
