"""`interlock logs`."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from textwrap import indent
from typing import Annotated

import attrs

from interlock import InterlockError, Param, Plane, operation
from interlock.errors import InvalidInput
from interlock_run.control import TaskName
from interlock_run.programs import all_programs
from interlock_run.records import UNDER_WAY, Records
from interlock_run.turns import Turn, lines_of
from interlock_secrets.masking import mask

MOST_LINES = 100_000
MOST_CHARACTERS = 10_000_000
_KEY_LINES = 200  # read before the first that is shown, as a private key is known by its first line
_KEY_CHARACTERS = 80 * _KEY_LINES
_PAUSE_SECONDS = 0.2


@attrs.frozen
class Log:
    name: str
    text: str


@attrs.define
class _Reader:
    """Gives each line once."""

    records: Records
    name: str
    describers: dict[str, Callable[[str], str]]
    _turn: int = 1
    _offsets: dict[Path, int] = attrs.Factory(dict)

    def new_lines(self) -> Iterator[str]:
        record = self.records.fetch(self.name)
        for number in range(self._turn, record.turns + 1):
            self._turn = number
            turn = Turn.of(self.records, self.name, self._turn)
            if (begun := turn.begun()) is None:
                continue
            if self._offsets.setdefault(turn.stdout, -1) < 0:
                self._offsets[turn.stdout] = 0
                when = datetime.fromtimestamp(begun.at)
                yield f"--- turn {number}, {begun.program}, {when:%b %d %H:%M:%S}"
                yield from indent(mask(begun.job.prompt), "> ", lambda _: True).splitlines()
            is_whole = self._turn < record.turns or not (record.is_running and self.records.is_live(record))
            for line in self._read(turn.stdout, is_whole=is_whole):
                yield from self.describers.get(begun.program, str.rstrip)(line).splitlines()
            yield from map(str.rstrip, self._read(turn.stderr, is_whole=is_whole))

    def _read(self, path: Path, *, is_whole: bool) -> Iterator[str]:
        with suppress(FileNotFoundError), path.open("rb") as file:
            file.seek(self._offsets.get(path, 0))
            for line in lines_of(file):
                if not (is_whole or line.endswith("\n") or file.peek(1)):
                    return  # it is still being written
                self._offsets[path] = file.tell()
                yield line

    def log(self, lines: int) -> Log:
        kept, size, is_cut = deque[str](), 0, False
        for line in self.new_lines():
            kept.append(line)
            size += len(line)
            is_cut |= size > MOST_CHARACTERS
            while len(kept) > lines + _KEY_LINES or size > MOST_CHARACTERS:
                size -= len(kept.popleft())
        masked = mask("\n".join(kept))
        if is_cut:  # it may start within a key
            masked = masked[_KEY_CHARACTERS:].partition("\n")[2]
        return Log(self.name, "\n".join(deque(masked.split("\n"), lines)))


def _following(reader: _Reader, lines: int) -> Iterator[Log]:
    with suppress(KeyboardInterrupt):
        while True:
            record = reader.records.fetch(reader.name)
            is_last = not (record.state in UNDER_WAY and reader.records.is_live(record))
            if (log := reader.log(lines)).text:
                yield log
            if is_last:
                return
            lines = MOST_LINES
            time.sleep(_PAUSE_SECONDS)


@operation(
    section="Everyday",
    text=True,
    view=lambda log: log.text or f"There is no output of {log.name}.",
    read_only=True,
    operator=True,
)
def logs(
    plane: Plane,
    name: TaskName,
    *,
    follow: Annotated[bool, Param("Go on until the task lands or waits for you.", "-f, --follow")] = False,
    lines: Annotated[int, Param("Only the last so many lines.", "-n, --lines")] = MOST_LINES,
) -> Log | Iterator[Log]:
    """Show what a task's agent was told, and its output."""
    if not 0 <= lines <= MOST_LINES:
        raise InvalidInput(f"--lines must be from 0 to {MOST_LINES:,}", hint="Give a number in that range.")
    records, describers = Records.of(plane), {}
    with suppress(InterlockError):  # a mistake in the settings is no reason to withhold the log
        describers = {name: each.driver.describe for name, each in all_programs(plane).items()}
    reader = _Reader(records, records.fetch(name).name, describers)
    return _following(reader, lines) if follow else reader.log(lines)
