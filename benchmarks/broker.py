"""Brokered reads and writes beside claim-plane's, over the socket, with durability on.

    python benchmarks/broker.py CLAIM_PLANE_BIN [--files 3000 30000] [--requests 10]

Each figure is the median time from connecting to having the reply. Every write goes to a file that was not
touched before, and the brokers take turns, so that a busy machine slows them alike. After three rounds, a
broker that has spent over 20 s on requests sits the others out. Memory is the broker's own, without its git
children, and needs Linux.
"""

import argparse
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from support import ENV, OUR_BIN, git, median_ms, module, modules, peak_mb, repository, run, table, write

SECRETS = {
    prefix + name: name.lower()
    for prefix in ("CLAIM_PLANE_", "INTERLOCK_")
    for name in ("BROKER_TOKEN", "OBSERVATION_KEY", "BROKER_KEY")
}
KINDS = ("read_file", "write_file", "replace_lines", "new file", "search_text")
LEAST_ROUNDS, MOST_SECONDS = 3, 20


class Served:
    def __init__(self, root: Path, place: Path, start: float, pid: int) -> None:
        self.root, self.place, self.start, self.pid = root, place, start, pid
        self.seconds: dict[str, list[float]] = {kind: [] for kind in KINDS}

    def call(self, op: str, **arguments: object) -> dict[str, Any]:
        line = json.dumps({"op": op, "token": SECRETS["CLAIM_PLANE_BROKER_TOKEN"], **arguments}) + "\n"
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(self.place))
            client.sendall(line.encode())
            reply: dict[str, Any] = json.loads(client.makefile("rb").readline())
        return reply

    def timed(self, kind: str, op: str = "", **arguments: object) -> dict[str, Any]:
        began = time.perf_counter()
        reply = self.call(op or kind, **arguments)
        self.seconds[kind].append(time.perf_counter() - began)
        assert reply["ok"], reply
        return reply

    def round(self, n: int, paths: list[str]) -> None:
        read, whole, part = paths[3 * n : 3 * n + 3]
        assert self.timed("read_file", path=read)["content"] == module(3 * n)
        self.timed("write_file", path=whole, content=(changed := module(3 * n + 1, 9)))
        self.timed("replace_lines", path=part, start_line=3, end_line=3, content="    return 0\n")
        self.timed("new file", "write_file", path=f"src/new{n}.py", content=changed)
        assert (self.root / whole).read_text() == (self.root / f"src/new{n}.py").read_text() == changed
        assert (self.root / part).read_text().splitlines()[2] == "    return 0"

    def search(self, count: int) -> None:
        assert len(self.timed("search_text", query=f"def step_{count - 1}_0(")["matches"]) == 1

    def catches_an_edit(self, paths: list[str]) -> bool:
        """One of the same size, to another file than the one asked for."""
        file = self.root / paths[-1]
        file.write_text((text := file.read_text()).replace("total", "TOTAL"))
        caught = not self.call("read_file", path=paths[0])["ok"]
        file.write_text(text)
        return caught


@contextmanager
def served(program: Path, root: Path, *flags: str) -> Iterator[Served]:
    place, declared = root.with_suffix(".sock"), root.with_suffix(".json")
    operations = [{"access": "write", "kind": "file", "identifier": "src/**"}]
    intent = {"intent_id": "w", "owner": "o", "base_revision": git(root, "rev-parse", "HEAD")}
    declared.write_text(json.dumps(intent | {"operations": operations}))
    tool = [str(program), "--db", str(root.with_suffix(".db"))]
    run([*tool, "admit", declared], root)
    words = [*tool, "broker-serve", "w", "s", "--root", str(root), "--socket", str(place), *flags]
    began = time.perf_counter()
    with subprocess.Popen(words, cwd=root, env=ENV | SECRETS, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout and "}\n" in iter(child.stdout.readline, ""), f"{program} did not start"
            yield Served(root, place, time.perf_counter() - began, child.pid)
        finally:
            child.terminate()  # a shell's background job ignores SIGINT


def compare(theirs: Path, count: int, requests: int) -> None:
    files = modules(count)
    paths = list(files)
    with repository({}) as repo, ExitStack() as stack:
        write(repo, files)
        git(repo, "-c", "core.bigFileThreshold=1", "add", "-A")  # into one pack, as in a clone
        git(repo, "-c", "gc.auto=0", "commit", "-qm", "Add the modules")
        git(repo, "worktree", "add", "-q", "--detach", repo.parent / "theirs")
        git(repo, "worktree", "add", "-q", "--detach", repo.parent / "ours")
        os.sync()
        brokers = [
            stack.enter_context(served(theirs / "claim-plane", repo.parent / "theirs")),
            stack.enter_context(served(OUR_BIN / "interlock", repo.parent / "ours")),
            stack.enter_context(served(OUR_BIN / "interlock", repo, "--watch", "sweep")),
        ]
        for n in range(requests):
            for broker in brokers:
                if n < LEAST_ROUNDS or sum(map(sum, broker.seconds.values())) < MOST_SECONDS:
                    broker.round(n, paths)
        for broker in brokers:
            broker.search(count)
            assert broker.catches_an_edit(paths), f"{broker.root.name} missed an out-of-band edit"
        report(count, brokers)


def report(count: int, brokers: list[Served]) -> None:
    times = {kind: [median_ms(broker.seconds[kind]) for broker in brokers] for kind in KINDS}
    times["start"] = [broker.start * 1000 for broker in brokers]
    times["peak memory, MB"] = [peak_mb(broker.pid) for broker in brokers]
    head = [f"{count:,} files", "claim-plane ms", "Interlock ms", "ratio", "`--watch sweep` ms", "ratio"]
    print("Rounds, by column:", *(len(broker.seconds["read_file"]) for broker in brokers))
    table(head, [[kind, a, b, a / b, c, a / c] for kind, (a, b, c) in times.items()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claim_plane_bin", type=Path)
    parser.add_argument("--files", type=int, nargs="+", default=[3000])
    parser.add_argument("--requests", type=int, default=10)
    given = parser.parse_args()
    for size in given.files:
        compare(given.claim_plane_bin.absolute(), size, given.requests)
