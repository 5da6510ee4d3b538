"""Decisions a second on PostgreSQL, for clients on one repository and on one each."""

import argparse
import multiprocessing
import random
import time
import uuid
from collections import Counter
from typing import Any

from interlock import Access, ChangeIntent, Kind, Operation, Plane, Resource
from interlock_postgres.store import PostgresStore
from support import median_ms, p99_ms, table


def client(url: str, namespace: str, name: str, seconds: float, start: Any, results: Any) -> None:
    chance, answers = random.Random(name), []
    with Plane.from_store(PostgresStore(url, namespace)) as plane:
        plane.claim(name, owner=name, claim_type="scope")  # warms up
        start.wait()
        until = time.perf_counter() + seconds
        while (began := time.perf_counter()) < until:
            path = f"src/{chance.randrange(5000)}.py"
            wanted = (Operation(Access.WRITE, Resource(Kind.FILE, path)),)
            asked = ChangeIntent(
                intent_id=f"{name}-{len(answers)}", owner=name, base_revision="a" * 40, operations=wanted
            )
            allowed = plane.admit(asked).allowed
            answers.append((namespace, path, allowed, time.perf_counter() - began))
    results.put(answers)


def measure(url: str, clients: int, repositories: int, seconds: float) -> list[object]:
    context, run = multiprocessing.get_context("fork"), uuid.uuid4().hex
    start, results = context.Barrier(clients + 1), context.Queue()
    for n in range(clients):
        arguments = (url, f"benchmark-{run}-{n % repositories}", f"client{n}", seconds, start, results)
        context.Process(target=client, args=arguments, daemon=True).start()
    start.wait(120)
    began = time.perf_counter()
    answers = [answer for _ in range(clients) for answer in results.get(timeout=120)]
    elapsed = time.perf_counter() - began
    winners = Counter((namespace, path) for namespace, path, allowed, _ in answers if allowed)
    assert winners == {(namespace, path): 1 for namespace, path, _, _ in answers}
    latencies = [latency for *_, latency in answers]
    return [clients, repositories, len(answers) / elapsed, median_ms(latencies), p99_ms(latencies)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="a scratch database: the benchmark leaves its rows there")
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args()
    shapes = [(1, 1), (8, 1), (64, 1), (8, 8), (64, 64)]
    rows = [measure(options.url, *shape, options.seconds) for shape in shapes]
    table(["clients", "repositories", "decisions/s", "median, ms", "p99, ms"], rows)


if __name__ == "__main__":
    main()
