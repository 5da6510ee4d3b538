"""How Interlock merges the files that git could not, in the history of real projects.

Replays each merge commit. For every file in a known language on which git's line merge conflicts, it compares
Interlock's result with what the person committed: the *same* but for white space, the same lines in another
*order*, or *different*. With --show, it prints each of the last kind as a diff, to be read.

    python benchmarks/merge_history.py CLONE... [--merges 2000] [--show]
"""

import argparse
import difflib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from interlock import Plane
from interlock_git import trees
from interlock_git.repo import Repo, repo_of
from interlock_git.text import merge_lines
from interlock_merge.standalone import merge_alone
from support import table

VERDICTS = ("same", "order", "different")


def conflicted_files(plane: Plane, limit: int) -> Iterator[tuple[str, str, list[bytes]]]:
    """Each as its merge commit, its path, and the base, both sides and the person's result."""
    repo = repo_of(plane)
    merges = repo.text("rev-list", "--min-parents=2", "--max-parents=2", "--parents", f"-{limit}", "HEAD")
    for line in merges.splitlines():
        made, left, right = line.split()
        bases = repo.merge_bases(left, right)
        if len(bases) != 1:
            continue
        for path in sorted(changed(repo, bases[0], left) & changed(repo, bases[0], right)):
            if plane.extractor(path) and (result := repo.read(made, path)) is not None:
                versions = [repo.read(commit, path) or b"" for commit in (bases[0], left, right)]
                if merge_lines(*versions).conflicts:
                    yield made, path, [*versions, result]


def changed(repo: Repo, base: str, side: str) -> set[str]:
    return {delta.path for delta in trees.diff(repo, base, side) if delta.new and delta.new.regular}


def compare(ours: bytes, theirs: bytes) -> str:
    if b"".join(ours.split()) == b"".join(theirs.split()):
        return "same"
    lines = [
        Counter(b"".join(line.split()).rstrip(b",") for line in text.split(b"\n")) for text in (ours, theirs)
    ]
    return "different" if any((lines[0] - lines[1]) + (lines[1] - lines[0])) else "order"


def replay(plane: Plane, limit: int, show: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    for commit, path, (*versions, made) in conflicted_files(plane, limit):
        merged = merge_alone(plane, path, versions, ("left", "right"), 7, 0)
        counts["files"] += 1
        if merged.tier != "conflict":
            verdict = compare(merged.content, made)
            counts[f"{merged.tier} {verdict}"] += 1
            if show and verdict == "different":
                texts = (text.decode(errors="replace").splitlines(True) for text in (merged.content, made))
                print(*difflib.unified_diff(*texts, f"{merged.tier} {path}", commit[:10], n=2), sep="")
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--merges", type=int, default=2000, help="how many of the newest to replay")
    parser.add_argument("--show", action="store_true")
    arguments = parser.parse_args()
    rows = []
    for clone in arguments.clones:
        with Plane.open(repo=clone, db=":memory:") as plane:
            counts = replay(plane, arguments.merges, arguments.show)
        tiers = [[counts[f"{tier} {verdict}"] for verdict in VERDICTS] for tier in ("certain", "trial")]
        merged, different = sum(map(sum, tiers)), sum(tier[-1] for tier in tiers)
        shares = (
            f"{merged} ({merged / max(counts['files'], 1):.0%})",
            f"{different} ({different / max(merged, 1):.0%})",
        )
        rows.append(
            (clone.name, counts["files"], shares[0], *(" / ".join(map(str, t)) for t in tiers), shares[1])
        )
    split = " / ".join(VERDICTS)
    table(
        ("project", "files that git refuses", "merged", f"certain: {split}", f"trial: {split}", "different"),
        rows,
    )


if __name__ == "__main__":
    main()
