"""How long one file takes to merge once Interlock is loaded, and how that grows with the file.

In each file both sides edit the same places, spread evenly, so that git's line merge conflicts.

    python benchmarks/merge_speed.py [--lines 3000]
"""

import argparse
import time
from collections.abc import Callable

from interlock_git.text import merge_lines
from interlock_merge.engine.output import Markers
from interlock_merge.files import MAX_BYTES, merge_versions
from interlock_treesitter import extractor_for
from support import median_ms, table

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


def build(shape: str, lines: int, *sides: str) -> bytes:
    _, head, unit, added, tail = SHAPES[shape]
    height = unit.count("\n")
    every = 1000 // EDITS_PER_1000_LINES // height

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


def measure(shape: str, lines: int, repeats: int) -> float:
    extractor = extractor_for(SHAPES[shape][0])
    versions = [build(shape, lines, *sides) for sides in ((), ("left",), ("right",))]

    def merge() -> bytes:
        return merge_versions(extractor, versions, Markers("left", "right")).content

    if not merge_lines(*versions).conflicts or merge() != build(shape, lines, "left", "right"):
        raise SystemExit(f"{shape} at {lines} lines did not merge as it should")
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
    for shape in SHAPES:
        small, large = measure(shape, lines, 7), measure(shape, lines * 10, 3)
        rows.append((shape, small, large, large / small))
    table(("file", f"CPU ms at {lines:,} lines", f"at {lines * 10:,}", "ratio"), rows)
    past_the_limits()


if __name__ == "__main__":
    main()
