"""Makes a call through the command line, MCP, the hook or the library, and notes what it cost."""

import cProfile
import json
import os
import pstats
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hook_latency import HOOK, Agent
from interlock import Plane, dump
from mcp_server import connect
from scale_meter import Cost, usage
from scale_world import ME
from support import OUR_BIN, run

KEYS = ("INTERLOCK_BROKER_TOKEN", "INTERLOCK_OBSERVATION_KEY", "INTERLOCK_BROKER_KEY")


class Client(ExitStack):
    """`client(verb, **arguments)` gives the result as plain data, in the timed agent's worktree by default.

    A verb that was not asked for, or that the interface lacks, goes untimed through the library.
    """

    interface = ""
    rounds = 3  # the first warms a resident process

    def __init__(self, world, plane, wanted):
        super().__init__()
        self.world, self.plane, self.wanted = world, plane, wanted
        self.costs = defaultdict(list)  # by verb and case
        self.peaks = {}  # for each resident process: its peak, and during which call
        self.broker = None  # its process id, while one runs

    def serves(self, verb):
        return True

    def times(self, name):
        return name in self.wanted and self.serves(self.plane.host.verb(name))

    @contextmanager
    def untimed(self):
        wanted, self.wanted = self.wanted, ()
        try:
            yield
        finally:
            self.wanted = wanted

    def __call__(self, name, case="", /, *, cwd=None, db=None, **arguments):
        verb, cwd = self.plane.host.verb(name), cwd or self.world.worktree(ME)
        arguments = json.loads(json.dumps(arguments, default=str))
        if not self.times(name):
            return self.in_process(verb, arguments, cwd, db)
        with self.watching("broker", self.broker, name) as used:
            result = self.timed((name, case), verb, arguments, cwd, db)
        if self.broker:
            costs = self.costs[name, case]
            costs[-1] = costs[-1]._replace(cpu=costs[-1].cpu + used[0])
        return result

    def timed(self, call, verb, arguments, cwd, db):
        raise NotImplementedError

    def in_process(self, verb, arguments, cwd, db):
        with ExitStack() as stack:
            plane = stack.enter_context(Plane.open(db, repo=cwd)) if db else self.plane.at(cwd)
            result = verb(plane, **verb.parse(arguments))
            return b"".join(result).decode() if isinstance(result, Iterator) else dump(result)

    def agent(self, name):
        def send(case, _, payload):
            return self("hook", case, agent="claude", payload=payload)

        return Agent(self.world.worktree(name), send)

    @contextmanager
    def watching(self, server, pid, during):
        """Yields a list, which afterwards holds the CPU time and peak memory of the server meanwhile."""
        before, used = usage(pid)[0], []
        yield used
        cpu, alone, together = usage(pid)
        used += [max(cpu - before, 0), alone]
        for what, peak in (((server, ""), alone), ((server, " with its children"), together)):
            if peak > self.peaks.get(what, (0,))[0] + 1:
                self.peaks[what] = peak, during


class Commands(Client):
    interface, rounds = "command", 1

    def _word(self, value):
        if not isinstance(value, Mapping):
            return str(value)
        (file := self.world.scratch / f"{os.urandom(4).hex()}.json").write_text(json.dumps(value))
        return str(file)

    def _words(self, verb, arguments):
        options, positional = [], []
        for field in (field for field in verb.fields if field.name in arguments):
            value = arguments[field.name]
            words = [self._word(each) for each in (value if isinstance(value, list) else [value])]
            flag = field.param.flag or "--" + field.name.rstrip("_").replace("_", "-")
            if field.positional:
                positional += words
            else:
                options += [flag] if isinstance(value, bool) else [f"{flag}={word}" for word in words]
        return [verb.name, *options, *positional]

    def timed(self, call, verb, arguments, cwd, db):
        words = [
            OUR_BIN / "interlock",
            "--json",
            *(["--db", db] if db else []),
            *self._words(verb, arguments),
        ]
        done = run(words, cwd, ok=(0, 2), env=os.environ)
        self.costs[call].append(Cost(done.seconds, done.cpu_seconds, done.peak_mb))
        if verb.traits.get("passthrough"):
            return done.code
        result = done.out if verb.name == "export" else json.loads(done.out)
        return result["text"] if isinstance(result, dict) and [*result] == ["text"] else result


class Hooks(Client):
    interface, rounds = "hook", 5

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.callback(self._control, "--stop")

    def serves(self, verb):
        return verb.name == "hook"

    def _control(self, flag):
        return run([HOOK, flag], self.world.root, ok=(0, 1), env=os.environ).out

    def timed(self, call, verb, arguments, cwd, db):
        if not (pid := int(self._control("--pid") or 0)):
            call = ("hook", "that starts the server")
        with self.watching("hook server", pid, call[1]) as used:
            done = run([HOOK, arguments["agent"]], cwd, stdin=arguments["payload"], env=os.environ)
        self.costs[call].append(Cost(done.seconds, done.cpu_seconds + used[0], used[1]))
        return done.out


class Tools(Client):
    interface = "MCP"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        flags = ["--allow-commands", *(f"--allow-env={name}" for name in KEYS)]
        server = connect(OUR_BIN / "interlock-mcp", self.world.worktree(ME), *flags, env=os.environ)
        self.connection = self.enter_context(server)
        self.listed = {tool["name"] for tool in self.connection.request("tools/list")["tools"]}

    def serves(self, verb):
        return verb.tool in self.listed

    def request(self, call, method, /, **params):
        with self.watching("MCP server", self.connection.pid, call[0]) as used:
            started = time.perf_counter()
            result = self.connection.request(method, **params)
            wall = time.perf_counter() - started
        self.costs[call].append(Cost(wall, *used))
        return result

    def timed(self, call, verb, arguments, cwd, db):
        given = {name.rstrip("_"): value for name, value in arguments.items()}
        result = self.request(call, "tools/call", name=verb.tool, arguments=given)["content"][0]["text"]
        with suppress(ValueError):  # some results are plain text
            result = json.loads(result)
        return result[verb.traits["wrap"]] if "wrap" in verb.traits else result


class Profiled(Client):
    """The library, warm after its first round. Prints where the last round of each call went."""

    interface, rounds = "library", 2

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.profiles = {}
        self.callback(self._report)

    def timed(self, call, verb, arguments, cwd, db):
        self.profiles[call] = profile = cProfile.Profile()
        started, before = time.perf_counter(), self._cpu()
        result = profile.runcall(self.in_process, verb, arguments, cwd, db)
        self.costs[call].append(Cost(time.perf_counter() - started, self._cpu() - before, 0.0))
        return result

    @staticmethod
    def _cpu():
        return time.process_time() + sum(os.times()[2:4])

    def _report(self):
        for call, profile in self.profiles.items():
            ours = Counter()
            for (file, _, function), (_, calls, _, seconds, _) in pstats.Stats(profile).stats.items():
                if Path(file).name == "subprocess.py" or any(
                    p.startswith("interlock") for p in Path(file).parts
                ):
                    ours[f"{calls:8} {'/'.join(Path(file).parts[-2:])}:{function}"] = seconds
            print(f"\n{self.world.folder.name}: {' '.join(call)}\n      ms    calls")
            for line, seconds in ours.most_common(25):
                print(f"{seconds * 1000:8.1f} {line}")
