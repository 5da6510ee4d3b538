"""Of the CooperBench pairs that `land` lands, how often the first can be undone: against `git revert`.

Each pair lands with its own tests, as in cooperbench.py. It is then undone two ways. *Side by side* is the
history that `land` made. *On top* has the same trees, but the second feature is a plain commit after the
first, so nothing shows what it was like without the first.

An undo is *right* if the second feature's tests pass on it, and the first's code is gone: no file has any
word more often than on the second's own branch. It is *exact* if it is that branch's tree.

    python benchmarks/undo.py DATASET TASK=CLONE... --check 'pytest -q {tests}' [--keep FOLDER]
"""

import argparse
import json
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pairs
from cooperbench import OWN, PATCHES, land
from support import OUR_BIN, git, median_ms, run, table

BESIDE, ON_TOP = "side by side", "on top"
EXACT, RIGHT, WRONG, REFUSED = "exact", "right", "wrong", "refused"
GOAL = 0.9


class Undone(NamedTuple):
    task: str
    way: str
    ours: str
    git: str
    seconds: float


def landed_pairs(task: pairs.Task, repository: Path, check: str) -> Iterator[tuple[Sequence[str], str]]:
    """Each pair that lands, and the commit. A kept folder has the answers, and each landing's store."""
    if not repository.exists():
        pairs.prepare(task, repository, PATCHES[OWN])
    for pair in task.pairs():
        ref = f"refs/replayed/{'-'.join(pair)}"
        if not git(repository, "for-each-ref", ref):
            pairs.start_over(task, repository)
            test = pairs.command_for(check, task.test_files(pair))
            results = land(repository, pair, ["--test", test, "--allow", "weaker-tests"]).results
            git(repository, "update-ref", ref, "main" if results == ["landed", "landed"] else task.base)
        if git(repository, "rev-list", ref, f"^{task.base}"):
            yield pair, git(repository, "rev-parse", ref)


def words(repository: Path, commit: str, path: str) -> Counter[str]:
    text = git(repository, "show", f"{commit}:{path}") if git(repository, "ls-tree", commit, path) else ""
    return Counter(re.findall(r"\w+", text))


def verdict(repository: Path, judge: pairs.Judge, tip: str, second: str) -> str:
    if git(repository, "rev-parse", "main") == tip:
        return REFUSED
    differ = git(repository, "diff", "--name-only", "--no-renames", second, "main").splitlines()
    is_gone = all(words(repository, "main", path) <= words(repository, second, path) for path in differ)
    if not (is_gone and judge.is_right(repository, [second])):
        return WRONG
    return RIGHT if differ else EXACT


def undo(
    task: pairs.Task,
    repository: Path,
    pair: Sequence[str],
    tip: str,
    way: str,
    check: str,
    judge: pairs.Judge,
) -> Undone:
    first, second = pair
    store = Path(tempfile.mkdtemp(dir=repository.parent)) / "store.db"
    if way == BESIDE:
        shutil.copy(f"{repository}-{'-'.join(pair)}.db", store)
    else:
        tip = git(repository, "commit-tree", "-p", first, "-m", second, f"{tip}^{{tree}}")

    def reset() -> None:
        pairs.start_over(task, repository)
        git(repository, "clean", "-q", "-d", "-f")
        if way == ON_TOP:  # the reflog must show where the fast-forward began
            git(repository, "reset", "-q", "--hard", tip)
            git(repository, "reset", "-q", "--hard", task.base)
            git(repository, "merge", "-q", "--ff-only", first)
        git(repository, "reset", "-q", "--hard", tip)

    reset()
    files = [each for each in task.test_files(pair) if git(repository, "ls-tree", second, each)]
    command = [OUR_BIN / "interlock", "--db", store, "undo", first, "--test", pairs.command_for(check, files)]
    done = run([*command, "--json"], repository, ok=(0, 2))
    shutil.rmtree(store.parent)
    ours, report = verdict(repository, judge, tip, second), json.loads(done.out)
    if (ours == REFUSED) != (done.code == 2):
        raise SystemExit(f"{task.name} {pair}: the report and the branch disagree: {done.out}")
    reset()
    run(["git", "revert", "--no-edit", first], repository, ok=(0, 1))
    theirs = verdict(repository, judge, tip, second)
    print(task.name, *pair, way, theirs, ours, report["reason"], file=sys.stderr, flush=True)
    return Undone(task.name, way, ours, theirs, done.seconds)


def report(found: Sequence[Undone], way: str) -> None:
    def cell(outcomes: Sequence[str]) -> str:
        counts = Counter(outcomes)
        return f"{counts[EXACT] + counts[RIGHT]} ({counts[EXACT]}) / {counts[WRONG]} / {counts[REFUSED]}"

    def row(name: str, part: Sequence[Undone]) -> list[object]:
        cells = cell([each.git for each in part]), cell([each.ours for each in part])
        return [name, len(part), *cells, median_ms([each.seconds for each in part])]

    print(f"{way.capitalize()}, as right (exact) / wrong / refused:", end="\n\n")
    rows = [row(task, [e for e in found if e.task == task]) for task in dict.fromkeys(e.task for e in found)]
    table(("task", "pairs", "`git revert`", "`interlock undo`", "median ms"), [*rows, row("all", found)])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    pairs.add_arguments(parser)
    parser.add_argument("--way", choices=(BESIDE, ON_TOP), action="append", help="undo only this way")
    parser.add_argument("--keep", type=Path, help="keep the landed pairs in this folder, for the next run")
    arguments = parser.parse_args()
    if not arguments.check:
        parser.error("--check is required")
    ways, found = arguments.way or (BESIDE, ON_TOP), list[Undone]()
    with ExitStack() as stack:
        scratch = arguments.keep or stack.enter_context(
            tempfile.TemporaryDirectory(prefix="interlock-benchmark-")
        )
        (folder := Path(scratch).resolve()).mkdir(exist_ok=True)
        for task in pairs.tasks_of(arguments):
            repository, judge = folder / task.name.replace(" ", "-"), pairs.Judge(task, arguments.check)
            for pair, tip in landed_pairs(task, repository, arguments.check):
                found += [undo(task, repository, pair, tip, way, arguments.check, judge) for way in ways]
    for way in ways:
        report([each for each in found if each.way == way], way)
    beside = [each.ours in (EXACT, RIGHT) for each in found if each.way == BESIDE]
    sys.exit(any(each.ours == WRONG for each in found) or sum(beside) < GOAL * len(beside))


if __name__ == "__main__":
    main()
