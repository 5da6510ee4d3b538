"""How many broken uses the merge checks find in real code.

For a seeded sample of each clone's functions, methods and types, one side renames the name in every file
while the other adds a copy of another file that uses it. Only names with one definition are drawn.

    python benchmarks/missed_renames.py CLONE... [--samples 20]
"""

import argparse
import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from interlock import Plane
from interlock_git import trees
from interlock_git.repo import repo_of
from interlock_merge.checks import check_changes

KINDS = ("function", "method", "class", "struct", "interface")
MAX_FILES = 30  # a word in more files than this is seldom one thing


def trials(plane: Plane) -> Iterator[tuple[str, str, bool]]:
    """The name, the file that uses it, and whether the checks objected."""
    repo = repo_of(plane)
    head = repo.commit("HEAD")
    readers = {p: e for p in trees.entries(repo, head) if (e := plane.extractor(p)) and e.names.family}
    sources = {path: repo.read(head, path) or b"" for path in readers}
    defined = [(d, path) for path in sources for d in readers[path].outline(sources[path]).definitions]
    counts = Counter(definition.name for definition, _ in defined)
    random.Random(0).shuffle(defined)
    for definition, home in defined:
        name = definition.name
        if counts[name] > 1 or definition.kind not in KINDS or not re.fullmatch(r"\w+", name):
            continue
        word = re.compile(rf"\b{name}\b".encode())
        holders = [
            path for path, source in sources.items() if name.encode() in source and word.search(source)
        ]
        for path in holders if len(holders) <= MAX_FILES else ():
            uses = readers[path].usage(sources[path]).references if path != home else ()
            if any(use.name == name and not use.local and not use.binds for use in uses):
                renamed = {each: word.sub(f"{name}Renamed".encode(), sources[each]) for each in holders}
                copy = str(PurePosixPath(path).with_name(f"copy_{PurePosixPath(path).name}"))
                yield name, path, bool(check_changes(plane, head, renamed, {copy: sources[path]}))
                break


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--samples", type=int, default=20, help="how many names to rename in each clone")
    options = parser.parse_args()
    outcomes = []
    for clone in options.clones:
        with Plane.open(repo=clone) as plane:
            results = [trial for _, trial in zip(range(options.samples), trials(plane), strict=False)]
        missed = [f"{name} in {path}" for name, path, found in results if not found]
        print(f"{clone}: {len(results) - len(missed)} of {len(results)} found", *missed, sep="\n  missed ")
        outcomes += [found for _, _, found in results]
    print(f"total: {sum(outcomes)} of {len(outcomes)} found")


if __name__ == "__main__":
    main()
