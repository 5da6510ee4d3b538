"""`status` beside an earlier Interlock, and `land` beside plain git, as whole commands on 5,000 files.

    python benchmarks/everyday.py EARLIER_BIN [--agents 20 200] [--rounds 7]

EARLIER_BIN is the `bin` folder of another installation. It makes the agents, each with five edited files,
and is timed first. This version then carries on in the same repository. Every answer is checked.
The repositories are in /dev/shm, where 200 agents take 4 GB. It needs Linux.
"""

import argparse
import json
import tempfile
import time
from itertools import count
from pathlib import Path

from hook_latency import PYTHON, Agent, small
from scale_world import EDITS, source
from support import OUR_BIN, git, median_ms, repository, run, table

FILES = 5000
numbers = count(1000)


class Tool:
    def __init__(self, programs, root):
        self.programs, self.root = programs, root

    def __call__(self, *words):
        return run([self.programs / "interlock", *words], self.root)

    def agent(self, name):
        def send(_, folder, payload):
            return run([self.programs / "interlock-hook", "claude"], folder, stdin=payload).out

        return Agent(self.root.with_name("repo.worktrees") / name, send)

    def stop_server(self):
        run([self.programs / "interlock-hook", "--stop"], self.root, ok=(0, 1))

    def start(self, name, first_file):
        self("start", name)
        for number in range(first_file, first_file + EDITS):
            self.agent(name).edit("", small(number), 1, next(numbers))


def status_ms(tool, agents, rounds, *, server):
    """After an edit of a file that the agent had not touched. Two first rounds fill the caches."""
    seconds = []
    for _ in range(rounds + 2):
        path = small(next(numbers) % 1000 + 3000)
        tool.agent("agent0").edit("", path, 1, next(numbers))
        if not server:
            tool.stop_server()
        done = tool("status", "--json")
        shown = {agent["name"]: agent for agent in json.loads(done.out)["agents"]}
        assert len(shown) == agents and all(agent["can_land"] for agent in shown.values())
        assert path in [file["path"] for file in shown["agent0"]["files"]]
        seconds.append(done.seconds)
    tool.stop_server()
    return median_ms(seconds[2:])


def land_ms(tool, rounds):
    """The same edits each way. Main has moved, so both must merge."""
    by_git, landings, starts = [], [], []
    for number in range(rounds + 1):
        names = f"merged{number}", f"landed{number}"
        for offset, name in enumerate(names):
            tool.start(name, 2000 + EDITS * (2 * number + offset))
            git(tool.agent(name).folder, "commit", "-qam", "Change five files")
            tool.agent(name).call("", "Stop", "")
        git(tool.root, "commit", "-q", "--allow-empty", "-m", "Main moves")
        time.sleep(1.1)  # git rereads each file that is as new as the index
        merge = ["git", "merge", "-q", "--no-edit", f"interlock/{names[0]}"]
        checkout = ["git", "checkout", "-q", "--detach", "main"]
        by_git.append(run(merge, tool.root).seconds + run(checkout, tool.root.with_name("plain")).seconds)
        done = tool("land", names[1], "--json")
        (result,) = json.loads(done.out)["results"]
        assert result["landed"] and result["tests"] == "passed", result
        landings.append(done.seconds)
        starts.append(tool("land", "--help").seconds)
    return [median_ms(each[1:]) for each in (landings, by_git, starts)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("earlier", type=Path)
    parser.add_argument("--agents", type=int, nargs="*", default=[20, 200])
    parser.add_argument("--rounds", type=int, default=7)
    options, rows = parser.parse_args(), []
    tempfile.tempdir = "/dev/shm"
    files = {small(number): source(number) for number in range(FILES)}
    files |= {PYTHON.path: PYTHON.module("step", 500), ".interlock.toml": 'test = "true"\n'}
    for agents in options.agents:
        with repository(files) as root:
            git(root, "gc", "-q")
            earlier, ours = Tool(options.earlier, root), Tool(OUR_BIN, root)
            for number in range(agents):
                earlier.start(f"agent{number}", EDITS * number)
            before = status_ms(earlier, agents, options.rounds, server=True)
            served, alone = (status_ms(ours, agents, options.rounds, server=up) for up in (True, False))
            rows.append([agents, before, served, before / served, alone, before / alone])
    table(["agents", "earlier, ms", "with the server", "ratio", "with none", "ratio"], rows)
    with repository(files) as root:
        git(root, "gc", "-q")
        git(root, "worktree", "add", "-q", "--detach", root.with_name("plain"))
        landing, by_git, start = land_ms(ours := Tool(OUR_BIN, root), options.rounds)
        ours.stop_server()
    head = ["land, ms", "git merge and checkout", "start-up", "land less start-up, over git"]
    table(head, [[landing, by_git, start, (landing - start) / by_git]])


if __name__ == "__main__":
    main()
