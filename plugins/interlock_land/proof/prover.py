"""Watches the copies during the first run, and decides what further runs a result needs."""

import sys
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import attrs

from interlock import InterlockError
from interlock_git.index import refresh_entries
from interlock_git.repo import open_repo
from interlock_isolation import copies, programs, reads
from interlock_isolation.copies import Copy, Uses
from interlock_isolation.places import Checkouts
from interlock_isolation.programs import Program
from interlock_isolation.servers import Server, servers_of
from interlock_isolation.stale import Stale, stale_files
from interlock_land.proof.breaking import Ran, TreeTests
from interlock_land.proof.known_copies import KnownCopies

# After each further run, in runs' lengths. An occasional `git status` may well coincide with two runs.
_PAUSES = (1, 1, 2)


@attrs.frozen
class Doubt:
    why: str  # follows the command in a sentence
    mend: str


@attrs.frozen
class CopyUsers:
    tests: set[Copy] = attrs.Factory(set)  # the copies that are used only while tests run
    others: set[Copy] = attrs.Factory(set)  # those used between runs too, which hides whether the tests do


def _program_doubt(program: Program, why: str) -> Doubt:
    mend = (
        f"Build or install {program.path.name} in `setup` or the test command, and run that one."
        " If the installed one is meant, call it by its full path."
    )
    return Doubt(why, mend)


def use_doubt(used: Collection[Copy]) -> Doubt:
    if isinstance(copy := _first(used), Server):
        mend = (
            "Stop that server, or make the tests start their own on $INTERLOCK_PORT."
            " If it runs none of this project's code, start it in a folder outside the project."
        )
        return Doubt(f"connects to {copy}, which does not run this tree", mend)
    mend = "Make the tests find their code from their own folder, or install it in `setup`."
    return Doubt(f"reads {copy}, which is not this tree's", mend)


def _unproved_doubt(copy: Copy) -> Doubt:
    mounts = "" if isinstance(copy, Server) else ", or on Linux install bubblewrap"
    mend = (
        f"Stop any other program that uses it{mounts}."
        " If you know that the tests do not use it, set `ignore_readers = true` under `[land]`."
    )
    return Doubt(f"may use {copy}, and could not be shown to pass without that", mend)


def _first(found: Collection[Copy]) -> Copy:
    return min(found, key=str)


def _was_used(used: Collection[Copy]) -> str:
    return f"{_first(used)} was used as it ran"


@attrs.define
class Prover:
    """For one tree in the checkout. Call `first_run`, ask for doubts, and close it."""

    tests: TreeTests
    included: Sequence[str]  # the files that `.worktreeinclude` put there
    installed: list[Program]  # as they were before `setup`
    is_isolated: bool  # by a sandbox. Linux's show other folders read-only, where no access time changes
    ignores_readers: bool
    _uses: Uses = attrs.Factory(Uses)  # of the copies, in the first run
    _passes_denied: bool | None = None
    _read_no_test: bool = False
    _seconds: float = 0

    @cached_property
    def _stale(self) -> Stale:
        return self._find_stale()

    def _find_stale(self) -> Stale:
        is_hidden = self.tests.is_covered() or not self.tests.changed
        return Stale() if is_hidden else stale_files(Checkouts(self.tests.checkout), self.tests.changed)

    @cached_property
    def _servers(self) -> set[Server]:
        return servers_of(self.tests.checkouts)

    def _denying(self, stale: Stale) -> list[str]:
        return copies.denying(self.tests.checkouts, {*stale.files, *self._servers}, self.tests.commands)

    def first_run(self, search_path: str) -> Ran:
        """If an earlier tree had to pass with the copies denied, this one is run that way from the start."""
        others: set[Copy] = {*self._stale.files, *self._servers}
        if others and self.tests.is_proved(self.tests.key("denied")):
            runs, _ = ran = self._watched_run(self._denying(self._stale), set(), search_path)
            self._passes_denied = runs[-1].passed
            if self._passes_denied:  # a failure may be the denial's fault, so that is run again without
                self._uses.unknown |= others
                return ran
        return self._watched_run(self.tests.commands, others, search_path)

    def _watched_run(self, lines: Sequence[str], others: set[Copy], search_path: str) -> Ran:
        path = programs.noting_starts(self.tests.checkouts, self.installed, search_path)
        was_covered, tests = self.tests.is_covered(), self.tests.tests_to_watch()
        with copies.watching(others | {each.path for each in self.installed}) as uses:
            own, began = reads.watch(tests), time.monotonic()
            ran = self.tests.run(lines, {"PATH": path} if path != search_path else {})
            self._seconds = time.monotonic() - began
        fresh = {each.path for each in self.installed if each.is_reinstalled}
        self._uses = Uses(uses.seen - fresh, uses.unknown - fresh)
        if (self.is_isolated and sys.platform == "linux") or (was_covered and not self.tests.is_covered()):
            self._uses.unknown |= self._find_stale().files
        if own.so_far():
            self.tests.remember(self.tests.key("own tests"))
        else:
            self._read_no_test = bool(tests)
        return ran

    def close(self) -> None:
        """Watching moved the files' change times, which `git apply --index`, for one, takes for edits."""
        watched = defaultdict[Path, list[str]](list)
        for place in filter(None, map(self.tests.checkouts.place, self._stale.files)):
            watched[place.checkout].append(str(place.relative))
        for root, paths in watched.items():
            with suppress(InterlockError):  # it may have been removed since
                refresh_entries(open_repo(root), paths)

    def old_program(self) -> Doubt | None:
        """Neither a pass nor a failure counts then. Breaking the code would only show that it is compiled."""
        for program in programs.started(self.tests.checkouts, self.installed):
            if program.is_old_copy(self.tests.checkouts):
                return _program_doubt(program, f"runs {program.path}, a copy that was installed earlier")
        return None

    def callers_of_servers(self) -> CopyUsers:
        """After a failure. A new test fails against a server with the old code, and is not to blame."""
        called: set[Copy] = {each for each in self._uses.seen if isinstance(each, Server)}
        found = self._users(called, passed=False) if called else CopyUsers()
        unknown = {each for each in self._uses.unknown if isinstance(each, Server)}
        return CopyUsers(found.tests, found.others | unknown)

    def doubt(self, sites: Sequence[Path], *, ran_tests: bool) -> Doubt | None:
        """Why a pass may be one of other code.

        `sites` is the Python package folders in reach. `ran_tests` is whether a known runner reported passes.
        """
        if route := KnownCopies(self.tests, self.included).taken_route(sites):
            code = route.source if route.source.parts else "this tree's code"
            return Doubt(f"passes even with {code} broken, and {route.how}", route.mend)
        started = programs.started(self.tests.checkouts, self.installed)
        for program in started:
            how = f"it runs {program.path}"
            if not self.tests.loads_own_code(how, [program.script] if program.script else []):
                return _program_doubt(program, f"passes even with this tree's code broken, and {how}")
        used = self._uses.seen - {each.path for each in started}
        if used and (doubt := self._doubt_after(used, ran_tests=ran_tests)):
            return doubt
        if ran_tests and self._read_no_test and not self.tests.loads_own_tests():
            mend = "Have the command test the folder that it starts in, and not an image or another clone."
            return Doubt("reports passes even with this tree's code and tests broken", mend)
        if self._uses.unknown:
            return self._unobserved_doubt(self._uses.unknown, ran_tests=ran_tests)
        return None

    def _doubt_after(self, used: set[Copy], *, ran_tests: bool) -> Doubt | None:
        """A copy was used during the run, but an editor, a browser or an agent may have done that."""
        how = _was_used(used)
        # A test may skip itself if a server is out of reach, so first learn who calls it.
        are_files = not any(isinstance(each, Server) for each in used)
        # One step may load this tree and the next a copy, so broken code alone proves too little.
        if are_files and self.tests.loads_own_code(how) and self._passes_without_copies(how):
            return None
        # The run may have compiled what it read, and then the next reads only the result.
        users = self._users(used | (self._find_stale().files - self._stale.files), passed=True)
        if users.tests:
            return use_doubt(users.tests)
        return self._unobserved_doubt(users.others, ran_tests=ran_tests) if users.others else None

    def _users(self, suspects: set[Copy], *, passed: bool) -> CopyUsers:
        """Who uses those that every further run with the same result uses too."""
        how, by_others = _was_used(suspects), set[Copy]()
        for number, pause in enumerate(_PAUSES, 2):
            with copies.watching(suspects) as in_run:
                is_same = self.tests.passes(f"run {number} of up to {len(_PAUSES) + 1}", how) == passed
            self._uses.unknown |= in_run.unknown
            if is_same and not (suspects := in_run.seen):
                break
            with copies.watching(suspects) as in_pause:
                time.sleep(pause * self._seconds)
            by_others |= in_pause.seen
            if suspects <= by_others and (not passed or self._passes_without_copies(how)):
                break
        return CopyUsers(suspects - by_others, suspects & by_others)

    def _passes_without_copies(self, how: str) -> bool:
        """False too where this system cannot put them out of reach."""
        if self.ignores_readers:
            return True
        if self._passes_denied is None:
            lines = self._denying(self._find_stale())  # the first run may have compiled more of them
            self._passes_denied = self.tests.passes("with the copies denied", how, lines=lines)
            if self._passes_denied:
                self.tests.remember(self.tests.key("denied"))
        return self._passes_denied

    def _unobserved_doubt(self, unknown: set[Copy], *, ran_tests: bool) -> Doubt | None:
        """With no way to see what they use, tests that need none of the code are taken to load a copy."""
        how, key = f"it may use {_first(unknown)}", self.tests.key("no code")
        if not ((not ran_tests and self.tests.is_proved(key)) or self.tests.loads_own_code(how)):
            if ran_tests or not self.tests.needs_no_source(how):
                mend = "Make the tests load the code in their own folder, or add one that does."
                return Doubt(f"passes even with this tree's code broken, and {how}", mend)
            self.tests.remember(key)
        is_installed = unknown <= {each.path for each in self.installed}  # those are known by their starts
        if is_installed or self._passes_without_copies(how):
            return None
        return _unproved_doubt(_first(unknown))
