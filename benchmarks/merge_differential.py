"""Whether a certain merge passes the compiler or linter wherever both of its sides do.

A pair is two commits that changed one file soon after each other. The later one's change is made again on the
file as the earlier one found it, so that both start from one base. Only pairs that git's line merge refuses
count. Each file is checked alone, so all versions may get complaints about what they import. A merge *fails*
if it gets a complaint that neither side gets, or gets it more often than the sides account for.

    Python       ruff: syntax, Pyflakes' rules and the order of imports
    TypeScript   the compiler, strict, with unused names reported; needs `typescript` on NODE_PATH
    Go           go/types, and gofmt's order of imports
    Rust         rustc, which stops after name resolution if an import is missing, and rustfmt's order
    Java         javac, through flow analysis

    python benchmarks/merge_differential.py CLONE... [--merges 40] [--keep FOLDER]
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from interlock import Plane
from interlock_git.repo import Repo, repo_of
from interlock_git.text import line_changes, merge_lines
from interlock_merge.engine.diff import match
from interlock_merge.standalone import merge_alone
from support import OUR_BIN, table

CHECKERS = Path(__file__).parent / "checkers"
SUFFIXES = (".py", ".ts", ".go", ".rs", ".java")
VERSIONS = ("base", "left", "right", "merged")
REACH = 6  # how many later commits to a file each one is paired with
MAX_BYTES = 60_000


class Pair(NamedTuple):
    name: str
    path: str
    versions: Sequence[bytes]


def refused_pairs(repo: Repo) -> Iterator[Pair]:
    """The newest first."""
    later: dict[str, list[tuple[str, str, str]]] = defaultdict(list)
    log = repo.text("log", "--no-merges", "--no-renames", "--raw", "--no-abbrev", "--format=%H", "HEAD")
    commit, seen = "", set()
    for line in filter(None, log.splitlines()):
        if not line.startswith(":"):
            commit = line[:8]
        elif line.endswith(SUFFIXES) and (words := line.split(maxsplit=5))[4] == "M":
            _, _, old, new, _, path = words
            for other, before, after in later[path][-REACH:]:
                blobs = repo.blobs([old, new, before, after])
                base, left = blobs.get(old, b""), blobs.get(new, b"")
                if not 0 < len(base) < MAX_BYTES or not {before, after} <= blobs.keys():
                    continue
                right = made_again(blobs[before], blobs[after], base)
                if right and hash((left, right)) not in seen and _refused(base, left, right):
                    seen.add(hash((left, right)))
                    yield Pair(f"{commit}-{other}", path, (base, left, right))
            later[path].append((commit, old, new))


def made_again(before: bytes, after: bytes, base: bytes) -> bytes | None:
    """None unless the base has each line that the change removes, and a line next to each insertion."""
    old, new, lines = (text.split(b"\n") for text in (before, after, base))
    place, done = match(old, lines), len(lines)
    for start, removed, new_start, added in reversed(line_changes(before, after)):
        at = place.get(start - 1)
        if at is None and not removed and start - 2 in place:
            at = place[start - 2] + 1
        if at is None or at + removed > done or lines[at : at + removed] != old[start - 1 :][:removed]:
            return None
        lines[at : at + removed], done = new[new_start - 1 :][:added], at
    return b"\n".join(lines)


def _refused(base: bytes, left: bytes, right: bytes) -> bool:
    ours, theirs = line_changes(base, left), line_changes(base, right)
    near = any(a <= b + m + 3 and b <= a + n + 3 for a, n, *_ in ours for b, m, *_ in theirs)
    return near and bool(merge_lines(base, left, right).conflicts)


def certain_merges(plane: Plane, counts: Counter[str]) -> Iterator[Pair]:
    for pair in refused_pairs(repo_of(plane)):
        suffix = Path(pair.path).suffix
        extractor = plane.extractor(pair.path)
        if extractor and not any(extractor.parse(side).has_error for side in pair.versions[1:]):
            merged = merge_alone(plane, pair.path, pair.versions, ("left", "right"), 7, 0)
            counts[suffix] += 1
            if merged.tier == "certain":
                yield pair._replace(versions=(*pair.versions, merged.content))


def _output(*command: object) -> str:
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return done.stdout + done.stderr


def complaints(suffix: str, files: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """Each as its file and its message."""
    if suffix == ".py":
        found = _output(
            OUR_BIN / "ruff", "check", "--isolated", "--select=F,I", "--output-format=json", *files
        )
        yield from ((each["filename"], f"{each['code']} {each['message']}") for each in json.loads(found))
    elif suffix == ".rs":
        yield from ((str(file), message) for file in files for message in _rust(file))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            if suffix == ".go":  # `go run` would take the files for its own source
                subprocess.run(["go", "build", "-o", f"{scratch}/check", CHECKERS / "check.go"], check=True)
            commands: dict[str, list[str | Path]] = {
                ".ts": ["node", CHECKERS / "check.js"],
                ".go": [f"{scratch}/check"],
                ".java": ["java", "-XX:TieredStopAtLevel=1", CHECKERS / "Check.java"],
            }
            done = subprocess.run([*commands[suffix], *files], stdout=subprocess.PIPE, text=True, check=True)
        yield from (line.partition("\t")[::2] for line in done.stdout.splitlines())


def _rust(file: Path) -> Iterator[str]:
    options = [
        "--edition=2021",
        "--crate-type=lib",
        "--crate-name=a",
        "--emit=metadata",
        "--error-format=short",
    ]
    said = _output("rustc", *options, "--out-dir", file.parent, file)
    yield from re.findall(r"(?m)^\S+:\d+:\d+: ((?:error|warning: unused import)[^:]*: [^:\n]*)", said)
    source = file.read_text(errors="replace")
    tidy = subprocess.run(["rustfmt", "--edition=2021"], input=source, capture_output=True, text=True).stdout
    imports = [re.findall(r"\w+", "".join(re.findall(r"(?m)^use [^;]+;", text))) for text in (source, tidy)]
    if tidy and imports[0] != imports[1]:
        yield "imports are not sorted"


def failures(suffix: str, merges: Sequence[Pair], folder: Path) -> dict[Path, list[str]]:
    """By the folder that has its versions, each failing merge's own complaints."""
    files: list[list[Path]] = []
    for number, pair in enumerate(merges):
        home = folder / f"{suffix[1:]}-{number}-{pair.name}"
        files.append([home / version / Path(pair.path).name for version in VERSIONS])
        for file, content in zip(files[-1], pair.versions, strict=True):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
    said: dict[str, Counter[str]] = defaultdict(Counter)
    for name, message in complaints(suffix, [file for versions in files for file in versions]):
        said[name][re.sub(r"line \d+|\S+:\d+:\d+", "", message.replace(str(Path(name).parent), ""))] += 1
    found = {}
    for versions in files:
        base, left, right, merged = (said[str(file)] for file in versions)
        if own := merged - (left | right | (left + right - base)):
            found[versions[0].parent.parent] = list(own)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--merges", type=int, default=40, help="how many certain merges to take from a clone")
    parser.add_argument("--keep", type=Path, help="leave the versions of each merge in this folder")
    arguments = parser.parse_args()
    merges: dict[str, list[Pair]] = defaultdict(list)
    refused: Counter[str] = Counter()
    for clone in arguments.clones:
        with Plane.open(repo=clone, db=":memory:") as plane:
            for pair in islice(certain_merges(plane, refused), arguments.merges):
                merges[Path(pair.path).suffix].append(pair)
    rows = []
    with tempfile.TemporaryDirectory(prefix="interlock-benchmark-") as scratch:
        for suffix, found in merges.items():
            failed = failures(suffix, found, (arguments.keep or Path(scratch)).resolve())
            for folder, messages in failed.items():
                print(f"{folder.name}: {'; '.join(messages)}")
            rows.append((suffix, refused[suffix], len(found), len(failed)))
    totals = [sum(column) for column in [*zip(*rows, strict=True)][1:]]
    table(("files", "pairs that git refuses", "certain", "certain and failing"), [*rows, ("all", *totals)])


if __name__ == "__main__":
    main()
