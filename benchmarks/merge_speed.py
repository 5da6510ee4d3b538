"""How long one file takes to merge once Interlock is loaded, and how that grows with the file.

In each file both sides edit the same places, spread evenly, so that git's line merge conflicts. In the last
two rows both edit every function, and one side reformats the whole file while the other edits it.

    python benchmarks/merge_speed.py [--lines 3000]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

from interlock_git.text import merge_lines
from interlock_merge.engine.output import Markers
from interlock_merge.files import merge_versions
from interlock_treesitter import extractor_for
from interlock_treesitter.parsing import MAX_BYTES
from support import median_ms, table

Case = tuple[str, list[bytes], bytes]  # a path, the three versions and their merge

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
}


def build(shape: str, lines: int, *sides: str, dense: bool = False) -> bytes:
    _, head, unit, added, tail = SHAPES[shape]
    height = unit.count("\n")
    every = 1 if dense else 1000 // EDITS_PER_1000_LINES // height

    def extra(n: int) -> str:
        return "".join(added % f"{side}{n}" for side in sides) if n % every == 0 else ""

    return (head + "".join(unit.format(n=n, x=extra(n)) for n in range(lines // height)) + tail).encode()


def cpu_ms(action: Callable[[], object], repeats: int) -> float:
    samples = []
    for _ in range(repeats):
        started = time.process_time()
        action()
        samples.append(time.process_time() - started)
    return median_ms(samples)


def both_edit(shape: str, lines: int, dense: bool = False) -> Case:
    versions = [build(shape, lines, *sides, dense=dense) for sides in ((), ("left",), ("right",))]
    return SHAPES[shape][0], versions, build(shape, lines, "left", "right", dense=dense)


def reformat_against_edit(lines: int) -> Case:
    def reformat(text: bytes) -> bytes:
        return text.replace(b"    ", b"  ").replace(b" = ", b"=")

    base, edited = build("Python functions", lines), build("Python functions", lines, "right")
    return "a.py", [base, reformat(base), edited], reformat(edited)


def measure(name: str, case: Case, repeats: int) -> float:
    path, versions, expected = case
    extractor = extractor_for(path)

    def merge() -> bytes:
        return merge_versions(extractor, versions, Markers("left", "right")).content

    if not merge_lines(*versions).conflicts or merge() != expected:
        raise SystemExit(f"{name} did not merge as it should")
    return cpu_ms(merge, repeats)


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
    table(("past the limits", "ms until the line merge has answered"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--lines", type=int, default=3000)
    lines = parser.parse_args().lines
    rows = []
    cases: dict[str, Callable[[int], Case]] = {shape: partial(both_edit, shape) for shape in SHAPES}
    cases[DENSE] = partial(both_edit, "Python functions", dense=True)
    cases["Python, reformat against edit"] = reformat_against_edit
    for name, case in cases.items():
        times = 5 if name == DENSE else 10  # ten times as many changes would be past the memory limit
        small, large = measure(name, case(lines), 5), measure(name, case(lines * times), 2)
        rows.append((name, small, lines * times, large, large / small))
    table(("file", f"CPU ms at {lines:,} lines", "more lines", "CPU ms", "ratio"), rows)
    past_the_limits()


if __name__ == "__main__":
    main()
