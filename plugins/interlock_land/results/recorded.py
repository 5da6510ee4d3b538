"""Results, kept for a day under all that they depend on.

They are files of one clone, since they hold the tests' output and depend on that host's tools.
"""

import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import attrs

from interlock import InterlockError, Plane, load
from interlock.codec import digest, pretty, read_json
from interlock.files import write_durably
from interlock_git.repo import Repo
from interlock_land.results import fingerprint
from interlock_land.test_results import Status, Suite, TestResult

LIFETIME_SECONDS = 24 * 3600


@attrs.frozen
class Recorded:
    result: TestResult
    run_id: str  # of the landing or test that ran it
    at: float
    failures: int = 0  # how many runs in a row have failed


@attrs.frozen
class RecordedResults:
    plane: Plane
    repo: Repo
    _surroundings: Future[str]  # their fingerprint before any run
    reuse: bool = True

    def place(self, tree: str, suite: Suite) -> Path:
        """Ask before the run, so that a result is never filed under a set-up that came later."""
        rules = attrs.evolve(suite, timeout=0)
        commands = fingerprint.of_commands(suite.commands, suite.originals)
        key = digest([tree, rules, commands, self._surroundings.result()])
        return self.repo.state_dir / "results" / f"{key[:40]}.json"

    def get(self, place: Path) -> Recorded | None:
        with suppress(OSError, InterlockError):  # a damaged file only costs a run
            found = load(read_json(place), Recorded) if self.reuse and place.exists() else None
            return found if found and 0 <= time.time() - found.at < LIFETIME_SECONDS else None
        return None

    def put(self, place: Path, recorded: Recorded) -> None:
        """Only a pass or a failure is kept, and only if the set-up stayed the same while it ran."""
        is_answer = recorded.result.status in (Status.PASSED, Status.FAILED)
        before = self._surroundings.result()
        with suppress(OSError):
            place.unlink(missing_ok=True)
            if is_answer and before == fingerprint.of_surroundings(self.plane, self.repo):
                write_durably(place, pretty(recorded))
            for old in place.parent.glob("*"):
                if old.stat().st_mtime < time.time() - LIFETIME_SECONDS:
                    old.unlink()
