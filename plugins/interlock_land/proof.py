"""Proves that tests load the tree's own code, where a route to other code is open.

The code is broken and the tests run again. If they still pass, they never loaded it.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import attrs

from interlock_git.index import read_cache, write_cache
from interlock_git.repo import Repo, open_repo
from interlock_git.scratch import paths_that_differ
from interlock_git.trees import SYMLINK, Entry, entries
from interlock_isolation import pythons, routes
from interlock_isolation.places import Checkouts, is_source_code
from interlock_isolation.routes import Route
from interlock_land.test_files import is_test, needs_test

_PROOFS, _KEPT_PROOFS = "interlock-proofs", 200
_TOOL_SETTINGS = re.compile(r"(.*/)?(setup\.py|noxfile\.py|conftest\.py|[^/]*\.config\.\w+|\.[^/]*rc\.\w+)")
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


@attrs.define
class Prover:
    """For one tree, whose tests have just passed in the checkout."""

    checkouts: Checkouts
    tree: str
    commands: Sequence[str]
    env: Mapping[str, str]  # as the commands got it
    included: Sequence[str]  # the files that `.worktreeinclude` put there
    passes: Callable[[Route, Mapping[str, str]], bool]  # runs the commands again, with further variables
    _differing: dict[Path, list[str]] = attrs.Factory(dict)

    @property
    def _checkout(self) -> Repo:
        return self.checkouts.own

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        return entries(self._checkout, self.tree)

    @cached_property
    def _files(self) -> list[str]:
        return [path for path, entry in self._entries.items() if entry.regular]

    @cached_property
    def _scripts(self) -> dict[Path, str]:
        return routes.scripts_of(self._checkout, self.commands, self.env)

    def _routes(self, sites: Sequence[Path], unredirected: Sequence[Path] | None) -> Iterator[Route]:
        checkouts, texts = self.checkouts, [*self.commands, *self._scripts.values()]
        named = [site for text in texts for site in routes.named_sites(checkouts, text)]
        yield from routes.copy_routes(checkouts, [*sites, *pythons.own_sites(checkouts), *named])
        if self.included:
            yield from routes.included_routes(checkouts, self.included)
        if unredirected is not None:
            links = (
                self._checkout.root / path for path, each in self._entries.items() if each.mode == SYMLINK
            )
            yield from routes.named_routes(checkouts, self.commands, self._scripts, self.env)
            yield from routes.editable_routes(checkouts, unredirected)
            yield from routes.link_routes(checkouts, links)
            yield from routes.dependant_routes(checkouts)

    def unproved(self, sites: Sequence[Path], unredirected: Sequence[Path] | None) -> Route | None:
        """The first route that the tests may have taken.

        `sites` is the Python package folders in reach. `unredirected` is those whose editable installs
        still lead to other checkouts, or None if mounts cover all other checkouts.
        """
        proved = (read_cache(self._checkout, _PROOFS) or "").split()
        for route in self._routes(sites, unredirected):
            if not (files := self._to_break(route)) or (key := self._key(route, files)) in proved:
                continue
            if not self._prove(route, files):
                return route
            proved.append(key)
            write_cache(self._checkout, _PROOFS, " ".join(proved[-_KEPT_PROOFS:]))
        return None

    def _differences(self, route: Route) -> list[str]:
        """The files for which it matters whether the route is taken."""
        root = self._checkout.root
        if route.checkout is None:
            own = (path for path in self._files if _is_under(path, route.source) and path.endswith(".py"))
            copies = {path: route.origin / os.path.relpath(path, route.source) for path in own}
            return [
                p for p, c in copies.items() if not c.is_file() or c.read_bytes() != (root / p).read_bytes()
            ]
        if route.checkout not in self._differing:
            self._differing[route.checkout] = paths_that_differ(open_repo(route.checkout), self.tree)
        paths = (path for path in self._differing[route.checkout] if _is_under(path, route.source))
        there = route.checkout
        return [p for p in paths if is_source_code(p) or (needs_test(p) and os.path.lexists(there / p))]

    def _to_break(self, route: Route) -> list[str]:
        """All the route's code, because the tests need not load the very files that differ.

        The tests and the scripts that start them stay whole, or they would fail whatever code they load.
        """
        if not (differing := self._differences(route)):
            return []

        def is_code(path: str) -> bool:
            starts_tests = self._checkout.root / path in self._scripts and not route.source.parts
            return not (starts_tests or is_test(path) or _TOOL_SETTINGS.fullmatch(path))

        files = [path for path in self._files if _is_under(path, route.source)]
        code = [
            p for p in files if is_code(p) and (p.endswith(".py") if route.is_python else is_source_code(p))
        ]
        changed = sorted(set(files).intersection(differing))
        if route.is_python:
            return code or [path for path in changed if path.endswith(".py")]
        return code if any(is_code(path) and is_source_code(path) for path in differing) else changed

    def _key(self, route: Route, files: Sequence[str]) -> str:
        """All that decides whether the route is taken, as far as that can be known."""
        searched = [self.env.get(name) for name in ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV")]
        broken = {self._checkout.root / path for path in files}
        scripts = sorted(item for item in self._scripts.items() if item[0] not in broken)
        kinds = sorted({(os.path.splitext(path)[1], is_test(path)) for path in files})
        facts = (self.commands, route.source, route.origin, searched, scripts, kinds)
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]

    def _prove(self, route: Route, files: Sequence[str]) -> bool:
        root = self._checkout.root
        # If one step of a script loses the redirection, a step that keeps it must not fail in its place.
        shell = (text for path, text in self._scripts.items() if path.suffix != ".py")
        is_lost = route.is_python and any(map(pythons.DROPS_PYTHONPATH.search, [*self.commands, *shell]))
        with _broken([root / path for path in files], _failing_on_load):
            if not self.passes(route, {pythons.CHECKOUTS: ""} if is_lost else {}):
                return True
        if route.is_certain:
            return False
        # A command such as `true` or `test -f app.py` loads no code at all, and so no wrong code.
        with _broken([root / path for path in self._files if is_source_code(path)], lambda *_: _NOT_CODE):
            return not self._starts_by_script(route) and self.passes(route, {})

    def _starts_by_script(self, route: Route) -> bool:
        """Whether a recipe names the route. With `cd ~/shop && pytest` in a Makefile, no code is read."""
        texts = (text for path, text in self._scripts.items() if not is_source_code(path.name))
        return not route.is_python and any(route.origin in self.checkouts.paths_in(text) for text in texts)
