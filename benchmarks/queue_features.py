"""All features of a CooperBench task land at once, with their own tests and the project's whole suite.

python benchmarks/queue_features.py BASELINE DATASET TASK=CLONE... --check 'python -m pytest -x -q'
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pairs
import queues
from queues import BISECT, OURS, SERIAL
from support import git, table


class Outcome(NamedTuple):
    task: str
    queue: str
    results: dict[str, str]
    cells: list[float]
    runs: list[dict[str, object]]


def land_all(task: pairs.Task, kind: str, check: str, baseline: Path, allow: Sequence[str]) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="interlock-benchmark-") as scratch:
        repository = pairs.prepare(task, Path(scratch).resolve() / "repo", ("feature.patch", "tests.patch"))
        meter = queues.Meter(repository.parent / "meter", check)
        # Many features rewrite a test that exists, and the baselines do not ask about that.
        waiver = [f"--allow={each}" for each in ("weaker-tests", *allow)] if kind == OURS else []
        results = queues.make(kind, repository, meter, baseline).land([*task.features, *waiver])
        merged = git(repository, "branch", "--merged", "main", "--format=%(refname:short)").split()
        if {*merged} - {"main"} != {name for name, result in results.items() if result == "landed"}:
            raise SystemExit(f"{task.name}: {kind} reported {results}, and main holds {merged}")
        if not queues.passes(check, repository):
            raise SystemExit(f"{task.name}: the tests fail on what {kind} landed")
        runs = meter.runs()
        landed = sum(result == "landed" for result in results.values())
        cells = [len(results), landed, *meter.cells()]
        return Outcome(task.name, kind, results, cells, [each._asdict() for each in runs])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    queues.add_arguments(parser)
    pairs.add_arguments(parser)
    parser.add_argument("--jobs", type=int, default=1, help="how many landings to run at once")
    parser.add_argument("--allow", action="append", default=[], help="a reason for approval to waive")
    arguments = parser.parse_args()
    if not arguments.check:
        parser.error("--check is required")
    check, kinds = pairs.command_for(arguments.check, []).strip(), arguments.queue or [SERIAL, BISECT, OURS]
    cases = [(task, kind) for task in pairs.tasks_of(arguments) for kind in kinds]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        outcomes = list(
            pool.map(
                lambda case: land_all(*case, check, arguments.baseline.absolute(), arguments.allow), cases
            )
        )
    rows = [[each.task, each.queue, *each.cells] for each in outcomes]
    for kind in kinds:
        rows.append(
            [
                "all",
                kind,
                *map(sum, zip(*(each.cells for each in outcomes if each.queue == kind), strict=True)),
            ]
        )
    table(("task", "queue", "features", "landed", *queues.COST), rows)
    if arguments.json:
        arguments.json.write_text(json.dumps([each._asdict() for each in outcomes], indent=1))


if __name__ == "__main__":
    main()
