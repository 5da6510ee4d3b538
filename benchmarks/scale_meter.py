"""What a call costs a server and its children. Reads /proc, so it needs Linux."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from support import peak_mb


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float


def _children(pid):
    """By their parent's id, as `task/*/children` is not in every kernel."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if _fields(stat.parent.name)[1] == str(pid):
                yield int(stat.parent.name)


def _fields(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def usage(pid):
    """CPU seconds so far, children included; and peak memory since the last look, alone and with them."""
    cpu, peaks = 0.0, []
    for each in (pid, *_children(pid)) if pid else ():
        with suppress(OSError, IndexError):  # it has just ended
            cpu += time.clock_gettime(~each << 3 | 2)  # as from clock_getcpuclockid
            cpu += sum(map(int, _fields(each)[13:15])) / os.sysconf("SC_CLK_TCK")
            peaks.append(peak_mb(each))
            Path(f"/proc/{each}/clear_refs").write_text("5")  # starts the peak afresh
    return cpu, sum(peaks[:1]), sum(peaks)
