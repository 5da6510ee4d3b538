"""Whether the tests load a copy that is known before any run, such as an installed release."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from interlock_isolation import pythons, routes
from interlock_isolation.places import is_source_code
from interlock_isolation.routes import Route
from interlock_land.proof.breaking import TOOL_SETTINGS, TreeTests
from interlock_land.test_files import is_test


def _is_under(path: str, folder: Path) -> bool:
    return not folder.parts or f"{path}/".startswith(f"{folder}/")


@attrs.frozen
class KnownCopies:
    tests: TreeTests
    included: Sequence[str]  # the files that `.worktreeinclude` put there

    def taken_route(self, sites: Sequence[Path]) -> Route | None:
        """`sites` is the Python package folders in reach."""
        return next((route for route in self._routes(sites) if not self._is_harmless(route)), None)

    def _routes(self, sites: Sequence[Path]) -> Iterator[Route]:
        """The copies that are known before any run."""
        checkouts, texts = self.tests.checkouts, [*self.tests.commands, *self.tests.scripts.values()]
        named = [site for text in texts for site in routes.named_sites(checkouts, text)]
        yield from routes.copy_routes(checkouts, [*sites, *pythons.own_sites(checkouts), *named])
        if self.included:
            yield from routes.included_routes(checkouts, self.included)
        if not self.tests.is_covered():
            yield from routes.named_routes(checkouts, self.tests.commands, self.tests.scripts)

    def _differences(self, route: Route) -> list[str]:
        """The files for which it matters whether the route is taken."""
        if route.checkout:
            return [path for path in self.tests.changed_from(route.checkout) if _is_under(path, route.source)]
        root = self.tests.checkout.root
        own = (path for path in self.tests.files if _is_under(path, route.source) and path.endswith(".py"))
        copies = {path: route.origin / os.path.relpath(path, route.source) for path in own}
        return [p for p, c in copies.items() if not c.is_file() or c.read_bytes() != (root / p).read_bytes()]

    def _to_break(self, route: Route) -> list[str]:
        """All the route's code, because the tests need not load the very files that differ.

        The tests and the scripts that start them stay whole, or they would fail whatever code they load.
        """
        if not (differing := self._differences(route)):
            return []

        def is_code(path: str) -> bool:
            starts_tests = self.tests.checkout.root / path in self.tests.scripts and not route.source.parts
            return not (starts_tests or is_test(path) or TOOL_SETTINGS.fullmatch(path))

        files = [path for path in self.tests.files if _is_under(path, route.source)]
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
        if not self.tests.is_proved(key := self.tests.key(route.source, route.origin, broken=files)):
            if not self._prove(route, files):
                return False
            self.tests.remember(key)
        return True

    def _prove(self, route: Route, files: Sequence[str]) -> bool:
        # If one step of a script loses the redirection, a step that keeps it must not fail in its place.
        shell = (text for path, text in self.tests.scripts.items() if path.suffix != ".py")
        is_lost = route.is_python and any(
            map(pythons.DROPS_PYTHONPATH.search, [*self.tests.commands, *shell])
        )
        if self.tests.fails_without(files, route.how, redirected=not is_lost):
            return True
        return not (route.is_certain or self._starts_by_script(route)) and self.tests.needs_no_source(
            route.how
        )

    def _starts_by_script(self, route: Route) -> bool:
        """Whether a recipe names the route. With `cd ~/shop && pytest` in a Makefile, no code is read."""
        texts = (text for path, text in self.tests.scripts.items() if not is_source_code(path.name))
        return not route.is_python and any(
            route.origin in self.tests.checkouts.paths_in(text) for text in texts
        )
