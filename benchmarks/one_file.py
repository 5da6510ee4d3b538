"""Whether agents that edit one file at once are slower than the same agents in turn.

    python benchmarks/one_file.py [--agents 20] [--lines 3000]

Each agent changes one function and appends another, through `interlock-hook`. Each way has a new repository
and server. Every edit must be admitted without a warning, a conflict planted among them must be denied, as
must one with each agent afterwards, and all agents must land.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from hook_latency import HOOK, PYTHON, Agent
from interlock import Plane
from support import ENV, OUR_BIN, peak_mb, repository, run, table

TARGET = 1.5
FILE = PYTHON.path


class Cost(NamedTuple):
    seconds: float
    slowest_call: float
    server_cpu: float
    server_mb: float


def appended(number: int) -> str:
    return f"def added_{number}(items):\n    return items[{number}]\n"


def cpu_seconds(pid: int) -> float:
    """Of a running process and its finished children. Needs Linux."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def edit_file(root: Path, count: int, functions: int, threads: int) -> Cost:
    calls: list[float] = []

    def send(_: str, folder: Path, payload: str) -> str:
        started = time.perf_counter()
        reply = subprocess.check_output([HOOK, "claude"], cwd=folder, env=ENV, input=payload, text=True)
        calls.append(time.perf_counter() - started)
        return reply

    names = [f"agent{number}" for number in range(count)]
    with Plane.open(repo=root) as plane:
        *agents, holder, rival = (
            Agent(Path(plane.start(name).path), send) for name in (*names, "holder", "rival")
        )
    steps = [(number + 1) * functions // (count + 1) for number in range(count)]

    def work(number: int) -> None:
        agent = agents[number]
        agent.edit("", FILE, steps[number], "1000")
        if number == count // 2:
            agent.edit("", FILE, 0, "2000", denied=True)
        agent.create("", FILE, f"{(agent.folder / FILE).read_text()}\n\n{appended(number)}")

    holder.edit("", FILE, 0, "1000")  # this starts the server, too
    server = int(run([HOOK, "--pid"], root).out)
    calls.clear()
    started, cpu = time.perf_counter(), cpu_seconds(server)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(count)))
    seconds = time.perf_counter() - started
    if run([HOOK, "--pid"], root, ok=(0, 1)).out != f"{server}\n":
        raise SystemExit("the server was replaced during the edits")
    cost = Cost(seconds, max(calls), cpu_seconds(server) - cpu, peak_mb(server))
    for step in steps:
        rival.edit("", FILE, step, "2000", denied=True)
    landing = json.loads(run([OUR_BIN / "interlock", "land", *names, "--json"], root, ok=(0, 2)).out)
    landed = (root / FILE).read_text()
    for number, step in enumerate(steps):
        if landed.count(appended(number)) != 1 or f"+ {step} * 1000\n" not in landed:
            raise SystemExit(f"the work of {names[number]} did not land: {landing}")
    return cost


def measure(count: int, lines: int, threads: int) -> Cost:
    functions = lines // PYTHON.unit.count("\n")
    files = {
        FILE: PYTHON.module("step", functions).rstrip() + "\n",
        ".interlock.toml": 'test = "true"\nland.allow = ["untested-merge"]\n',
    }
    with repository(files) as root:
        try:
            return edit_file(root, count, functions, threads)
        finally:
            run([HOOK, "--stop"], root)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--agents", type=int, default=20)
    parser.add_argument("--lines", type=int, default=3000)
    options = parser.parse_args()
    os.environ.update(ENV)
    in_turn, at_once = (measure(options.agents, options.lines, threads) for threads in (1, options.agents))
    print(f"{options.agents} agents, one file of {options.lines:,} lines\n")
    table(
        ("edits", "seconds", "slowest call, s", "server's CPU, s", "server's peak, MB"),
        [("in turn", *in_turn), ("at once", *at_once)],
    )
    ratio = at_once.seconds / in_turn.seconds
    print(f"At once takes {ratio:.2f} times as long as in turn; the target is {TARGET}.")
    return int(ratio > TARGET)


if __name__ == "__main__":
    sys.exit(main())
