"""Runs the tests on a tree whose files are broken, to learn which of them they load."""

import hashlib
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import attrs

from interlock.sandbox import CommandResult
from interlock_git.index import read_cache, write_cache
from interlock_git.repo import Repo, open_repo
from interlock_git.scratch import paths_that_differ
from interlock_isolation import pythons, routes
from interlock_isolation.places import Checkouts, is_source_code
from interlock_land.runners import Recording
from interlock_land.test_files import is_named_as_test, is_test, needs_test

_PROOFS, _KEPT_PROOFS = "interlock-proofs", 200
TOOL_SETTINGS = re.compile(r"(.*/)?(setup\.py|noxfile\.py|conftest\.py|[^/]*\.config\.\w+|\.[^/]*rc\.\w+)")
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


def _may_be_loaded(other: Path, path: str) -> bool:
    is_data = (needs_test(path) or is_test(path)) and not _READ_BY_US.search(path)
    return is_source_code(path) or (is_data and os.path.lexists(other / path))


Ran = tuple[list[CommandResult], Recording]


@attrs.define
class TreeTests:
    """The test commands on one tree in the checkout, and what the checkout remembers of them."""

    checkouts: Checkouts
    tree: str
    files: Sequence[str]  # the tree's
    commands: Sequence[str]
    setup: str | None
    env: Mapping[str, str]  # as the commands get it
    is_covered: Callable[[], bool]  # by mounts, which a run may find that it cannot use
    run: Callable[[Sequence[str], Mapping[str, str]], Ran]  # a line for each command, and further variables
    say: Callable[[str], None]
    _differing: dict[Path, list[str]] = attrs.Factory(dict)
    _failures: dict[tuple[frozenset[str], bool], bool] = attrs.Factory(dict)

    @property
    def checkout(self) -> Repo:
        return self.checkouts.own

    @cached_property
    def scripts(self) -> dict[Path, str]:
        return routes.scripts_of(self.checkout, self.commands, self.env)

    def changed_from(self, other: Path) -> list[str]:
        """Where the tree differs from another checkout, in code or in data that both have."""
        if other not in self._differing:
            paths = paths_that_differ(open_repo(other), self.tree)
            self._differing[other] = [path for path in paths if _may_be_loaded(other, path)]
        return self._differing[other]

    @cached_property
    def changed(self) -> list[str]:
        return self.changed_from(self.checkouts.others[0]) if self.checkouts.others else []

    def passes(
        self, what: str, why: str, env: Mapping[str, str] | None = None, lines: Sequence[str] = ()
    ) -> bool:
        self.say(f"Checking that the tests load this tree's code ({what}), as {why}")
        return self.run(lines or self.commands, env or {})[0][-1].passed

    @cached_property
    def _tests(self) -> list[str]:
        """Less shell scripts, which mostly start the others."""
        return [path for path in self.files if is_named_as_test(path) and not path.endswith(".sh")]

    def tests_to_watch(self) -> list[Path]:
        """Until the commands have been seen to read one. They may run in an image, or in another clone."""
        is_wanted = self._tests and not self.is_proved(self.key("own tests"))
        return [self.checkout.root / path for path in self._tests] if is_wanted else []

    def _is_code(self, path: str) -> bool:
        return is_source_code(path) and not (is_test(path) or TOOL_SETTINGS.fullmatch(path))

    def loads_own_code(self, how: str, also: Sequence[str] = ()) -> bool:
        """Whether the commands fail once the code is broken. The tests and their scripts stay whole."""
        root, changed = self.checkout.root, set(self.changed)
        code = (p for p in self.files if self._is_code(p) and (p in changed or root / p not in self.scripts))
        files = [*code, *also] or [path for path in self.files if path in changed]
        if self.is_proved(key := self.key("own code", also, broken=files)):
            return True
        if fails := bool(files) and self.fails_without(files, how):
            self.remember(key)
        return fails

    def fails_without(self, files: Sequence[str], how: str, *, redirected: bool = True) -> bool:
        """Whether the commands fail with these files broken. One run answers for all copies of them."""
        if (asked := (frozenset(files), redirected)) not in self._failures:
            with _broken([self.checkout.root / path for path in files], _failing_on_load):
                self._failures[asked] = not self.passes(
                    "with it broken", how, {} if redirected else {pythons.CHECKOUTS: ""}
                )
        return self._failures[asked]

    def loads_own_tests(self) -> bool:
        code = (self.checkout.root / path for path in self.files if self._is_code(path))
        files = [*self.tests_to_watch(), *(path for path in code if path not in self.scripts)]
        with _broken(files, lambda *_: _NOT_CODE):
            if self.passes("with its tests broken", "it read none of this tree's tests"):
                return False
        self.remember(self.key("own tests"))
        return True

    def needs_no_source(self, how: str) -> bool:
        """A command such as `true` or `test -f app.py` loads no code at all, and so no wrong code."""
        sources = [self.checkout.root / path for path in self.files if is_source_code(path)]
        with _broken(sources, lambda *_: _NOT_CODE):
            return self.passes("with all its source broken", how)

    def key(self, *facts: object, broken: Collection[str] = ()) -> str:
        """With all that decides which code is loaded, as far as that can be known."""
        searched = [self.env.get(name) for name in ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV")]
        changing = {self.checkout.root / path for path in (*broken, *self._tests)}
        scripts = sorted(item for item in self.scripts.items() if item[0] not in changing)
        kinds = sorted({(os.path.splitext(path)[1], is_test(path)) for path in broken})
        everything = (self.commands, self.setup, searched, scripts, kinds, facts)
        return hashlib.sha256(ascii(everything).encode()).hexdigest()[:16]

    @property
    def _proved(self) -> list[str]:
        return (read_cache(self.checkout, _PROOFS) or "").split()

    def is_proved(self, *keys: str) -> bool:
        return set(keys).issubset(self._proved)

    def remember(self, *keys: str) -> None:
        write_cache(self.checkout, _PROOFS, " ".join([*self._proved, *keys][-_KEPT_PROOFS:]))
