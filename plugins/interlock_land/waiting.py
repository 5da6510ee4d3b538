"""The landing lock. Landings that wait for it with the same options share the next batch."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import attrs

from interlock import InterlockError, Plane, load
from interlock.codec import digest, pretty, read_json
from interlock.files import write_durably
from interlock_git.locks import Locked, file_lock
from interlock_git.repo import Repo
from interlock_land.job import Result
from interlock_land.move_branch import finish_landing, landing_lock
from interlock_land.report import Landing
from interlock_land.request import Options
from interlock_land.results.fingerprint import variables
from interlock_land.sources import Source


@attrs.frozen
class _Ticket:
    """A landing that waits. It holds a lock on `NAME.lock`, and its results are put in `NAME.done`."""

    kind: str  # a digest of its options, settings and variables
    cwd: str
    names: Sequence[str]


def land_in_turn(plane: Plane, repo: Repo, names: Sequence[str], options: Options) -> list[Landing]:
    kind = digest([options, plane.settings, plane.db, variables(os.environ), os.environ.get("PATH")])
    own = repo.state_dir / "waiting" / f"{time.time_ns()}-{os.urandom(4).hex()}.json"
    with ExitStack() as stack:

        def wait() -> None:
            options.batches(plane, repo, options.sources(plane, repo, names))  # a mistake need not wait
            stack.callback(_remove, own)
            stack.enter_context(file_lock(own.with_suffix(".lock")))
            write_durably(own, pretty(_Ticket(kind, str(plane.cwd), names)))
            plane.progress("Waiting for another landing")

        stack.enter_context(landing_lock(repo, wait))
        if (done := own.with_suffix(".done")).exists():
            return load(read_json(done), list[Landing])
        # Work that a killed landing had put on the target has landed, though there is now nothing to do.
        recovered = {landing.name: landing for landing in finish_landing(plane, repo)}
        asked = {own: options.sources(plane, repo, names)}
        asked = dict(sorted({**dict(_others(plane, repo, own, kind, options)), **asked}.items()))
        batches = options.batches(plane, repo, [source for sources in asked.values() for source in sources])
        results = [landing for batch in batches for landing in batch.land()]
        results = [recovered.get(r.name, r) if r.result is Result.NOTHING_TO_LAND else r for r in results]
        answers = {
            ticket: [each for each in results if each.name in {source.name for source in sources}]
            for ticket, sources in asked.items()
        }
        for ticket in answers.keys() - {own}:
            with suppress(OSError):  # it then lands by itself, and finds that it is up to date
                write_durably(ticket.with_suffix(".done"), pretty(answers[ticket]))
        return answers[own]


def _others(
    plane: Plane, repo: Repo, own: Path, kind: str, options: Options
) -> Iterator[tuple[Path, list[Source]]]:
    for path in {each.with_suffix(".json") for each in own.parent.glob("[0-9]*")} - {own}:
        with suppress(Locked), file_lock(path.with_suffix(".lock"), wait=False):
            _remove(path)  # its process was killed
        with suppress(OSError, InterlockError):  # it has gone, or will report its own mistake
            ticket = load(read_json(path), _Ticket)
            if ticket.kind == kind and not path.with_suffix(".done").exists():
                yield path, options.sources(plane.at(ticket.cwd), repo, ticket.names)


def _remove(ticket: Path) -> None:
    for suffix in (".json", ".done", ".lock"):
        ticket.with_suffix(suffix).unlink(missing_ok=True)
