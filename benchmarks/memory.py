"""Shared memory at scale: recall, signals, live sync between two servers, and a server at start and idle.

python benchmarks/memory.py [--memories 100000] [--signals 100000]

The idle and memory figures are read from /proc, so they need Linux.
"""

import argparse
import os
import random
import re
import time
from collections import defaultdict
from contextlib import suppress
from itertools import accumulate, product
from pathlib import Path
from typing import Any

from interlock import Plane
from interlock.codec import digest, stamp
from interlock_memory import inbox, storage, words
from interlock_memory.agents import mark_seen
from interlock_memory.storage import Memory, Scope, Type
from mcp_server import Connection, connect
from support import ENV, OUR_BIN, median_ms, modules, repository, table, timed

CONSTITUTION = "interlock://active_constitution"
SAMPLES = 30
IDLE_SECONDS = 10
BATCH = 8192
AGENTS = 200

_SYLLABLES = ["".join(pair) for pair in product("bdgkmprtvz", "aou")]
VOCABULARY = ["the", "test", "file", "error", "build", *map("".join, product(_SYLLABLES, repeat=3))]


def fill(plane: Plane, count: int) -> list[str]:
    """Notes of 8 to 24 words by Zipf's law, each with an identifier. Stored in batches, to save the syncs."""
    rng = random.Random(1)
    weights = list(accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))
    texts = [
        " ".join([*rng.choices(VOCABULARY, cum_weights=weights, k=rng.randint(8, 24)), f"load_item{n // 4}"])
        for n in range(count)
    ]
    for start in range(0, count, BATCH):
        batch = [
            Memory(
                id=storage.memory_id_of(text, Type.FACT, Scope.REPOSITORY, None),
                content=text,
                type=Type.FACT,
                scope=Scope.REPOSITORY,
                links=tuple(words.code_names(text)),
                author="filler",
            )
            for text in texts[start : start + BATCH]
        ]
        with plane.write() as tx:
            storage.add(tx, batch)
    return texts


def chatter(plane: Plane, count: int) -> None:
    """Signals that nobody has acknowledged, half of them broadcasts. Stored directly, past the rate limit."""
    with plane.write() as tx:
        for n in range(AGENTS):
            mark_seen(tx, plane, f"agent{n}")
        for n in range(count):
            sequence = inbox.SIGNALS.next_id(tx)
            signal = inbox.Signal(
                id=digest(sequence),
                sequence=sequence,
                timestamp=stamp(tx.now()),
                sender="filler",
                recipient="*" if n % 2 else f"agent{n // 2 % AGENTS}",
                type=inbox.SignalType.INFORM,
                content=f"Step {n} is done",
            )
            inbox.deliver(tx, signal)


def swarm(client: Connection) -> list[list[object]]:
    seconds = defaultdict(list)

    def call(tool: str, **arguments: object) -> Any:
        started = time.perf_counter()
        result = client.call(tool, **arguments)
        seconds[tool].append(time.perf_counter() - started)
        return result

    client.call("write_whiteboard", key="warm", value="The first call loads the rules for secrets")
    for agent in (f"agent{n}" for n in range(SAMPLES)):
        call("signal", to="*", content="The schema has changed", sender_id=agent)
        page = [signal["id"] for signal in call("read_signals", agent_id=agent)]
        assert call("wait", agent_id=agent)["reason"] == "signal"
        assert call("ack_signals", signal_ids=page, agent_id=agent)["acknowledged"] == page
        call("write_whiteboard", key=agent, value="The plan", agent_id=agent)
        assert call("read_whiteboard", key=agent)["value"] == "The plan"
        assert len(call("list_agents")) >= AGENTS
    return [row(tool, taken) for tool, taken in seconds.items()]


def start_up(server: Path, folder: Path, env: dict[str, str]) -> list[object]:
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        with connect(server, folder, "--tools", "agent", env=env) as client:
            assert client.request("tools/list")["tools"]
            seconds.append(time.perf_counter() - started)
    return row("from starting a server until its tools are listed", seconds)


def recall(client: Connection, texts: list[str]) -> list[list[object]]:
    rng = random.Random(2)
    targets = rng.sample(texts, SAMPLES)
    kinds = {
        "the commonest word": ["the"] * SAMPLES,
        "four common words": ["tests files errors building"] * SAMPLES,
        "an identifier": [text.split()[-1] for text in targets],
        "a whole memory": targets,
        "40 of the commonest words": [" ".join(rng.sample(VOCABULARY[:60], 40)) for _ in targets],
    }
    found = []
    for kind, queries in kinds.items():
        seconds = []
        for query in queries:
            started = time.perf_counter()
            results = [hit["content"] for hit in client.call("recall", query=query)]
            seconds.append(time.perf_counter() - started)
            assert len(results) == 5 and all(set(words.terms(query)) & set(words.terms(r)) for r in results)
            assert kind != "a whole memory" or results[0] == query
            assert kind != "an identifier" or results[0].endswith(query)
        found.append(row(f"recall: {kind}", seconds))
    deep = [timed(lambda text=text: client.call("recall", query=text, deep=True)) for text in targets]
    return [*found, row("recall: a whole memory, deep", deep)]


def row(what: str, seconds: list[float]) -> list[object]:
    return [what, median_ms(seconds), max(seconds) * 1000]


def live_sync(learner: Connection, listener: Connection) -> list[list[object]]:
    learner.call("learn", content="The first call loads the rules for secrets")
    listener.request("resources/subscribe", uri=CONSTITUTION)
    learning, hearing = [], []
    for n in range(SAMPLES):
        time.sleep(0.1 + n % 7 / 300)  # out of step with the store's polling
        started = time.perf_counter()
        learner.call("learn", content=f"The build of step {n} reads the test file")
        learning.append(time.perf_counter() - started)
        assert listener.receive()["params"]["uri"] == CONSTITUTION
        hearing.append(time.perf_counter() - started)
    assert (
        f"step {SAMPLES - 1} " in listener.request("resources/read", uri=CONSTITUTION)["contents"][0]["text"]
    )
    return [row("learn", learning), row("from sending learn until the other server's client hears", hearing)]


def _cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # as from clock_getcpuclockid, so ended threads count too


def _scanner_of(pid: int) -> int:
    """The process that searches for secrets is the server's only child."""
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{pid}\n" in status.read_text():
                return int(status.parent.name)
    raise SystemExit("the server has no scanner")


def resident(processes: dict[str, int]) -> None:
    before = {name: _cpu_seconds(pid) for name, pid in processes.items()}
    time.sleep(IDLE_SECONDS)
    found = []
    for name, pid in processes.items():
        peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
        found.append([name, (_cpu_seconds(pid) - before[name]) / IDLE_SECONDS * 100, int(peak) / 1024])
    table(["idle server", "% of a core", "peak MB"], found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--signals", type=int, default=100_000)
    options = parser.parse_args()
    with repository(modules(10)) as folder, Plane.open(repo=folder) as plane:
        env = ENV | {"XDG_DATA_HOME": str(folder.parent / "data")}
        os.environ.update(env)
        texts, server = fill(plane, options.memories), OUR_BIN / "interlock-mcp"
        started = start_up(server, folder, env)
        with connect(server, folder, env=env) as learner, connect(server, folder, env=env) as listener:
            found = recall(learner, texts) + live_sync(learner, listener)
            who = [timed(lambda: learner.request("tools/call", name="who_am_i")) for _ in range(SAMPLES)]
            edit = {"plane": plane, "intent_id": "agent", "paths": ["src/pkg0/mod0.py"]}
            news = [timed(lambda: plane.host.hook.interlock_news(**edit)) for _ in range(200)][1:]
            found += [row("who_am_i", who), row("news for a hook, with nothing to say", news)]
            chatter(plane, options.signals)
            found += [*swarm(learner), started]
            table([f"beside {options.memories:,} memories", "median, ms", "worst, ms"], found)
            resident(
                {
                    "subscribed": listener.pid,
                    "not subscribed, after learning": learner.pid,
                    "its scanner, which ends when idle": _scanner_of(learner.pid),
                }
            )


if __name__ == "__main__":
    main()
