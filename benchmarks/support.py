"""What the benchmarks share: scratch repositories, timing, and one way to report."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

OUR_BIN = Path(sys.executable).parent
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Benchmark"), ("EMAIL", "benchmark@example.invalid"))
}


class Run(NamedTuple):
    code: int
    out: str
    seconds: float
    peak_mb: float


def run(command: Sequence[object], cwd: Path, *, stdin: str = "", ok: Sequence[int] = (0,)) -> Run:
    """A whole process: its wall time and peak memory. Any other status than `ok` ends the benchmark."""
    with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as out:
        given.write(stdin)
        given.seek(0)
        with tempfile.TemporaryFile("w+") as err:
            started = time.perf_counter()
            child = subprocess.Popen(
                list(map(str, command)), cwd=cwd, env=ENV, stdin=given, stdout=out, stderr=err
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - started
            child.returncode = os.waitstatus_to_exitcode(status)
            out.seek(0)
            err.seek(0)
            if child.returncode not in ok:
                raise SystemExit(
                    f"{command} exited {child.returncode}:\n{out.read()[-2000:]}{err.read()[-2000:]}"
                )
        unit = 2**20 if sys.platform == "darwin" else 2**10
        return Run(child.returncode, out.read(), seconds, usage.ru_maxrss / unit)


def git(folder: Path, *args: object) -> str:
    return run(["git", *args], folder).out.strip()


def write(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def module(number: int, functions: int = 8) -> str:
    return "\n\n".join(
        f"def step_{number}_{n}(value: int) -> int:\n    total = value + {n}\n    return total * {number}\n"
        for n in range(functions)
    )


def modules(count: int) -> dict[str, str]:
    return {f"src/pkg{n // 50}/mod{n}.py": module(n) for n in range(count)}


@contextmanager
def repository(files: Mapping[str, str]) -> Iterator[Path]:
    """A repository on `main` with one commit. Its parent folder is scratch space too."""
    with tempfile.TemporaryDirectory(prefix="interlock-benchmark-") as scratch:
        folder = Path(scratch).resolve() / "repo"
        folder.mkdir()
        write(folder, files)
        git(folder, "init", "-q", "-b", "main")
        git(folder, "add", "-A")
        git(folder, "-c", "gc.auto=0", "commit", "-q", "--allow-empty", "-m", "Start")
        yield folder


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def median_ms(seconds: Sequence[float]) -> float:
    return statistics.median(seconds) * 1000


def p99_ms(seconds: Sequence[float]) -> float:
    return statistics.quantiles(seconds, n=100)[98] * 1000


def table(head: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints Markdown, ready for the manual."""
    for row in (head, ["---"] * len(head), *rows):
        cells = (
            f"{cell:,.{0 if cell >= 100 else 1 if cell >= 10 else 2}f}" if isinstance(cell, float) else cell
            for cell in row
        )
        print("| " + " | ".join(map(str, cells)) + " |")
    print(flush=True)
