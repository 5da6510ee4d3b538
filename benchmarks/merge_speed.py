"""How long one file takes to merge once Interlock is loaded, and how that grows with the file.

In each file both sides edit the same places, spread evenly, so that git's line merge conflicts. In the last
two rows both edit every function, and one side reformats the whole file while the other edits it.

Parses are cached, so no merge is timed twice. *Cold* is a file of which nothing has been seen. *Warm* follows
it with the same base and left side and a new right side, as when an agent edits again.

    python benchmarks/merge_speed.py [--lines 3000]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from itertools import count, islice

from interlock_git.text import merge_lines
from interlock_merge.engine.output import Markers
from interlock_merge.files import merge_versions
from interlock_treesitter import extractor_for
from interlock_treesitter.parsing import MAX_BYTES
from support import median_ms, table

Case = tuple[str, list[bytes], bytes]  # a path, the three versions and their merge
MakeCase = Callable[[int, int, str], Case]  # from its lines, its first number and the right side's word

FIRST_NUMBERS = count(100_000, 100_000)  # so that no two files have a unit in common
DENSE = "Python, every function"
EDITS_PER_1000_LINES = 4
# A file is `head`, a unit for each number, and `tail`. An edit puts `added` in the unit's {} slots.
SHAPES = {
    "Python functions": (
        "a.py",
        "",
        "def step{n}(value{x}):\n    total = scale(value, {n}{x})\n    return total\n\n\n",
        ", %s",
        "",
    ),
    "one Python class": (
        "a.py",
        "class Steps:\n",
        "    def step{n}(self{x}):\n        total = scale({n}{x})\n        return total\n\n",
        ", %s",
        "",
    ),
    "one Python function": ("a.py", "def steps():\n", "    total{n} = scale({n}{x})\n", ", %s", ""),
    "TypeScript": (
        "a.ts",
        "",
        "export function step{n}(value: number{x}) {{\n  return scale(value{x});\n}}\n\n",
        ", %s",
        "",
    ),
    "Go": (
        "a.go",
        "package steps\n\n",
        "func Step{n}(value int) int {{\n\treturn scale(value{x})\n}}\n\n",
        ", %s",
        "",
    ),
    "flat JSON": ("a.json", "{\n", '  "key{n}": "value {n}",\n{x}', '  "%s": 1,\n', '  "last": 0\n}\n'),
    "YAML": ("a.yaml", "", "job{n}:\n  run: make {n}\n  os: linux\n{x}", "  %s: 1\n", ""),
    "text with no grammar": ("a.less", "", ".step{n} {{\n  top: {n}px;\n{x}}}\n\n", "  %s: 1;\n", ""),
}


def build(shape: str, lines: int, first: int, *sides: str, dense: bool = False) -> bytes:
    _, head, unit, added, tail = SHAPES[shape]
    height = unit.count("\n")
    every = 1 if dense else 1000 // EDITS_PER_1000_LINES // height

    def extra(n: int) -> str:
        return "".join(added % f"{side}{n}" for side in sides) if n % every == 0 else ""

    units = (unit.format(n=first + n, x=extra(n)) for n in range(lines // height))
    return (head + "".join(units) + tail).encode()


def both_edit(shape: str, lines: int, first: int, right: str, dense: bool = False) -> Case:
    *versions, merged = (
        build(shape, lines, first, *sides, dense=dense) for sides in ((), ["left"], [right], ["left", right])
    )
    return SHAPES[shape][0], versions, merged


def reformat_against_edit(lines: int, first: int, right: str) -> Case:
    def reformat(text: bytes) -> bytes:
        return text.replace(b"    ", b"  ").replace(b" = ", b"=")

    base, edited = build("Python functions", lines, first), build("Python functions", lines, first, right)
    return "a.py", [base, reformat(base), edited], reformat(edited)


def cpu_seconds(name: str, case: Case) -> float:
    path, versions, expected = case
    started = time.process_time()
    merged = merge_versions(extractor_for(path), versions, Markers("left", "right"))
    seconds = time.process_time() - started
    if not merge_lines(*versions).conflicts or merged.content != expected:
        raise SystemExit(f"{name} did not merge as it should")
    return seconds


def measure(name: str, make: MakeCase, lines: int, repeats: int) -> tuple[float, float]:
    """Milliseconds, cold and warm."""
    cold, warm = [], []
    for first in islice(FIRST_NUMBERS, repeats):
        cold.append(cpu_seconds(name, make(lines, first, "right")))
        warm.append(cpu_seconds(name, make(lines, first, "later")))
    return median_ms(cold), median_ms(warm)


def past_the_limits() -> None:
    extractor = extractor_for("a.json")
    large = b"[\n" + b"".join(b'  "%030d",\n' % n for n in range(MAX_BYTES // 30)) + b"%b]\n"
    deep = b"[\n" * 1000 + b"%b" + b"]\n" * 1000
    rows = []
    for name, frame in ((f"over {MAX_BYTES:,} bytes", large), ("1,000 levels deep", deep)):
        versions = [frame % value for value in (b"0\n", b"1\n", b"2\n")]
        started = time.perf_counter()
        merged = merge_versions(extractor, versions, Markers("left", "right"))
        rows.append((name, (time.perf_counter() - started) * 1000))
        if merged.content != merge_lines(*versions).text:
            raise SystemExit(f"a file {name} did not get the line merge")
    table(("past the limits", "ms until it is refused"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--lines", type=int, default=3000)
    lines = parser.parse_args().lines
    rows = []
    cases: dict[str, MakeCase] = {shape: partial(both_edit, shape) for shape in SHAPES}
    cases[DENSE] = partial(both_edit, "Python functions", dense=True)
    cases["Python, reformat against edit"] = reformat_against_edit
    for name, case in cases.items():
        times = 5 if name == DENSE else 10  # ten times as many changes would be past the memory limit
        measure(name, case, 100, 1)  # loads the language
        small, large = measure(name, case, lines, 5), measure(name, case, lines * times, 2)
        rows.append((name, *small, lines * times, *large, large[0] / small[0]))
    head = (f"CPU ms at {lines:,} lines, cold", "warm", "more lines", "cold", "warm", "ratio, cold")
    table(("file", *head), rows)
    past_the_limits()


if __name__ == "__main__":
    main()
