"""How many pairs of independently written features land together: `git merge` against `interlock land`.

A pair is *landed* when the target holds both branches, and *right* when each feature's tests, applied alone
to the result, pass. Without --check, only landing is counted.

    python benchmarks/cooperbench.py DATASET TASK=CLONE... --check 'pytest -q {tests}' [--chart FILE.svg]
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pairs
from support import OUR_BIN, git, run, table

GIT, ALONE, TESTED = "git merge", "interlock land", "interlock land --test"
Outcomes = dict[str, str]  # by way of landing: right, wrong, landed (unjudged) or refused


def replay(task: pairs.Task, check: str | None) -> dict[str, Outcomes]:
    with tempfile.TemporaryDirectory(prefix="interlock-benchmark-") as name:
        scratch = Path(name).resolve()
        repository = pairs.prepare(task, scratch / "repo")
        found = {}
        for pair in task.pairs():
            judge = check and pairs.test_command(task, pair, check, scratch)
            label = f"{task.name}: {' + '.join(pair)}"
            found[label] = {way: attempt(task, repository, pair, way, judge) for way in (GIT, ALONE, TESTED)}
            print(label, *found[label].values(), file=sys.stderr, flush=True)
        return found


def attempt(task: pairs.Task, repository: Path, pair: Sequence[str], way: str, judge: str | None) -> str:
    git(repository, "reset", "-q", "--hard", task.base)
    if way == GIT:
        for branch in pair:
            run(["git", "merge", "-q", "--no-edit", branch], repository, ok=(0, 1))
    else:
        options = ("--test", judge or "true") if way == TESTED else ()
        # A store of its own, so that no attempt knows of another.
        store = repository.parent / f"{'-'.join(pair)}-{len(options)}.db"
        run([OUR_BIN / "interlock", "--db", store, "land", *pair, *options], repository, ok=(0, 2))
    if not set(pair) <= set(
        git(repository, "branch", "--merged", "main", "--format=%(refname:short)").split()
    ):
        return "refused"
    return "landed" if not judge else "right" if pairs.is_right(repository, judge) else "wrong"


def report(results: Sequence[tuple[str, dict[str, Outcomes]]], judged: bool) -> None:
    def cell(outcomes: Sequence[Outcomes], way: str) -> str:
        counts = Counter(outcome[way] for outcome in outcomes)
        return f"{counts['right']} / {counts['wrong']}" if judged else str(counts["landed"])

    groups = [(name, list(found.values())) for name, found in results]
    everything = [outcome for _, outcomes in groups for outcome in outcomes]
    ways = (GIT, ALONE, TESTED)
    print(
        "Landed, as right / wrong:" if judged else "Landed, with no tests to judge; --test is `true`:",
        end="\n\n",
    )
    rows = [
        (name, len(found), *(cell(found, way) for way in ways))
        for name, found in (*groups, ("all", everything))
    ]
    table(("task", "pairs", *(f"`{way}`" for way in ways)), rows)
    if judged:
        ours_alone = sum(o[ALONE] == "wrong" and o[GIT] == "refused" for o in everything)
        print(f"Wrong with no test command, and refused by git: {ours_alone}")


def chart(outcomes: Sequence[Outcomes]) -> str:
    """Bars that read on a light page and a dark one."""
    label, span, row = 170, 380, 34
    parts = [
        f'<text x="0" y="16" font-weight="600">Pairs of features landed and right, of {len(outcomes)}</text>'
    ]
    for index, (way, colour) in enumerate(((GIT, "#8b949e"), (ALONE, "#79b8ff"), (TESTED, "#1f6feb"))):
        right = sum(outcome[way] == "right" for outcome in outcomes)
        y, width = 30 + index * row, span * right / len(outcomes)
        parts += [
            f'<text x="0" y="{y + 17}" font-family="monospace" font-size="12">{way}</text>',
            f'<rect x="{label}" y="{y}" width="{span}" height="24" rx="3" opacity="0.15"/>',
            f'<rect x="{label}" y="{y}" width="{width:.1f}" height="24" rx="3" fill="{colour}"/>',
            f'<text x="{label + span + 8}" y="{y + 17}">{right} ({right / len(outcomes):.0%})</text>',
        ]
    opening = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="640" height="130" role="img"'
        ' font-family="sans-serif" font-size="14" fill="#768390">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    pairs.add_arguments(parser)
    parser.add_argument("--jobs", type=int, default=1, help="how many tasks to replay at once")
    parser.add_argument("--json", type=Path, help="write each pair's outcomes here")
    parser.add_argument("--chart", type=Path, help="draw the totals in this SVG file")
    arguments = parser.parse_args()
    tasks = pairs.tasks_of(arguments)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(lambda task: (task.name, replay(task, arguments.check)), tasks))
    report(results, judged=bool(arguments.check))
    outcomes = {label: outcome for _, found in results for label, outcome in found.items()}
    if arguments.json:
        arguments.json.write_text(json.dumps(outcomes, indent=1))
    if arguments.chart:
        arguments.chart.write_text(chart(list(outcomes.values())))


if __name__ == "__main__":
    main()
