"""One turn of an agent: its command line, its files, and its host's report."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import attrs

from interlock import Plane
from interlock.codec import canonical
from interlock.files import write_durably
from interlock_agents.launch import agent_command
from interlock_hosts.driver import Job, Output, Report
from interlock_run.programs import Program
from interlock_run.records import Records, read_model
from interlock_work.agents import Agent

_LONGEST_LINE = 4 * 2**20  # bytes; the rest of one counts as another
_STDERR = 20_000  # bytes of its end


@attrs.frozen
class Begun:
    job: Job
    program: str
    at: float = attrs.Factory(time.time)


def lines_of(file: BinaryIO) -> Iterator[str]:
    while line := file.readline(_LONGEST_LINE):
        yield line.decode(errors="replace")


@attrs.frozen
class Turn:
    folder: Path

    @classmethod
    def of(cls, records: Records, name: str, number: int) -> "Turn":
        return cls(records.folder(name) / f"turn-{number:03}")

    @property
    def stdout(self) -> Path:
        return self.folder / "stdout"

    @property
    def stderr(self) -> Path:
        return self.folder / "stderr"

    def begun(self) -> Begun | None:
        return read_model(self.folder / "turn.json", Begun)

    def prepare(self, plane: Plane, agent: Agent, program: Program, job: Job) -> dict[str, object]:
        """Write its files, and give the command as `Processes.start` takes it."""
        job.folder.mkdir(parents=True, exist_ok=True)
        invocation, stdin = program.driver.headless(job), self.folder / "stdin"
        write_durably(self.folder / "turn.json", canonical(Begun(job, program.name)))
        for path, text in ((stdin, invocation.stdin), (self.stdout, ""), (self.stderr, "")):
            path.write_text(text, "utf-8")
        argv, env = agent_command(plane, agent, invocation)
        streams = {path.name: str(path) for path in (stdin, self.stdout, self.stderr)}
        return {"argv": argv, "cwd": agent.worktree, "env": env, **streams}

    def report(self, program: Program, status: int | None) -> Report | None:
        """None if its files are gone."""
        with suppress(FileNotFoundError), self.stdout.open("rb") as out, self.stderr.open("rb") as errors:
            errors.seek(max(0, self.stderr.stat().st_size - _STDERR))
            output = Output(lines_of(out), errors.read(_STDERR).decode(errors="replace"), status)
            return program.driver.report(begun.job, output) if (begun := self.begun()) else None
        return None

    def size(self) -> int:
        with suppress(FileNotFoundError):
            return self.stdout.stat().st_size
        return 0

    def seconds(self) -> float:
        """How long it is known to have run, if no run saw it end."""
        with suppress(FileNotFoundError):
            if begun := self.begun():
                return max(0, *(each.stat().st_mtime - begun.at for each in (self.stdout, self.stderr)))
        return 0
