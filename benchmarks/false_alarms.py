"""How often the merge checks object to merges that people made.

Replays the newest merge commits of each clone, skipping those where one side changed nothing. An alarm is
*borne out* if the person's merge commit differs from ours in a file that the alarm names. Any other is
*unexplained*: a false alarm, or a fault that the project shipped. Read each to tell which.

    python benchmarks/false_alarms.py CLONE... [--merges 300]
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

from interlock import Plane
from interlock_git import trees
from interlock_git.process import run
from interlock_git.repo import repo_of
from interlock_merge.commits import merge_commits

ALARMS = ("duplicate", "dangling", "signature", "migration")
COLUMNS = ("merges", "borne out", "unexplained", "lockfile")


def replay(plane: Plane, limit: int) -> Counter[str]:
    repo, counts = repo_of(plane), Counter[str]()
    for line in repo.text("rev-list", "--min-parents=2", "--max-parents=2", "--parents", "HEAD").splitlines():
        made, left, right = line.split()
        bases = repo.merge_bases(left, right)
        if not bases or any(repo.tree(side) == repo.tree(bases[0]) for side in (left, right)):
            continue
        result = merge_commits(plane, left, right)
        counts["merges"] += 1
        counts["lockfile"] += any(conflict.kind == "lockfile" for conflict in result.conflicts)
        if alarms := [conflict for conflict in result.conflicts if conflict.kind in ALARMS]:
            amended = {delta.path for delta in trees.diff(repo, result.marked_tree, made)}
            verdicts = ["borne out" if {a.path, a.related} & amended else "unexplained" for a in alarms]
            counts[max(verdicts)] += 1
            for verdict, alarm in zip(verdicts, alarms, strict=True):
                print(f"  {made[:10]} {verdict}: {alarm.message}", flush=True)
        if counts["merges"] == limit:
            break
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--merges", type=int, default=300, help="how many to replay from each clone")
    options = parser.parse_args()
    total = Counter[str]()
    for clone in options.clones:
        with tempfile.TemporaryDirectory() as scratch:  # merging writes objects, so not in the clone itself
            run(Path(scratch), "clone", "--quiet", "--bare", "--shared", "--", str(clone.resolve()), "copy")
            started = time.perf_counter()
            with Plane.open(repo=Path(scratch, "copy")) as plane:
                counts = replay(plane, options.merges)
        figures = ", ".join(f"{counts[column]} {column}" for column in COLUMNS)
        print(f"{clone}: {figures} ({time.perf_counter() - started:.0f} s)", flush=True)
        total += counts
    print("total:", ", ".join(f"{total[column]} {column}" for column in COLUMNS))
    print(f"unexplained: {total['unexplained'] / max(total['merges'], 1):.2%} of merges")


if __name__ == "__main__":
    main()
