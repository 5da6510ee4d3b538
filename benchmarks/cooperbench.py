"""How many pairs of independently written features land together: `git merge` against `interlock land`.

Each pair is replayed two ways. With *own tests*, each branch holds a feature and its tests. With *old tests*,
it holds the feature alone. The test command runs the test files that the pair's tests belong in.

A pair is *landed* when the target holds both branches, and *right* when each feature's tests, applied alone
to the result, pass. Without --check, only merging is counted.

    python benchmarks/cooperbench.py DATASET TASK=CLONE... --check 'pytest -q {tests}' [--chart FILE.svg]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pairs
from support import ENV, OUR_BIN, git, run, table

OWN, OLD, ALONE = "own tests", "old tests", "alone"
PATCHES = {OWN: ("feature.patch", "tests.patch"), OLD: ("feature.patch",)}


class Landing(NamedTuple):
    results: list[str]  # of `interlock land`, for each feature
    why: str
    runs: list[float]  # the seconds of each test run on work that was to land
    extra_runs: list[float]  # and of each that only looked for a reason for approval


class Replay(NamedTuple):
    task: str
    way: str
    features: Sequence[str]
    landing: Landing
    ours: str = ""  # right, wrong, landed (unjudged) or refused
    git: str = ""


def replay(task: pairs.Task, check: str | None, ways: Sequence[str]) -> list[Replay]:
    found, judge = [], pairs.Judge(task, check) if check else None
    with tempfile.TemporaryDirectory(prefix="interlock-benchmark-") as scratch:
        for way in ways:
            repository = Path(scratch).resolve() / way.replace(" ", "-")
            pairs.prepare(task, repository, PATCHES[OLD if way == OLD else OWN])
            for features in [(each,) for each in task.features] if way == ALONE else task.pairs():
                found.append(attempt(task, repository, way, features, check, judge))
                last = found[-1]
                print(task.name, way, *features, last.git, last.ours, last.landing.why, file=sys.stderr)
    return found


def attempt(
    task: pairs.Task,
    repository: Path,
    way: str,
    features: Sequence[str],
    check: str | None,
    judge: pairs.Judge | None,
) -> Replay:
    def outcome() -> str:
        merged = git(repository, "branch", "--merged", "main", "--format=%(refname:short)").split()
        if not set(features) <= set(merged):
            return "refused"
        return "landed" if not judge else "right" if judge.is_right(repository, features) else "wrong"

    pairs.start_over(task, repository)
    files = [each for each in task.test_files(features) if way != OLD or (repository / each).exists()]
    options = ["--test", pairs.command_for(check or "true", files)]
    options += [] if way == ALONE else ["--allow", "weaker-tests"]
    options += [] if check else ["--allow", "untested-merge"]
    landing = land(repository, features, options)
    if way == ALONE:
        return Replay(task.name, way, features, landing)
    ours = outcome()
    pairs.start_over(task, repository)
    for branch in features:
        run(["git", "merge", "-q", "--no-edit", branch], repository, ok=(0, 1, 128))
    return Replay(task.name, way, features, landing, ours, outcome())


def land(repository: Path, features: Sequence[str], options: Sequence[str]) -> Landing:
    store = f"{repository}-{'-'.join(features)}.db"  # its own, so that no attempt knows of another
    command = [str(OUR_BIN / "interlock"), "--db", store, "land", *features, *options, "--json"]
    with tempfile.TemporaryFile("w+") as out:
        with subprocess.Popen(
            command, cwd=repository, env=ENV, stdin=subprocess.DEVNULL, stdout=out, stderr=subprocess.PIPE
        ) as process:
            assert process.stderr
            said = [(time.perf_counter(), line.decode()) for line in process.stderr]
        said.append((time.perf_counter(), ""))
        out.seek(0)
        if process.returncode not in (0, 2):
            raise SystemExit(f"{command} failed:\n{out.read()}{''.join(line for _, line in said)}")
        results = json.load(out)["results"]
    runs: tuple[list[float], list[float]] = ([], [])
    for (start, line), (end, _) in pairwise(said):
        if line.startswith("Testing "):
            runs[not line.startswith(("Testing main +", "Testing main:"))].append(end - start)
    why = "; ".join(each["reason"] for each in results if not each["landed"])
    return Landing([each["result"] for each in results], why, *runs)


def report(replays: Sequence[Replay], way: str) -> None:
    def cell(outcomes: Sequence[str]) -> str:
        counts = Counter(outcomes)
        return str(counts["landed"] or f"{counts['right']} / {counts['wrong']}")

    def row(name: str, found: Sequence[Replay]) -> list[object]:
        asked = sum("needs_approval" in each.landing.results for each in found)
        landed = [cell([each.git for each in found]), cell([each.ours for each in found])]
        if way == ALONE:
            landed = [str(sum(each.landing.results == ["landed"] for each in found))]
        usual = [seconds for each in found for seconds in each.landing.runs]
        extra = [seconds for each in found for seconds in each.landing.extra_runs]
        return [name, len(found), *landed, asked, *(f"{len(x)} in {sum(x):.0f} s" for x in (usual, extra))]

    print(f"{way.capitalize()}:" if way == ALONE else f"With {way}, as right / wrong:", end="\n\n")
    tasks = dict.fromkeys(each.task for each in replays)
    rows = [row(task, [each for each in replays if each.task == task]) for task in tasks]
    head = ("features", "landed") if way == ALONE else ("pairs", "`git merge`", "`interlock land`")
    table(("task", *head, "need approval", "test runs", "extra runs"), [*rows, row("all", replays)])
    if way != ALONE:
        print(
            f"Wrong, and refused by git: {sum(r.ours == 'wrong' and r.git == 'refused' for r in replays)}\n"
        )


def chart(replays: Sequence[Replay]) -> str:
    """Bars that read on a light page and a dark one."""
    label, span, y, parts = 130, 340, 0, []
    for way, title in ((OWN, "Each feature brings its tests"), (OLD, "Neither brings a test")):
        found = [each for each in replays if each.way == way]
        parts.append(
            f'<text x="0" y="{y + 16}" font-weight="600">{title}: pairs landed, of {len(found)}</text>'
        )
        y += 26
        for name, colour, counts in (
            ("git merge", "#8b949e", Counter(each.git for each in found)),
            ("interlock land", "#1f6feb", Counter(each.ours for each in found)),
        ):
            right, wrong = (span * counts[each] / len(found) for each in ("right", "wrong"))
            figures = f"{counts['right']} right, {counts['wrong']} wrong"
            parts += [
                f'<text x="0" y="{y + 17}" font-family="monospace" font-size="12">{name}</text>',
                f'<rect x="{label}" y="{y}" width="{span}" height="24" opacity="0.15"/>',
                f'<rect x="{label}" y="{y}" width="{right:.1f}" height="24" fill="{colour}"/>',
                f'<rect x="{label + right:.1f}" y="{y}" width="{wrong:.1f}" height="24" fill="#e5534b"/>',
                f'<text x="{label + span + 8}" y="{y + 17}">{figures}</text>',
            ]
            y += 30
        y += 10
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="640" height="{y - 10}" role="img"'
        ' font-family="sans-serif" font-size="14" fill="#768390">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    pairs.add_arguments(parser)
    parser.add_argument(
        "--way",
        choices=(OWN, OLD, ALONE),
        action="append",
        help="replay only this way; `alone` lands each feature with its tests, with no reason waived",
    )
    parser.add_argument("--jobs", type=int, default=1, help="how many tasks to replay at once")
    parser.add_argument("--json", type=Path, help="write each pair's outcomes here")
    parser.add_argument("--chart", type=Path, help="draw the totals in this SVG file")
    arguments = parser.parse_args()
    if arguments.chart and (arguments.way or not arguments.check):
        parser.error("--chart needs --check, and every way")
    ways = arguments.way or (OWN, OLD, ALONE)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        by_task = pool.map(lambda task: replay(task, arguments.check, ways), pairs.tasks_of(arguments))
        replays = [each for found in by_task for each in found]
    for way in ways:
        report([each for each in replays if each.way == way], way)
    if arguments.json:
        rows = [each._asdict() | {"landing": each.landing._asdict()} for each in replays]
        arguments.json.write_text(json.dumps(rows, indent=1))
    if arguments.chart:
        arguments.chart.write_text(chart(replays))


if __name__ == "__main__":
    main()
