"""`interlock run`: how much sooner tasks on one file reach main side by side, and what 50 agents cost it.

    python benchmarks/running.py [speed] [memory] [--scale 0.1]

The agent is a script that sleeps and then edits, and the suite has one test that sleeps.
"""

import argparse
import json
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from support import ENV, OUR_BIN, git, module, modules, peak_mb, repository, run, table, write

TASKS, AGENTS = 8, 50
TASK_SECONDS, SUITE_SECONDS = 30, 20

AGENT = """\
seconds=$1 how=$2 n=${INTERLOCK_AGENT#task}
sleep $seconds
case $how in
  edit) sed "s/total = value + $n\\$/total = value + 100 + $n/" lib.py > new && mv new lib.py
        check="step_1_$n(0) == 100 + $n" ;;
  add)  awk "/return price/ { print \\"    price += extras.get($n, 0)\\" } 1" lib.py > new && mv new lib.py
        check="price_of({$n: 5}) == 5" ;;
esac
printf 'import lib\\n\\n\\ndef test_it():\\n    assert lib.%s\\n' "$check" > test_task$n.py
"""
# About as much as a host prints in a long turn. Each waits until all have started.
TALKER = """\
yes '{"type": "tool", "text": "a line of output, as long as a host would print for one step"}' | head -20000
touch "$1/$INTERLOCK_AGENT"
until test "$(ls "$1" | wc -l)" -eq "$2"; do sleep 1; done
echo "extra = 1" >> src/pkg0/mod${INTERLOCK_AGENT#task}.py
echo '{"cost_usd": 0.01}'
"""
SLOW_TEST = """\
import os
import time


def test_slow():
    with open(os.environ["SUITE_RUNS"], "a") as runs:
        runs.write("x")
    time.sleep({seconds})
"""
PRICE = "\n\ndef price_of(extras):\n    price = 0\n    return price\n"
KINDS = {"edit": "each changes a function of its own", "add": "each adds a line at one point"}


@contextmanager
def project(files: dict[str, str], test: str, script: str, *arguments: object) -> Iterator[Path]:
    with repository(files | {".gitignore": "__pycache__/\n.pytest_cache/\n"}) as repo:
        write(repo.parent, {"agent.sh": script})
        start = ["sh", str(repo.parent / "agent.sh"), *(str(x).format(repo.parent) for x in arguments)]
        settings = f"test = {json.dumps(test)}\n[run.agents.script]\nstart = {json.dumps(start)}\n"
        write(repo, {".interlock.toml": settings})
        git(repo, "add", "-A")
        git(repo, "commit", "-qm", "Settings")
        yield repo


def command(repo: Path, count: int, *, in_a_row: bool = False) -> list[object]:
    after = (f"  - after: task{n - 1}\n" * (in_a_row and n > 0) for n in range(count))
    items = (f"- Task {n}\n  - name: task{n}\n{line}" for n, line in enumerate(after))
    write(repo.parent, {"tasks.md": "".join(items)})
    return [OUR_BIN / "interlock", "run", "--tasks", repo.parent / "tasks.md", "--jobs", str(count), "--json"]


def seconds_to_main(how: str, scale: float, *, in_a_row: bool) -> tuple[float, int]:
    """And how often the whole suite ran."""
    slow = SLOW_TEST.format(seconds=SUITE_SECONDS * scale)
    pytest = [sys.executable, "-m", "pytest", "-q"]
    files = {"lib.py": module(1, TASKS) + PRICE, "test_slow.py": slow}
    with project(files, shlex.join(pytest), AGENT, TASK_SECONDS * scale, how) as repo:
        runs = repo.parent / "suite-runs"
        done = run(command(repo, TASKS, in_a_row=in_a_row), repo, env=ENV | {"SUITE_RUNS": str(runs)})
        assert all(row["attempt"] == 1 for row in json.loads(done.out.splitlines()[-1])["tasks"]), done.out
        assert f"{TASKS} passed" in run([*pytest, "-k", "test_it"], repo).out
        reports = (path.read_text() for path in repo.glob(".git/interlock/runs/*/result.json"))
        assert any(each["trials"] for text in reports for each in json.loads(text)) == (how == "add")
        return done.seconds, len(runs.read_text())


def speed(scale: float) -> None:
    serial, _ = seconds_to_main("edit", scale, in_a_row=True)
    times = {what: seconds_to_main(how, scale, in_a_row=False) for how, what in KINDS.items()}
    rows = [[what, runs, took, serial, serial / took] for what, (took, runs) in times.items()]
    table(
        ["eight tasks on one file", "runs of the suite", "side by side, s", "one after another, s", "ratio"],
        rows,
    )


def _own(process: psutil.Process) -> Iterator[psutil.Process]:
    """It and its helpers: not the agents, nor a process that tests or lands."""
    yield process
    for child in process.children():
        with suppress(psutil.Error):
            yield from [] if "interlock_land.watch.child" in child.cmdline() else [child]


def _megabytes(process: psutil.Process) -> float:
    with suppress(psutil.Error):
        return process.memory_full_info().pss / 2**20
    return 0


def memory() -> None:
    with project(modules(1000), "true", TALKER, "{}/started", AGENTS) as repo:
        (repo.parent / "started").mkdir()
        child = subprocess.Popen(command(repo, AGENTS), cwd=repo, env=ENV, stdout=subprocess.DEVNULL)
        process, alone, together, cpu = psutil.Process(child.pid), 0.0, 0.0, 0.0
        while child.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):
                alone, cpu = peak_mb(child.pid), sum(process.cpu_times()[:2])
                together = max(together, sum(map(_megabytes, _own(process))))
            time.sleep(0.5)
        assert child.returncode == 0
        assert len(git(repo, "grep", "-l", "^extra").split()) == AGENTS
    head = ["agents at once", "`run`, peak MB", "with its helpers, proportional MB", "its CPU seconds"]
    table(head, [[AGENTS, alone, together, cpu]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "memory"], help="speed, memory or both")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sleeps, for a quick try")
    options = parser.parse_args()
    if "speed" in options.parts:
        speed(options.scale)
    if "memory" in options.parts:
        memory()
