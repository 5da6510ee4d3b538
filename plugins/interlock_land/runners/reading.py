"""Reads the failing tests from a runner's output, by its patterns."""

import os
import posixpath
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

import attrs

from interlock_land.runners.catalogue import TestRunner, find, search
from interlock_land.runners.failures import MOST, Failure
from interlock_land.runners.paths import TreePaths, closest


@attrs.frozen
class _Match:
    """The groups that a pattern may name."""

    file: str = ""
    group: str = ""  # a class or a package
    test: str = ""
    body: str = ""

    @property
    def key(self) -> str:
        """Without punctuation: pytest writes `Cart.test_a` above a traceback and `Cart::test_a` below."""
        return re.sub(r"\W", "", self.test or self.file)


@attrs.frozen
class Reader:
    runner: TestRunner
    output: str
    paths: TreePaths

    def failures(self) -> list[Failure]:
        return self._read(self.runner.failures) or self._read(self.runner.fallback)

    def _read(self, patterns: Sequence[str]) -> list[Failure]:
        found = self._matches(patterns, MOST)
        details = defaultdict(list)
        for each in self._matches(self.runner.details) if found else ():
            details[each.key].append(each.body)
        failures: dict[_Match, Failure | None] = {}
        for each in found:
            # Two files may have tests of one name. Their details come in the same order.
            detail = details[each.key].pop(0) if details[each.key] else ""
            if (test := attrs.evolve(each, body="")) not in failures:  # each subtest names it again
                failures[test] = self._failure(each, detail)
        return [each for each in failures.values() if each]

    def _matches(self, patterns: Sequence[str], most: int | None = None) -> list[_Match]:
        found = [match for pattern in patterns for match in islice(find(pattern, self.output), most)]
        if not found:
            return []
        headings, footings = (
            list(find(each, self.output)) for each in (self.runner.heading, self.runner.footing)
        )
        matches = []
        for match in sorted(found, key=re.Match.start)[:most]:
            above, below = (bisect(each, match.start(), key=re.Match.start) for each in (headings, footings))
            around = [*headings[max(above - 1, 0) : above], *footings[below : below + 1], match]
            groups = {name: text for each in around for name, text in each.groupdict().items() if text}
            if "module" in groups:
                groups["file"] = groups["module"].replace(".", "/") + ".py"
            for old, new in self.runner.rename.items():
                groups["test"] = re.sub(old, new, groups.get("test", ""))
            matches.append(_Match(**{name: groups.get(name, "") for name in attrs.fields_dict(_Match)}))
        return matches

    def _failure(self, match: _Match, detail: str) -> Failure | None:
        message = self._message(detail) or self._message(match.body)
        if not match.file:
            name = "::".join(filter(None, [match.group, match.test]))
            return Failure(name, self._place(match, detail + match.body), message) if match.test else None
        files = self.paths.candidates(match.file)
        if not files and (match.file[0] == "/" or not os.path.exists(self.paths.checkout.root / match.file)):
            return None  # a test printed it, perhaps from a runner that it started itself
        file = files[0] if len(files) == 1 else ""
        shown = file or posixpath.normpath(match.file)
        if not match.test or ("." in match.test and f"/{shown}".endswith(f"/{match.test}")):
            return Failure(shown, file, message)
        return Failure("::".join(filter(None, [shown, match.group, match.test])), file, message)

    def _message(self, body: str) -> str:
        body = body[: noise.start()] if (noise := search(self.runner.noise, body)) else body
        for pattern in self.runner.message:
            if lines := [each[each.re.groups] or "" for each in find(pattern, body)]:
                return "\n".join(lines)
        return body

    def _place(self, match: _Match, body: str) -> str:
        """The file of a test whose runner does not name one: where it failed, or else where it is defined."""
        for printed in (each[1] for each in find(self.runner.place, body)):
            # A bare name is in the test's own package, even if the tree's root has one like it.
            path = printed if "/" in printed else self.runner.path.format(group=match.group, file=printed)
            if len(files := self.paths.candidates(path)) == 1:
                return files[0]
        files = self._defining(re.split(r"\W+", match.test.partition("/")[0])[-1])
        if len(files) > 1:
            asked = {
                file: self.runner.path.format(group=match.group, file=posixpath.basename(file))
                for file in files
            }
            files = [file for file in files if closest(asked[file], files) == [file]]
        return files[0] if len(files) == 1 else ""

    def _defining(self, word: str) -> list[str]:
        checkout, found = self.paths.checkout, []
        for file in checkout.mentioning(None, [word]) if self.runner.defines else ():
            with suppress(OSError):
                text = (
                    (checkout.root / file).read_text(errors="replace")
                    if search(self.runner.sources, file)
                    else ""
                )
                if search(self.runner.defines.replace("{word}", word), text):
                    found.append(file)
        return found
