"""Landing made-up agents' work on a real pytest suite: a serial queue, batch and bisect, and this version.

Each agent adds a module and its test. A broken one also breaks a test of the project, or its own test fails.
The queues run side by side on clones of their own, so choose a suite that mostly waits.

    python benchmarks/queue_agents.py BASELINE CLONE --check 'python -m pytest -q' --break FILE OLD NEW
"""

import argparse
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

import queues
from queues import BISECT, OURS, SERIAL, Serial, Watched
from support import ENV, git, modules, run, table, timed, write

OLD_TEST, OWN_TEST = "breaks an existing test", "its own test fails"
AGENTS, BATCH, FILES, LANDINGS = 20, 8, 5000, 3
FIRST_FLAKE_WITHIN = 3  # runs that pass. No queue makes 50 runs here, and each must meet a flake.


class Agent(NamedTuple):
    name: str
    fault: str = ""
    finishes: float = 0  # seconds from the start


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.kinds = arguments, arguments.queue or [SERIAL, BISECT, OURS]
        self.seeds = arguments.seed or [1]
        self.details: dict[str, object] = {}

    @contextmanager
    def queue(
        self, kind: str, title: str, first_flake: int | None = None, files: int = 0
    ) -> Iterator[Serial]:
        with tempfile.TemporaryDirectory(prefix="interlock-benchmark-") as scratch:
            repository = Path(scratch).resolve() / "repo"
            git(repository.parent, "clone", "-q", "--shared", self.arguments.clone.resolve(), repository)
            git(repository, "remote", "remove", "origin")
            git(repository, "checkout", "-q", "-B", "main")
            if files:
                write(repository, modules(files))
                git(repository, "add", "-A")
                git(repository, "-c", "gc.auto=0", "commit", "-q", "-m", "Add files")
            meter = queues.Meter(repository.parent / "meter", self.arguments.check, first_flake)
            queue = queues.make(kind, repository, meter, self.arguments.baseline.absolute())
            try:
                yield queue
            finally:
                self.details[f"{title}: {kind}"] = queues.details(queue)

    def work_of(self, agent: Agent) -> dict[str, str]:
        name, expected = agent.name, 5 if agent.fault == OWN_TEST else 4
        test = f"from {name} import double\n\n\ndef test_{name}():\n    assert double(2) == {expected}\n"
        files = {f"{name}.py": "def double(value):\n    return 2 * value\n", f"tests/test_{name}.py": test}
        if agent.fault == OLD_TEST:
            path, old, new = self.arguments.breakage
            if (text := (self.arguments.clone / path).read_text()).count(old) != 1:
                raise SystemExit(f"{path} must hold {old!r} once")
            files[path] = text.replace(old, new)
        return files

    def suite_seconds(self) -> float:
        with self.queue(SERIAL, "the suite") as queue:
            run(["sh", "-c", queue.meter.command], queue.repository)
            return queue.meter.runs()[0].seconds


def side_by_side(jobs: Sequence[Callable[[], object]]) -> list:
    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(lambda job: job(), jobs))


def check_target(queue: Serial, agents: Sequence[Agent]) -> None:
    files = git(queue.repository, "ls-tree", "--name-only", "main").split()
    if wrong := [agent for agent in agents if (f"{agent.name}.py" in files) == bool(agent.fault)]:
        raise SystemExit(f"{type(queue).__name__} is wrong about {wrong}")


def serve(bench: Bench, queue: Serial, agents: Sequence[Agent]) -> tuple[list[float], list[str]]:
    """The innocent agents' waits, and those of them that were blamed. These are ready again at once."""
    started, ready_at = time.monotonic(), {}

    def finish(agent: Agent) -> None:
        time.sleep(max(0, started + agent.finishes - time.monotonic()))
        queue.commit(agent.name, bench.work_of(agent))
        ready_at[agent.name] = time.monotonic()
        queue.ready(agent.name)

    waits, blamed, undecided = [], [], {agent.name: agent for agent in agents}
    with ThreadPoolExecutor(len(agents)) as pool:
        finishing = pool.map(finish, agents)
        while undecided:
            for name, result in queue.next_results().items():
                print(
                    f"{time.monotonic() - started:5.0f} s {type(queue).__name__} {result} {name}",
                    file=sys.stderr,
                )
                if result == "landed":
                    waits.append(time.monotonic() - ready_at[name])
                elif name in undecided and not undecided[name].fault:
                    if blamed.count(name) > 1:
                        raise SystemExit(f"{type(queue).__name__} will not land {name}: {result}")
                    blamed.append(name)
                    queue.ready(name)
                    continue
                undecided.pop(name, None)
        list(finishing)
    check_target(queue, agents)
    return waits, blamed


class Served(NamedTuple):
    seed: int
    kind: str
    cost: list[float]
    waits: list[float]
    flakes: int
    blamed: list[str]


def serve_all(bench: Bench, seed: int, seconds: float) -> list[Served]:
    """The agents finish at times drawn evenly from so many seconds."""
    time.sleep(bench.seeds.index(seed) * seconds)  # so that one seed's agents finish at a time
    seeded = random.Random(seed)
    times = sorted(seeded.random() * seconds for _ in range(AGENTS))
    faults = dict(zip(seeded.sample(range(AGENTS), AGENTS // 10), (OLD_TEST, OWN_TEST), strict=True))
    agents = [Agent(f"agent_{n:02}", faults.get(n, ""), at) for n, at in enumerate(times)]
    first_flake = seeded.randrange(FIRST_FLAKE_WITHIN)
    with ExitStack() as stack:
        each_queue = [
            stack.enter_context(bench.queue(kind, f"seed {seed}", first_flake)) for kind in bench.kinds
        ]
        for queue in each_queue:
            for agent in agents:
                queue.start(agent.name)
        with ExitStack() as watches:  # until the slowest queue ends, so that watch's later runs count
            for queue in (each for each in each_queue if isinstance(each, Watched)):
                watches.enter_context(queue.watching())
            served = side_by_side([partial(serve, bench, queue, agents) for queue in each_queue])
        return [
            Served(seed, kind, queue.meter.cells(), waits, sum(r.flaked for r in queue.meter.runs()), blamed)
            for kind, queue, (waits, blamed) in zip(bench.kinds, each_queue, served, strict=True)
        ]


def arrivals(bench: Bench, suite_seconds: float) -> None:
    def row(seed: object, found: Sequence[Served]) -> list[object]:
        cost = map(sum, zip(*(each.cost for each in found), strict=True))
        waits = [wait for each in found for wait in each.waits]
        counts = sum(each.flakes for each in found), sum(len(each.blamed) for each in found)
        return [seed, found[0].kind, *cost, statistics.median(waits), max(waits), *counts]

    spread = bench.arguments.spread
    by_seed = side_by_side([partial(serve_all, bench, seed, spread * suite_seconds) for seed in bench.seeds])
    served = [each for found in by_seed for each in found]
    rows = [row(each.seed, [each]) for each in served]
    rows += [row("all", found) for found in zip(*by_seed, strict=True)]
    print(f"{AGENTS} agents finish within {spread:g} suites' time:\n")
    table(("seed", "queue", *queues.COST, "median wait", "longest", "flakes", "innocent blamed"), rows)
    faults = [f"{each.kind} met no flake" for each in served if not each.flakes]
    faults += [f"{OURS} blamed {name}" for each in served if each.kind == OURS for name in each.blamed]
    if faults:
        raise SystemExit("\n".join(faults))


def one_culprit(bench: Bench) -> None:
    def land(kind: str, fault: str, place: int) -> list[object]:
        agents = [Agent(f"agent_{n:02}", fault if n == place else "") for n in range(BATCH)]
        with bench.queue(kind, title := f"number {place + 1} {fault}") as queue:
            for agent in agents:
                queue.start(agent.name)
                queue.commit(agent.name, bench.work_of(agent))
            results = queue.land([agent.name for agent in agents])
            if results != {agent.name: "failed" if agent.fault else "landed" for agent in agents}:
                raise SystemExit(f"{kind} gave {results} where {title}")
            check_target(queue, agents)
            return [title, kind, *queue.meter.cells()]

    cases = zip((OLD_TEST, OWN_TEST), random.Random(bench.seeds[0]).sample(range(BATCH), 2), strict=True)
    rows = side_by_side([partial(land, kind, *case) for case in cases for kind in bench.kinds])
    table((f"one culprit among {BATCH}", "queue", *queues.COST), rows)


def already_passed(bench: Bench) -> None:
    def land(kind: str) -> list[object]:
        agents, seconds, runs = [Agent(f"agent_{n:02}") for n in range(LANDINGS)], [], 0
        with (
            bench.queue(kind, "passed", files=FILES) as queue,
            queue.watching() if isinstance(queue, Watched) else nullcontext(),
        ):
            for agent in agents:
                queue.start(agent.name)
                queue.commit(agent.name, bench.work_of(agent))
                if isinstance(queue, Watched):
                    queue.hook(agent.name, "Stop")
                    queue.next_event("passed")
                before = len(queue.meter.runs())
                seconds.append(timed(partial(queue.land, [agent.name])))
                runs += len(queue.meter.runs()) - before
            check_target(queue, agents)
        return [kind, runs, statistics.median(seconds), max(seconds)]

    head = (f"{LANDINGS} landings on {FILES:,} files", "test runs", "median seconds", "longest")
    table(head, [land(kind) for kind in bench.kinds])  # in turn, as this times computing


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    queues.add_arguments(parser)
    parser.add_argument("clone", type=Path, help="of a project that keeps its tests in tests/")
    parser.add_argument("--check", required=True, help="one `python -m pytest` command for the whole suite")
    parser.add_argument(
        "--break",
        dest="breakage",
        required=True,
        nargs=3,
        metavar=("FILE", "OLD", "NEW"),
        help="a replacement that breaks one of the project's tests",
    )
    parser.add_argument(
        "--part", choices=("arrivals", "culprit", "passed"), action="append", help="only this"
    )
    parser.add_argument(
        "--spread", type=float, default=5, help="the agents finish within this many suites' time"
    )
    parser.add_argument("--seed", type=int, nargs="+", help="each gives the agents other times and faults")
    arguments = parser.parse_args()
    os.environ.update(ENV)
    bench = Bench(arguments)
    print(f"The suite takes {(seconds := bench.suite_seconds()):.0f} s.\n", flush=True)
    parts = {
        "arrivals": partial(arrivals, bench, seconds),
        "culprit": partial(one_culprit, bench),
        "passed": partial(already_passed, bench),
    }
    try:
        for part in arguments.part or parts:
            parts[part]()
    finally:
        if arguments.json:
            arguments.json.write_text(json.dumps(bench.details, indent=1))


if __name__ == "__main__":
    main()
