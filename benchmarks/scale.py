"""Times every verb, MCP tool and hook at usual size, and at ten times that on each axis in turn.

    python benchmarks/scale.py [--axes usual files agents history] [--calls status land ...] [--cpu]

Usual is 5,000 files, 20 agents at work, and a past of 10,000 events, 10,000 memories, 1,000 signals, 500
finished intents and 20 agents that landed, five of them not cleaned away. A command is timed once; a call
to a server is the median of a few, once the server is warm. Every answer is checked. It fails on a wrong
answer, a verb that is not timed, or a resident process over 150 MB.

The worlds are built in /dev/shm, where together they take 10 GB and a sync to disk costs nothing, so that
the ratios show Interlock's work and not the disk's. It needs Linux.
"""

import argparse
import fcntl
import os
import shutil
import statistics
import sys
import tempfile
import time
import traceback
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

from interlock import Plane
from interlock.host import Host
from scale_calls import NOT_TIMED, SCENES
from scale_clients import KEYS, Commands, Hooks, Profiled, Tools
from scale_world import SIZES, World
from support import ENV, table

CLIENTS = {"command": Commands, "MCP": Tools, "hook": Hooks}
SCENE_SECONDS = 3  # a scene that has taken this long gets no round after its second
RESIDENT_MB = 150


class Results:
    def __init__(self):
        self.costs = defaultdict(dict)  # by verb, case and interface; then by axis
        self.sizes = defaultdict(dict)  # by what; then by axis
        self.faults = []

    def _rounds(self, client, scene, rounds):
        """The first round warms a resident process, and counts only for calls that no later one makes."""
        first, started = {}, time.monotonic()
        for number in range(rounds or client.rounds):
            if number == 1:
                first, client.costs = client.costs, defaultdict(list)
            if number < 2 or rounds or time.monotonic() - started < SCENE_SECONDS:
                scene.play(client, client.world, f"probe{os.urandom(4).hex()}")
        return first | client.costs

    def play(self, client, axis, rounds):
        timed = {}
        scenes = [s for s in SCENES if s.only in ("", client.interface) or client.interface == "library"]
        for scene in (scene for scene in scenes if any(map(client.times, scene.verbs))):
            client.costs = defaultdict(list)
            try:
                timed |= self._rounds(client, scene, rounds)
            except (Exception, SystemExit):  # the other scenes go on
                self.faults.append(f"{axis}, {client.interface}: {traceback.format_exc()[-2000:]}")
        if missed := set(filter(client.times, client.wanted)) - {verb for verb, _ in timed}:
            self.faults.append(f"{axis}, {client.interface}: not timed: {', '.join(sorted(missed))}")
        for call, costs in timed.items():
            self.costs[(*call, client.interface)][axis] = costs
        for (server, children), (peak, during) in client.peaks.items():
            self.sizes[f"{server}{children}, peak MB"][axis] = f"{peak:.0f} ({during})"
            if peak > RESIDENT_MB and not children:
                self.faults.append(f"{axis}: the {server} reached {peak:.0f} MB")

    def report(self, axes, clock):
        """The first axis in milliseconds, and the others as ratios to it. The steepest comes first."""
        rows = []
        for (verb, case, interface), costs in self.costs.items():
            ms = {a: 1000 * statistics.median(getattr(c, clock) for c in each) for a, each in costs.items()}
            first = ms.get(axes[0])
            ratios = [ms[axis] / first if first and axis in ms else "" for axis in axes[1:]]
            peak = max(cost.peak_mb for each in costs.values() for cost in each)
            rows.append([f"{verb} {case}".strip(), interface, first or "", *ratios, max(ms.values()), peak])
        rows.sort(key=lambda row: (row[-2] - (row[2] or row[-2]), row[-2]), reverse=True)
        ratios = [f"x {axis}" for axis in axes[1:]]
        table(["call", "interface", f"{axes[0]}, {clock} ms", *ratios, "slowest, ms", "peak MB"], rows)
        table(["", *axes], [[what, *(got.get(a, "") for a in axes)] for what, got in self.sizes.items()])
        print(*(f"Not timed: {verb}, as {why}." for verb, why in NOT_TIMED.items()), *self.faults, sep="\n")


@contextmanager
def _held(folder, axis):
    """A world, built if need be, that nobody else uses meanwhile."""
    world = World(folder / axis, SIZES[axis])
    homes = {name: str(world.folder / name) for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME")}
    os.environ.update(ENV | homes | {name: name.lower() for name in KEYS})
    with (folder / f"{axis}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        world.build()
        yield world


def build(folder, axis):
    with _held(folder, axis):
        pass


def measure(folder, axis, options, results):
    with _held(folder, axis) as world, Plane.open(repo=world.root) as plane:
        shutil.rmtree(world.scratch, ignore_errors=True)
        world.scratch.mkdir()
        if left := [each.name for each in world.worktree("").glob("probe*")]:  # by a run that was cut short
            plane.clean(left, drop=True)
        for kind in [Profiled] if options.profile else map(CLIENTS.get, options.interfaces):
            with kind(world, plane, options.calls) as client:
                results.play(client, axis, options.rounds)
        results.sizes["store, MB"][axis], results.sizes["other state, MB"][axis] = world.state_mb()


def _options():
    verbs = [verb for verb in Host().verbs if verb not in NOT_TIMED]
    if unplayed := set(verbs).difference(*(scene.verbs for scene in SCENES)):
        raise SystemExit(f"Give {', '.join(sorted(unplayed))} a scene in scale_calls.py, or a reason.")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--axes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--calls", nargs="+", choices=verbs, default=verbs, metavar="VERB")
    parser.add_argument("--interfaces", nargs="+", choices=CLIENTS, default=list(CLIENTS))
    parser.add_argument("--rounds", type=int, help="default: 1 for commands, and up to 5 through a server")
    parser.add_argument("--cpu", action="store_true", help="report CPU time, children included")
    parser.add_argument("--profile", action="store_true", help="call the library instead, under cProfile")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="keep the worlds here, and use them again"
    )
    return parser.parse_args()


def main():
    options, results, started = _options(), Results(), time.monotonic()
    with nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory(dir="/dev/shm") as place:
        (folder := Path(place).resolve()).mkdir(parents=True, exist_ok=True)
        with ProcessPoolExecutor(min(os.cpu_count(), len(options.axes))) as builders:
            list(builders.map(partial(build, folder), reversed(options.axes)))  # the slowest first
        print(f"built after {time.monotonic() - started:.0f} s", file=sys.stderr)
        for axis in options.axes:
            measure(folder, axis, options, results)
            print(f"{axis}: timed after {time.monotonic() - started:.0f} s", file=sys.stderr)
    results.report(options.axes, "cpu" if options.cpu else "wall")
    return int(bool(results.faults))


if __name__ == "__main__":
    sys.exit(main())
