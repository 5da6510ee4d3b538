"""Admission over MCP, beside claim-plane's server: latency beside live intents, and a race for files.

python benchmarks/mcp_server.py CLAIM_PLANE_BIN
"""

import argparse
import json
import random
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from support import ENV, OUR_BIN, git, median_ms, modules, p99_ms, peak_mb, repository, table, timed

SAMPLES = 60
CLIENTS, FILES, ROUNDS = 8, 100, 3
ADMIT_GOALS, RACE_GOAL = {1000: 10}, 2  # the least speed ratios; for admit, by the number of live intents


class Connection:
    """A bare JSON-RPC client, so that neither server is charged for a client's library."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self.pid, self.input, self.output = process.pid, process.stdin, process.stdout
        hello = {"name": "benchmark", "version": "1"}
        self.request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=hello)

    def request(self, method: str, **params: Any) -> Any:
        self.input.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode())
        self.input.write(b"\n")
        self.input.flush()
        while "id" not in (reply := self.receive()):
            pass
        assert "error" not in reply and not reply["result"].get("isError"), reply
        return reply["result"]

    def receive(self) -> Any:
        return json.loads(self.output.readline())

    def call(self, tool: str, /, **arguments: Any) -> Any:
        return json.loads(self.request("tools/call", name=tool, arguments=arguments)["content"][0]["text"])

    def admit(self, name: str, path: str, base: str) -> bool:
        intent = {
            "intent_id": name,
            "task_id": name,
            "owner": f"agent-{name}",
            "base_revision": base,
            "base_commit": base,
            "lease_seconds": 3600,
            "operations": [{"access": "write", "kind": "file", "identifier": path}],
        }
        return bool(self.call("admit_change_intent", intent=intent)["allowed"])


@contextmanager
def connect(
    executable: Path, folder: Path, *flags: object, env: dict[str, str] = ENV
) -> Iterator[Connection]:
    command = [executable, *map(str, flags)]
    with subprocess.Popen(
        command, cwd=folder, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        yield Connection(child)


def _sample(client: Connection, size: int, number: int, base: str) -> float:
    """Every other request meets a holder. An admitted one is released, so the size stays."""
    name, free = f"probe-{size}-{number}", number % 2 == 0
    path = f"src/new/{name}.py" if free else f"src/held/pkg{number % 100}/mod{number}.py"
    started = time.perf_counter()
    allowed = client.admit(name, path, base)
    seconds = time.perf_counter() - started
    assert allowed == free, (name, allowed)
    client.call("release_intent", intent_id=name)
    return seconds


def latency(servers: dict[str, Path], folder: Path, base: str, sizes: list[int]) -> None:
    rows = []
    with ExitStack() as stack:
        clients = {
            name: stack.enter_context(connect(path, folder, "--db", folder.parent / f"{name}.db"))
            for name, path in servers.items()
        }
        for held, size in zip([0, *sizes], sizes, strict=False):
            if size > 1000:  # filling claim-plane's store takes quadratic time
                clients.pop("claim-plane", None)
            for client in clients.values():
                for n in range(held, size):
                    assert client.admit(f"held-{n}", f"src/held/pkg{n % 100}/mod{n}.py", base)
            turns = [[_sample(c, size, n, base) for c in clients.values()] for n in range(SAMPLES)]
            ours, *theirs = (median_ms(seconds) for seconds in zip(*turns, strict=True))
            peak, *their_peak = (peak_mb(client.pid) for client in clients.values())
            beside = [theirs[0], *their_peak, theirs[0] / ours] if theirs else [""] * 3
            rows.append([f"{size:,}", ours, peak, *beside, ADMIT_GOALS.get(size, "")])
    table(["active intents", "Interlock, ms", "MB", "claim-plane, ms", "MB", "ratio", "goal"], rows)


def _compete(client: Connection, who: int, turn: int, base: str) -> list[tuple[str, str, bool, float]]:
    results = []
    for n in random.Random(who).sample(range(FILES), FILES):
        name, path, started = f"race-{turn}-{who}-{n}", f"src/pkg{n // 50}/mod{n}.py", time.perf_counter()
        results.append((name, path, client.admit(name, path, base), time.perf_counter() - started))
    return results


def _race(clients: list[Connection], turn: int, base: str) -> tuple[float, float]:
    """Every client asks for every file, in an order of its own. Gives decisions a second, and the p99."""
    results: list[tuple[str, str, bool, float]] = []
    with ThreadPoolExecutor(CLIENTS) as pool:
        rounds = (clients, range(CLIENTS), [turn] * CLIENTS, [base] * CLIENTS)
        seconds = timed(lambda: [results.extend(part) for part in pool.map(_compete, *rounds)])
    winners = Counter(path for _, path, allowed, _ in results if allowed)
    assert len(winners) == FILES and set(winners.values()) == {1}, "a file must have exactly one winner"
    for name in (name for name, _, allowed, _ in results if allowed):
        clients[0].call("release_intent", intent_id=name)
    return len(results) / seconds, p99_ms([result[3] for result in results])


def race(servers: dict[str, Path], folder: Path, base: str) -> None:
    with ExitStack() as stack:
        groups = {
            name: [
                stack.enter_context(connect(path, folder, "--db", folder.parent / f"{name}-race.db"))
                for _ in range(CLIENTS)
            ]
            for name, path in servers.items()
        }
        turns = [[_race(clients, turn, base) for clients in groups.values()] for turn in range(ROUNDS)]
        peaks = {name: max(peak_mb(client.pid) for client in clients) for name, clients in groups.items()}
    middle = [sorted(results)[ROUNDS // 2] for results in zip(*turns, strict=True)]
    rows = [
        [name, rate, p99, peaks[name], rate / middle[-1][0], RACE_GOAL if name == "Interlock" else ""]
        for name, (rate, p99) in zip(servers, middle, strict=True)
    ]
    table(
        [
            f"{CLIENTS} clients, {FILES} files",
            "decisions a second",
            "p99, ms",
            "MB a server",
            "ratio",
            "goal",
        ],
        rows,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claim_plane_bin", type=Path)
    parser.add_argument("--only", choices=["latency", "race"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1000, 10_000])
    options = parser.parse_args()
    theirs = options.claim_plane_bin.resolve() / "claim-plane-mcp"
    servers = {"Interlock": OUR_BIN / "interlock-mcp", "claim-plane": theirs}
    with repository(modules(FILES)) as folder:
        base = git(folder, "rev-parse", "HEAD")
        if options.only != "race":
            latency(servers, folder, base, options.sizes)
        if options.only != "latency":
            race(servers, folder, base)


if __name__ == "__main__":
    main()
