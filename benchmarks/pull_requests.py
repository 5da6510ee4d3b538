"""Whether the pairs of features that `interlock land` lands also get through a forge that squashes.

The forge is plain git on a bare remote that rejects pushes to main. Each feature brings its own tests.
With Interlock: `pr` for both, squash the first, `pr` again, squash the second. By hand: push both
branches, and squash one after the other. A pair gets through if neither squash conflicts.

    python benchmarks/pull_requests.py DATASET TASK=CLONE... --check 'pytest -q {tests}'
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pairs
from cooperbench import OWN, PATCHES, land
from support import OUR_BIN, git, median_ms, run, table

PROTECTION = "#!/bin/sh\n! grep -q ' refs/heads/main$'\n"


class Replay(NamedTuple):
    task: str
    tree: str | None  # that `land` gave, if it landed both
    ours: str | None = None  # the forge's tree after `pr`, if both got through
    by_hand: str | None = None
    stacked: bool = False
    seconds: Sequence[float] = ()  # of each `pr`


class Forge:
    def __init__(self, task: pairs.Task, clone: Path) -> None:
        self._base, self._clone, self.bare = task.base, clone, clone.with_name("forge.git")
        git(clone.parent, "clone", "-q", "--bare", "--shared", task.clone, self.bare)
        git(clone, "remote", "add", "origin", self.bare)
        hook = self.bare / "hooks/pre-receive"
        hook.write_text(PROTECTION)
        hook.chmod(0o755)

    def start_over(self) -> None:
        """Recorded test results stay, so that `pr` need not repeat the run of `land`."""
        for folder, refs in ((self.bare, "refs/heads"), (self._clone, "refs/remotes")):
            deletions = git(folder, "for-each-ref", "--format=delete %(refname)", refs)
            run(["git", "update-ref", "--stdin"], folder, stdin=deletions and f"{deletions}\n")
        git(self.bare, "update-ref", "refs/heads/main", self._base)
        git(self._clone, "reset", "-q", "--hard", self._base)
        git(self._clone, "reflog", "expire", "--expire=all", "--all")

    def squash(self, branch: str) -> str | None:
        """The new tree of main, or None on a conflict."""
        merged = run(["git", "merge-tree", "--write-tree", "main", branch], self.bare, ok=(0, 1))
        if merged.code:
            return None
        commit = git(self.bare, "commit-tree", "-p", "main", "-m", f"Squash {branch}", merged.out.strip())
        git(self.bare, "update-ref", "refs/heads/main", commit)
        return merged.out.strip()


def replay(task: pairs.Task, check: str, most: int | None) -> Iterator[Replay]:
    with tempfile.TemporaryDirectory(prefix="interlock-benchmark-") as scratch:
        clone = pairs.prepare(task, Path(scratch).resolve() / "clone", PATCHES[OWN])
        forge = Forge(task, clone)
        for features in islice(task.pairs(), most):
            options = [
                "--test",
                pairs.command_for(check, task.test_files(features)),
                "--allow",
                "weaker-tests",
            ]
            forge.start_over()
            found = Replay(task.name, None)
            if land(clone, features, options).results == ["landed", "landed"]:
                found = found._replace(tree=git(clone, "rev-parse", "main^{tree}"))
                found = by_hand(clone, forge, features, through_pr(clone, forge, features, options, found))
            print(*features, *found[:5], file=sys.stderr)
            yield found


def through_pr(
    clone: Path, forge: Forge, features: Sequence[str], options: Sequence[str], found: Replay
) -> Replay:
    forge.start_over()
    command = [OUR_BIN / "interlock", "--db", f"{clone}-pr-{'-'.join(features)}.db", "pr", *options, "--json"]
    tree = None
    for feature, names in zip(features, (features, ()), strict=True):
        done = run([*command, *names], clone, ok=(0, 2))
        results = {each["name"]: each for each in json.loads(done.out)["results"]}
        stacked = found.stacked or any(each["into"] != "main" for each in results.values())
        found = found._replace(stacked=stacked, seconds=(*found.seconds, done.seconds))
        if (
            done.code
            or results[feature]["into"] != "main"
            or not (tree := forge.squash(results[feature]["branch"]))
        ):
            print(done.out, file=sys.stderr)
            return found
    return found._replace(ours=tree)


def by_hand(clone: Path, forge: Forge, features: Sequence[str], found: Replay) -> Replay:
    forge.start_over()
    git(clone, "push", "-q", "origin", *features)
    return found._replace(by_hand=forge.squash(features[0]) and forge.squash(features[1]))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    pairs.add_arguments(parser)
    parser.add_argument("--most", type=int, help="replay only this many pairs of each task")
    arguments = parser.parse_args()
    if not arguments.check:
        parser.error("--check is needed")
    tasks = pairs.tasks_of(arguments)
    replays = [each for task in tasks for each in replay(task, arguments.check, arguments.most)]

    def row(name: str, found: Sequence[Replay]) -> list[object]:
        landed = [each for each in found if each.tree]
        counts = [
            sum(bool(each.by_hand) for each in landed),
            sum(bool(each.ours) for each in landed),
            sum(each.ours == each.tree for each in landed),
            sum(each.stacked for each in landed),
        ]
        return [name, len(found), len(landed), *counts]

    rows = [row(task.name, [each for each in replays if each.task == task.name]) for task in tasks]
    head = ("task", "pairs", "`land` lands", "by hand", "through `pr`", "to the same tree", "stacked")
    table(head, [*rows, row("all", replays)])
    if timed := [each.seconds for each in replays if each.ours]:
        first, second = map(median_ms, zip(*timed, strict=True))
        print(f"Median of `pr`: {first:.0f} ms for both, and {second:.0f} ms after the first squash.")
    if any(each.ours != each.tree for each in replays):
        raise SystemExit("Some pairs that `land` lands did not reach the same tree through `pr`.")


if __name__ == "__main__":
    main()
