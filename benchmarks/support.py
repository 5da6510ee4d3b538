"""What the benchmarks share: scratch repositories, timing, and one way to report."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

OUR_BIN = Path(sys.executable).parent
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Benchmark"), ("EMAIL", "benchmark@example.invalid"))
}


# Linux counts the starter's memory in a command's peak, so a small process starts it and reports on it.
_METER = """
import os, sys, time
report = int(sys.argv[1])
os.set_inheritable(report, False)
started = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ, setsigdef=[13, 25]), 0)
cost = time.perf_counter() - started, used.ru_maxrss, used.ru_utime + used.ru_stime
os.write(report, b"%d %f %d %f" % (os.waitstatus_to_exitcode(status), *cost))
"""


class Run(NamedTuple):
    code: int
    out: str
    seconds: float
    peak_mb: float  # of the largest one process, be it the command or a child that it waited for
    cpu_seconds: float


def run(
    command: Sequence[object],
    cwd: Path,
    *,
    stdin: str = "",
    ok: Sequence[int] = (0,),
    env: Mapping[str, str] = ENV,
) -> Run:
    """A whole process, and what it cost. Any other status than `ok` ends the benchmark."""
    with ExitStack() as stack:
        out, err, report = files = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3)]
        meter = [sys.executable, "-IS", "-c", _METER, *map(str, (report.fileno(), *command))]
        streams = {"input": stdin.encode(), "stdout": out, "stderr": err, "pass_fds": [report.fileno()]}
        subprocess.run(meter, cwd=cwd, env=env, **streams)
        for file in files:
            file.seek(0)
        code, seconds, peak, cpu = map(float, report.read().split() or [127, 0, 0, 0])
        if code not in ok:
            raise SystemExit(f"{command} exited {code:.0f}:\n{out.read()[-2000:]}{err.read()[-2000:]}")
        return Run(int(code), out.read(), seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), cpu)


def peak_mb(pid: int) -> float:
    """The most memory that a running process has held. Needs Linux."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def git(folder: Path, *args: object) -> str:
    done = subprocess.run(["git", *map(str, args)], cwd=folder, env=ENV, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"git {args} exited {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout.strip()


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
