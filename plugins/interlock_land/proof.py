"""Proves that the tests load the tree's own code, and no other copy of it.

While they run, the copies that redirection and mounts leave within reach are watched. If none is used, the
pass stands at no further cost. If one may have been, the tests must fail with the tree's code broken, and
pass with the copies out of their reach.
"""

import hashlib
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import attrs

from interlock import InterlockError
from interlock.sandbox import UNAVAILABLE, CommandResult
from interlock_git.index import read_cache, refresh_entries, write_cache
from interlock_git.repo import Repo, open_repo
from interlock_git.scratch import paths_that_differ
from interlock_isolation import copies, programs, pythons, reads, routes
from interlock_isolation.copies import Copy, Uses
from interlock_isolation.places import Checkouts, is_source_code
from interlock_isolation.programs import Program
from interlock_isolation.routes import Route
from interlock_isolation.servers import Server, servers_of
from interlock_isolation.stale import Stale, stale_files
from interlock_land.runners import Recording
from interlock_land.test_files import is_named_as_test, is_test, needs_test

_PROOFS, _KEPT_PROOFS = "interlock-proofs", 200
# After each further run, in runs' lengths. An occasional `git status` may well coincide with two runs.
_PAUSES = (1, 1, 2)
_TOOL_SETTINGS = re.compile(r"(.*/)?(setup\.py|noxfile\.py|conftest\.py|[^/]*\.config\.\w+|\.[^/]*rc\.\w+)")
_DENIED = re.compile(r"(?i)permission ?(denied|error)|not permitted|EACCES|EPERM|access.?denied")
_READ_BY_US = re.compile(r"(^|/)\.(git|interlock)[^/]*$")
_NOT_CODE = b'exit 97\n)( Interlock broke this file, to check that the tests load it "\n'
# A last statement that fails, so that a linter in the same command does not fail in the tests' place.
_FAILING = {".py": b'\n\nraise RuntimeError("broken by Interlock")\n'} | dict.fromkeys(
    (".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx"), b'\nthrow new Error("broken by Interlock");\n'
)


def _failing_on_load(path: Path, content: bytes) -> bytes:
    may_exit_first = b"__main__" in content or b"exit(" in content
    return content + _FAILING[path.suffix] if path.suffix in _FAILING and not may_exit_first else _NOT_CODE


@contextmanager
def _broken(files: Sequence[Path], how: Callable[[Path, bytes], bytes]) -> Iterator[None]:
    contents = {path: path.read_bytes() for path in files if path.is_file()}
    try:
        for path, content in contents.items():
            path.write_bytes(how(path, content))
        yield
    finally:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def _is_under(path: str, folder: Path) -> bool:
    return not folder.parts or f"{path}/".startswith(f"{folder}/")


def _may_be_loaded(other: Path, path: str) -> bool:
    is_data = (needs_test(path) or is_test(path)) and not _READ_BY_US.search(path)
    return is_source_code(path) or (is_data and os.path.lexists(other / path))


@attrs.frozen
class Doubt:
    why: str  # follows the command in a sentence
    mend: str


def _program_doubt(program: Program, why: str) -> Doubt:
    mend = (
        f"Build or install {program.path.name} in `setup` or the test command, and run that one."
        " If the installed one is meant, call it by its full path."
    )
    return Doubt(why, mend)


def _use_doubt(copy: Copy) -> Doubt:
    if isinstance(copy, Server):
        mend = "Stop that server, or make the tests start their own on $INTERLOCK_PORT."
        return Doubt(f"connects to {copy}, which does not run this tree", mend)
    mend = "Make the tests find their code from their own folder, or install it in `setup`."
    return Doubt(f"reads {copy}, which is not this tree's", mend)


def _first(found: Collection[Copy]) -> Copy:
    return min(found, key=str)


Ran = tuple[list[CommandResult], Recording]


@attrs.define
class Prover:
    """For one tree in the checkout. Call `first_run`, ask for doubts, and close it."""

    checkouts: Checkouts
    tree: str
    files: Sequence[str]  # the tree's
    commands: Sequence[str]
    setup: str | None
    env: Mapping[str, str]  # as the commands get it
    included: Sequence[str]  # the files that `.worktreeinclude` put there
    installed: list[Program]  # as they were before `setup`
    is_covered: Callable[[], bool]  # by mounts, which a run may find that it cannot use
    is_isolated: bool  # by a sandbox that shows other folders read-only, where no access time changes
    ignores_readers: bool
    run: Callable[[Sequence[str], Mapping[str, str]], Ran]  # a line for each command, and further variables
    say: Callable[[str], None]
    _differing: dict[Path, list[str]] = attrs.Factory(dict)
    _failures: dict[tuple[frozenset[str], bool], bool] = attrs.Factory(dict)
    _uses: Uses = attrs.Factory(Uses)  # of the copies, in the first run
    _passes_denied: bool | None = None
    _read_no_test: bool = False
    _seconds: float = 0

    @property
    def _checkout(self) -> Repo:
        return self.checkouts.own

    @cached_property
    def _scripts(self) -> dict[Path, str]:
        return routes.scripts_of(self._checkout, self.commands, self.env)

    def _changed_from(self, other: Path) -> list[str]:
        """Where the tree differs from another checkout, in code or in data that both have."""
        if other not in self._differing:
            paths = paths_that_differ(open_repo(other), self.tree)
            self._differing[other] = [path for path in paths if _may_be_loaded(other, path)]
        return self._differing[other]

    @cached_property
    def _changed(self) -> list[str]:
        return self._changed_from(self.checkouts.others[0]) if self.checkouts.others else []

    @cached_property
    def _stale(self) -> Stale:
        return self._find_stale()

    def _find_stale(self) -> Stale:
        is_hidden = self.is_covered() or not self._changed
        return Stale() if is_hidden else stale_files(Checkouts(self._checkout), self._changed)

    @cached_property
    def _servers(self) -> set[Server]:
        return servers_of(self.checkouts)

    def _denying(self) -> list[str]:
        return copies.denying(self.checkouts, {*self._find_stale().files, *self._servers}, self.commands)

    def _passes(self, how: str, env: Mapping[str, str] | None = None, lines: Sequence[str] = ()) -> bool:
        self.say(f"Checking that the tests load this tree's code, as {how}")
        return self.run(lines or self.commands, env or {})[0][-1].passed

    def first_run(self, search_path: str) -> Ran:
        """Once it has taken a run with the copies denied to prove a pass, later trees start with that one."""
        others: set[Copy] = {*self._stale.files, *self._servers}
        if others and self._is_proved(self._key("denied")):
            runs, _ = ran = self._watched_run(self._denying(), set(), search_path)
            last = runs[-1]
            if last.passed or not (last.returncode == UNAVAILABLE or _DENIED.search(last.output)):
                self._uses.unknown |= others
                self._passes_denied = last.passed
                return ran
        return self._watched_run(self.commands, others, search_path)

    def _watched_run(self, lines: Sequence[str], others: set[Copy], search_path: str) -> Ran:
        path = programs.noting_starts(self.checkouts, self.installed, search_path)
        was_covered, tests = self.is_covered(), self._tests_to_watch()
        with copies.watching(others | {each.path for each in self.installed}) as uses:
            own, began = reads.watch(tests), time.monotonic()
            ran = self.run(lines, {"PATH": path} if path != search_path else {})
            self._seconds = time.monotonic() - began
        fresh = {each.path for each in self.installed if each.is_reinstalled}
        self._uses = Uses(uses.seen - fresh, uses.unknown - fresh)
        if self.is_isolated or (was_covered and not self.is_covered()):
            self._uses.unknown |= self._find_stale().files
        if own.so_far():
            self._remember(self._key("own tests"))
        else:
            self._read_no_test = bool(tests)
        return ran

    def close(self) -> None:
        """Watching moved the files' change times, which `git apply --index`, for one, takes for edits."""
        watched = defaultdict[Path, list[str]](list)
        for place in filter(None, map(self.checkouts.place, self._stale.files)):
            watched[place.checkout].append(str(place.relative))
        for root, paths in watched.items():
            with suppress(InterlockError):  # it may have been removed since
                refresh_entries(open_repo(root), paths)

    @cached_property
    def _tests(self) -> list[str]:
        """Less shell scripts, which mostly start the others."""
        return [path for path in self.files if is_named_as_test(path) and not path.endswith(".sh")]

    def _tests_to_watch(self) -> list[Path]:
        """Until the commands have been seen to read one. They may run in an image, or in another clone."""
        is_wanted = self._tests and not self._is_proved(self._key("own tests"))
        return [self._checkout.root / path for path in self._tests] if is_wanted else []

    def old_program(self) -> Doubt | None:
        """Neither a pass nor a failure counts then. Breaking the code would only show that it is compiled."""
        for program in programs.started(self.checkouts, self.installed):
            if program.is_old_copy(self.checkouts):
                return _program_doubt(program, f"runs {program.path}, a copy that was installed earlier")
        return None

    def failure_doubt(self) -> Doubt | None:
        """A new test fails against a server that runs the old code, and its author is not to blame."""
        called: set[Copy] = {each for each in self._uses.seen if isinstance(each, Server)}
        by_tests = called and self._users(called, f"{_first(called)} was used as it ran")[0]
        return _use_doubt(_first(by_tests)) if by_tests else None

    def doubt(self, sites: Sequence[Path], *, ran_tests: bool) -> Doubt | None:
        """Why a pass may be one of other code.

        `sites` is the Python package folders in reach. `ran_tests` is whether a known runner reported passes.
        """
        for route in self._routes(sites):
            if not self._is_harmless(route):
                code = route.source if route.source.parts else "this tree's code"
                return Doubt(f"passes even with {code} broken, and {route.how}", route.mend)
        started = programs.started(self.checkouts, self.installed)
        for program in started:
            how = f"it runs {program.path}"
            if not self._loads_own_code(how, [program.script] if program.script else []):
                return _program_doubt(program, f"passes even with this tree's code broken, and {how}")
        used = self._uses.seen - {each.path for each in started}
        if used and (doubt := self._doubt_after(used, ran_tests=ran_tests)):
            return doubt
        if ran_tests and self._read_no_test and not self._loads_own_tests():
            mend = "Have the command test the folder that it starts in, and not an image or another clone."
            return Doubt("reports passes even with this tree's code and tests broken", mend)
        if self._uses.unknown:
            return self._unobserved_doubt(self._uses.unknown, ran_tests=ran_tests)
        return None

    def _doubt_after(self, used: set[Copy], *, ran_tests: bool) -> Doubt | None:
        """A copy was used during the run, but an editor, a browser or an agent may have done that."""
        how = f"{_first(used)} was used as it ran"
        # One step may load this tree and the next a copy, so broken code alone proves too little.
        if self._loads_own_code(how) and (self.ignores_readers or self._passes_without_copies(how)):
            return None
        # The run may have compiled what it read, and then the next reads only the result.
        by_tests, by_others = self._users(used | (self._find_stale().files - self._stale.files), how)
        if by_tests:
            return _use_doubt(_first(by_tests))
        return self._unobserved_doubt(by_others, ran_tests=ran_tests) if by_others else None

    def _users(self, suspects: set[Copy], how: str) -> tuple[set[Copy], set[Copy]]:
        """Those that every further run uses too: in runs only, and also while no test runs."""
        by_others = set[Copy]()
        for pause in _PAUSES:
            with copies.watching(suspects) as in_run:
                self._passes(how)
            if not (suspects := in_run.seen | in_run.unknown):
                break
            with copies.watching(suspects) as in_pause:
                time.sleep(pause * self._seconds)
            by_others |= in_pause.seen | in_pause.unknown
        return suspects - by_others, suspects & by_others

    def _passes_without_copies(self, how: str) -> bool:
        """False too where this system cannot put them out of reach."""
        if self._passes_denied is None:
            self._passes_denied = self._passes(how, lines=self._denying())
            if self._passes_denied:
                self._remember(self._key("denied"))
        return self._passes_denied

    def _unobserved_doubt(self, unknown: set[Copy], *, ran_tests: bool) -> Doubt | None:
        """With no way to see what they use, tests that need none of the code are taken to load a copy."""
        how, key = f"it may use {_first(unknown)}", self._key("no code")
        if not ((not ran_tests and self._is_proved(key)) or self._loads_own_code(how)):
            if ran_tests or not self._needs_no_source(how):
                mend = (
                    "Make the tests load the code in their own folder. If none tests it, add one that does."
                )
                return Doubt(f"passes even with this tree's code broken, and {how}", mend)
            self._remember(key)
        is_installed = unknown <= {each.path for each in self.installed}  # those are known by their starts
        if is_installed or self.ignores_readers or self._passes_without_copies(how):
            return None
        return Doubt(
            f"may use {_first(unknown)}, and could not be shown to pass without that",
            "Stop any other program that uses it, or on Linux install bubblewrap."
            " If you know that the tests do not use it, set `ignore_readers = true` under `[land]`.",
        )

    def _is_code(self, path: str) -> bool:
        return is_source_code(path) and not (is_test(path) or _TOOL_SETTINGS.fullmatch(path))

    def _loads_own_code(self, how: str, also: Sequence[str] = ()) -> bool:
        """Whether the commands fail once the code is broken. The tests and their scripts stay whole."""
        root, changed = self._checkout.root, set(self._changed)
        code = (p for p in self.files if self._is_code(p) and (p in changed or root / p not in self._scripts))
        files = [*code, *also] or [path for path in self.files if path in changed]
        if self._is_proved(key := self._key("own code", also, broken=files)):
            return True
        if fails := bool(files) and self._fails_without(files, how):
            self._remember(key)
        return fails

    def _fails_without(self, files: Sequence[str], how: str, *, redirected: bool = True) -> bool:
        """Whether the commands fail with these files broken. One run answers for all copies of them."""
        if (asked := (frozenset(files), redirected)) not in self._failures:
            with _broken([self._checkout.root / path for path in files], _failing_on_load):
                self._failures[asked] = not self._passes(how, {} if redirected else {pythons.CHECKOUTS: ""})
        return self._failures[asked]

    def _loads_own_tests(self) -> bool:
        code = (self._checkout.root / path for path in self.files if self._is_code(path))
        files = [*self._tests_to_watch(), *(path for path in code if path not in self._scripts)]
        with _broken(files, lambda *_: _NOT_CODE):
            if self._passes("it read none of this tree's tests"):
                return False
        self._remember(self._key("own tests"))
        return True

    def _needs_no_source(self, how: str) -> bool:
        """A command such as `true` or `test -f app.py` loads no code at all, and so no wrong code."""
        sources = [self._checkout.root / path for path in self.files if is_source_code(path)]
        with _broken(sources, lambda *_: _NOT_CODE):
            return self._passes(how)

    def _key(self, *facts: object, broken: Collection[str] = ()) -> str:
        """With all that decides which code is loaded, as far as that can be known."""
        searched = [self.env.get(name) for name in ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV")]
        changing = {self._checkout.root / path for path in (*broken, *self._tests)}
        scripts = sorted(item for item in self._scripts.items() if item[0] not in changing)
        kinds = sorted({(os.path.splitext(path)[1], is_test(path)) for path in broken})
        everything = (self.commands, self.setup, searched, scripts, kinds, facts)
        return hashlib.sha256(ascii(everything).encode()).hexdigest()[:16]

    @property
    def _proved(self) -> list[str]:
        return (read_cache(self._checkout, _PROOFS) or "").split()

    def _is_proved(self, *keys: str) -> bool:
        return set(keys).issubset(self._proved)

    def _remember(self, *keys: str) -> None:
        write_cache(self._checkout, _PROOFS, " ".join([*self._proved, *keys][-_KEPT_PROOFS:]))

    def _routes(self, sites: Sequence[Path]) -> Iterator[Route]:
        """The copies that are known before any run."""
        checkouts, texts = self.checkouts, [*self.commands, *self._scripts.values()]
        named = [site for text in texts for site in routes.named_sites(checkouts, text)]
        yield from routes.copy_routes(checkouts, [*sites, *pythons.own_sites(checkouts), *named])
        if self.included:
            yield from routes.included_routes(checkouts, self.included)
        if not self.is_covered():
            yield from routes.named_routes(checkouts, self.commands, self._scripts)

    def _differences(self, route: Route) -> list[str]:
        """The files for which it matters whether the route is taken."""
        if route.checkout:
            return [path for path in self._changed_from(route.checkout) if _is_under(path, route.source)]
        root = self._checkout.root
        own = (path for path in self.files if _is_under(path, route.source) and path.endswith(".py"))
        copies = {path: route.origin / os.path.relpath(path, route.source) for path in own}
        return [p for p, c in copies.items() if not c.is_file() or c.read_bytes() != (root / p).read_bytes()]

    def _to_break(self, route: Route) -> list[str]:
        """All the route's code, because the tests need not load the very files that differ.

        The tests and the scripts that start them stay whole, or they would fail whatever code they load.
        """
        if not (differing := self._differences(route)):
            return []

        def is_code(path: str) -> bool:
            starts_tests = self._checkout.root / path in self._scripts and not route.source.parts
            return not (starts_tests or is_test(path) or _TOOL_SETTINGS.fullmatch(path))

        files = [path for path in self.files if _is_under(path, route.source)]
        code = [
            p for p in files if is_code(p) and (p.endswith(".py") if route.is_python else is_source_code(p))
        ]
        changed = sorted(set(files).intersection(differing))
        if route.is_python:
            return code or [path for path in changed if path.endswith(".py")]
        return code if any(is_code(path) and is_source_code(path) for path in differing) else changed

    def _is_harmless(self, route: Route) -> bool:
        if not (files := self._to_break(route)):
            return True
        if not self._is_proved(key := self._key(route.source, route.origin, broken=files)):
            if not self._prove(route, files):
                return False
            self._remember(key)
        return True

    def _prove(self, route: Route, files: Sequence[str]) -> bool:
        # If one step of a script loses the redirection, a step that keeps it must not fail in its place.
        shell = (text for path, text in self._scripts.items() if path.suffix != ".py")
        is_lost = route.is_python and any(map(pythons.DROPS_PYTHONPATH.search, [*self.commands, *shell]))
        if self._fails_without(files, route.how, redirected=not is_lost):
            return True
        return not (route.is_certain or self._starts_by_script(route)) and self._needs_no_source(route.how)

    def _starts_by_script(self, route: Route) -> bool:
        """Whether a recipe names the route. With `cd ~/shop && pytest` in a Makefile, no code is read."""
        texts = (text for path, text in self._scripts.items() if not is_source_code(path.name))
        return not route.is_python and any(route.origin in self.checkouts.paths_in(text) for text in texts)
