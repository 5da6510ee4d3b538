"""Which file of the tree a runner means by a path that it printed."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import attrs

from interlock_git.repo import Repo
from interlock_git.trees import entries


@attrs.define
class TreePaths:
    checkout: Repo
    tree: str
    folders: Sequence[str]  # where the command may have started its runner

    @cached_property
    def files(self) -> frozenset[str]:
        return frozenset(entries(self.checkout, self.tree))

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for file in sorted(self.files):
            found[_stem(file)].append(file)
        return found

    def candidates(self, printed: str) -> list[str]:
        """The path may start from a folder of the tree, or have a prefix that the tree lacks, as Go's do."""
        for folder in (*self.folders, ""):
            if (path := posixpath.normpath(posixpath.join(folder, printed))) in self.files:
                return [path]
        if printed.startswith("/"):
            return []
        printed = posixpath.normpath(printed)
        found = closest(printed, self._by_stem.get(_stem(printed), ()))
        _, space, rest = printed.partition(" ")  # Jest and Vitest put a project's name first
        return self.candidates(rest.lstrip()) if space and not found and printed.count(" ") < 9 else found

    def of_class(self, dotted: str) -> str:
        """`shop.CartTest` is in …/shop/CartTest.java, and `tests.test_cart.Cart` in tests/test_cart.py."""
        parts = dotted.partition("$")[0].split(".")
        for count in range(len(parts), 0, -1):
            for file in self._by_stem.get(parts[count - 1], ()):
                if self.candidates("/".join(parts[:count]) + posixpath.splitext(file)[1]) == [file]:
                    return file
        return ""


def closest(printed: str, files: Iterable[str]) -> list[str]:
    """Those that share the most parts with the end of `printed`: all of either path, or at least two."""
    wanted = printed.split("/")[::-1]
    ranked = defaultdict(list)
    for file in files:
        parts = file.split("/")[::-1]
        shared = len(posixpath.commonprefix([wanted, parts]))
        if shared >= min(2, len(wanted), len(parts)):
            ranked[shared, shared == len(parts)].append(file)
    return ranked[max(ranked)] if ranked else []


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]
