"""How long `interlock-hook` takes, against `python -c pass`, beside many agents in a large repository.

    python benchmarks/hook_latency.py [--agents 50] [--files 5000] [--calls 30]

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
SHARED, SHARERS, DOC = "src/shared.py", 3, '"""Step 250."""\n'


def module(name, functions):
    template = 'def {0}_{1}(items, limit={1}):\n    """Step {1}."""\n'
    template += "    kept = items[:limit]\n    return len(kept) + {1}\n\n\n"
    return "".join(template.format(name, number) for number in range(functions))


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
def bystanders_in_memory(root, agents, files):
    roomy = MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 2 * agents * files * mmap.PAGESIZE
    with tempfile.TemporaryDirectory(prefix="interlock-benchmark-", dir=MEMORY if roomy else None) as scratch:
        (worktrees := root.with_name(f"{root.name}.worktrees")).mkdir()
        for name in (f"agent{number}" for number in range(SHARERS, agents - 2)):
            Path(scratch, name).mkdir()
            (worktrees / name).symlink_to(Path(scratch, name))
        yield


def start_agents(root, count):
    """Each has changed five files, and a few have changed the shared one."""
    git(root, "repack", "-adq")  # as in any clone
    with Plane.open(repo=root) as plane:
        agents = [
            Agent(Path(plane.start(f"agent{n}").path), lambda _, __, text: plane.hook("claude", text))
            for n in range(count)
        ]
        for number, agent in enumerate(agents):
            for each in range(5):
                agent.edit("", small(5 * number + each), 1, "1000")
        for number, agent in enumerate(agents[:SHARERS]):
            agent.edit("", SHARED, 100 + 150 * number, "1000")
    return [agent.folder for agent in agents]


def measure(folders, calls):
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
        me.edit("contested edit, 3,000 lines", SHARED, 3 + number, "3000")
        me.replace("the same, in a function that another changed", SHARED, DOC, f"{DOC}    log({number})\n")
        other.edit("denied edit, 3,000 lines", SHARED, 100, 4000 + number, denied=True)
        me.call("before a shell command", "PreToolUse", "Bash", command="ls")
        me.call("after a shell command", "PostToolUse", "Bash", command="ls")
    timed("interlock status", [OUR_BIN / "interlock", "status"], me.folder)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("agents", 50), ("files", 5000), ("calls", 30)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    os.environ.update(ENV)
    files = {small(number): module(f"f{number}", 10) for number in range(options.files - 1)}
    files |= {SHARED: module("step", 500), ".interlock.toml": 'test = "true"\n'}
    with repository(files) as root, bystanders_in_memory(root, options.agents, options.files):
        try:
            times = measure(start_agents(root, options.agents), options.calls)
            pid = run([HOOK, "--pid"], root).out.strip()
            memory = int(run(["ps", "-o", "rss=", "-p", pid], root).out) / 1024
        finally:
            run([HOOK, "--stop"], root)
    ratios = {label: median_ms(taken) / median_ms(times["python -c pass"]) for label, taken in times.items()}
    print(f"{options.agents} agents, {options.files:,} files, {options.calls} calls of each kind\n")
    table(
        ("call", "median ms", "slowest ms", "ratio", "target"),
        [(k, median_ms(v), 1000 * max(v), ratios[k], TARGETS.get(k, "")) for k, v in times.items()],
    )
    print(f"The server holds {memory:.0f} MB; its limit is 150.")
    return int(memory > 150 or any(ratios[label] > target for label, target in TARGETS.items()))


if __name__ == "__main__":
    sys.exit(main())
