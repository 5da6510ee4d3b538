"""How Interlock merges the files that git could not, in the history of real projects.

Replays each merge commit. For every text file on which git's line merge conflicts, lockfiles aside, it
compares Interlock's result with what the person committed: the *same* but for white space, the same lines in
another *order*, or *different*. A conflict that recurs in several merges counts once. --show prints each
different result of a tier as a diff, to be read.

    python benchmarks/merge_history.py CLONE... [--merges 2000] [--keep FOLDER] [--only GLOB] [--show TIER]
"""

import argparse
import difflib
import pickle
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from interlock import Plane
from interlock_git import trees
from interlock_git.repo import Repo, repo_of
from interlock_git.text import is_binary, merge_lines
from interlock_merge.checks.conventions import conventions
from interlock_merge.standalone import merge_alone
from support import table

VERDICTS = ("same", "order", "different")
FEW = 10  # kinds of file with fewer conflicts share a row

Conflicted = tuple[str, str, list[bytes]]  # commit, path; the base, both sides and the person's result


def conflicted_files(repo: Repo, limit: int) -> Iterator[Conflicted]:
    merges = repo.text("rev-list", "--min-parents=2", "--max-parents=2", "--parents", f"-{limit}", "HEAD")
    seen = set()
    for line in merges.splitlines():
        made, left, right = line.split()
        bases = repo.merge_bases(left, right)
        if len(bases) != 1 or bases[0] in (left, right):
            continue
        for path in sorted(changed(repo, bases[0], left) & changed(repo, bases[0], right)):
            if (
                PurePosixPath(path).name in conventions().lockfiles
                or (result := repo.read(made, path)) is None
            ):
                continue
            versions = [repo.read(commit, path) or b"" for commit in (bases[0], left, right)]
            key = versions[0], frozenset(versions[1:])
            if key not in seen and not any(map(is_binary, versions)) and merge_lines(*versions).conflicts:
                seen.add(key)
                yield made, path, [*versions, result]


def kept_files(plane: Plane, limit: int, kept: Path | None) -> list[Conflicted]:
    """Finding the conflicts takes longer than merging them, so a rerun reads them from a file."""
    if kept and kept.exists():
        return list(pickle.loads(kept.read_bytes()))
    files = list(conflicted_files(repo_of(plane), limit))
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(pickle.dumps(files))
    return files


def changed(repo: Repo, base: str, side: str) -> set[str]:
    return {delta.path for delta in trees.diff(repo, base, side) if delta.new and delta.new.regular}


def compare(ours: bytes, theirs: bytes) -> str:
    if b"".join(ours.split()) == b"".join(theirs.split()):
        return "same"
    lines = [
        Counter(b"".join(line.split()).rstrip(b",") for line in text.split(b"\n")) for text in (ours, theirs)
    ]
    return "different" if any((lines[0] - lines[1]) + (lines[1] - lines[0])) else "order"


def outcome(plane: Plane, file: Conflicted, show: str | None) -> str:
    commit, path, (*versions, made) = file
    merged = merge_alone(plane, path, versions, ("left", "right"), 7, 0)
    if merged.tier == "conflict":
        return "conflict"
    verdict = compare(merged.content, made)
    if merged.tier == show and verdict == "different":
        ours, theirs = (text.decode(errors="replace").splitlines(True) for text in (merged.content, made))
        print(*difflib.unified_diff(ours, theirs, f"{merged.tier} {path}", commit[:10], n=2), sep="")
    return f"{merged.tier} {verdict}"


def report(title: str, groups: Mapping[str, Counter[str]]) -> None:
    rows = []
    for name, counts in [*groups.items(), ("all", sum(groups.values(), Counter[str]()))]:
        tiers = [[counts[f"{tier} {verdict}"] for verdict in VERDICTS] for tier in ("certain", "trial")]
        merged, different = sum(map(sum, tiers)), sum(tier[-1] for tier in tiers)
        shares = (
            f"{merged} ({merged / max(counts.total(), 1):.0%})",
            f"{different} ({different / max(merged, 1):.0%})",
        )
        rows.append((name, counts.total(), shares[0], *(" / ".join(map(str, t)) for t in tiers), shares[1]))
    split = " / ".join(VERDICTS)
    table(
        (title, "files that git refuses", "merged", f"certain: {split}", f"trial: {split}", "different"), rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--merges", type=int, default=2000, help="how many of the newest to replay")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the conflicted files for the next run")
    parser.add_argument("--only", default="*", help="a glob for the paths to merge")
    parser.add_argument("--show", choices=("certain", "trial"))
    arguments = parser.parse_args()
    projects: defaultdict[str, Counter[str]] = defaultdict(Counter)
    kinds: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for clone in arguments.clones:
        kept = arguments.keep and arguments.keep / f"{clone.name}-{arguments.merges}.pickle"
        with Plane.open(repo=clone, db=":memory:") as plane:
            for file in kept_files(plane, arguments.merges, kept):
                if fnmatch(file[1], arguments.only):
                    found = outcome(plane, file, arguments.show)
                    projects[clone.name][found] += 1
                    kinds[PurePosixPath(file[1]).suffix or PurePosixPath(file[1]).name][found] += 1
    report("project", projects)
    common = {kind: counts for kind, counts in sorted(kinds.items()) if counts.total() >= FEW}
    others = sum((counts for kind, counts in kinds.items() if kind not in common), Counter[str]())
    report("kind", common | {"others": others})


if __name__ == "__main__":
    main()
