"""The `failure` operation. Output is kept in a file: it may hold anything, and a store may be shared."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from textwrap import indent
from typing import Annotated

import attrs

from interlock import Param, Plane, load, operation
from interlock.codec import digest, pretty, read_json
from interlock.files import write_durably
from interlock_git.repo import repo_of
from interlock_land.report import Landing
from interlock_land.runners import Failure
from interlock_secrets.masking import mask
from interlock_work.agents import AGENTS
from interlock_work.enrolment import acting_agent
from interlock_work.tables import LAST_TESTS

MOST_TESTS = 50
MOST_CHARACTERS = 50_000  # from the end of the output


@attrs.frozen
class LastFailure:
    name: str
    reason: str = ""  # empty if its last test passed, or it has had none
    failed_tests: tuple[Failure, ...] = ()
    fails_with: tuple[str, ...] = ()  # it passes alone, and fails with these workers' changes
    output: str = ""  # only in the clone that ran the tests


def _folder(plane: Plane) -> Path:
    return repo_of(plane).state_dir / "failures"


def _file(plane: Plane, name: str, tree: str) -> Path:
    return _folder(plane) / f"{digest([name, tree])[:32]}.json"


def keep_failures(plane: Plane, landings: Sequence[tuple[Landing, str]]) -> None:
    """Each landing comes with its agent's tree. Only what belongs to an agent's last test stays."""
    with plane.read() as tx:
        failed = [each for each in LAST_TESTS.scan(tx) if each.result != "passed"]
        wanted = {_file(plane, each.agent, each.tree) for each in failed if AGENTS.get(tx, each.agent)}
    with suppress(OSError):  # the report has the output too
        for landing, tree in landings:
            if (file := _file(plane, landing.name, tree)) in wanted and landing.tests != "not_run":
                tests, output = landing.failed_tests[:MOST_TESTS], landing.details[-MOST_CHARACTERS:]
                write_durably(file, pretty(LastFailure(landing.name, failed_tests=tests, output=output)))
        for file in set(_folder(plane).glob("*.json")) - wanted:
            file.unlink(missing_ok=True)


def _view(found: LastFailure) -> str:
    if not found.reason:
        return f"No failure of {found.name} is recorded."
    tests = (f"{each.name}\n{indent(each.message, '    ')}".rstrip() for each in found.failed_tests)
    return "\n\n".join(filter(None, [f"{found.name}: {found.reason}", *tests, found.output]))


@operation(section="Everyday", text=True, view=_view, read_only=True, operator=True)
def failure(
    plane: Plane, name: Annotated[str | None, Param("The agent. Default: this worktree's.")] = None
) -> LastFailure:
    """Show why an agent's last test run did not pass: the failing tests, and the output."""
    name = acting_agent(plane, name).name
    with plane.read() as tx:
        last = LAST_TESTS.get(tx, name)
    if last is None or last.result == "passed":
        return LastFailure(name)
    file = _file(plane, name, last.tree)
    kept = load(read_json(file), LastFailure) if file.exists() else LastFailure(name)
    tests = tuple(attrs.evolve(each, message=mask(each.message)) for each in kept.failed_tests)
    return LastFailure(name, last.reason, tests, tuple(last.partners), mask(kept.output))
