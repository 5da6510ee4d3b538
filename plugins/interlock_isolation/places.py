"""What a path into another checkout stands for."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import cached_property
from pathlib import Path

import attrs

from interlock_git.repo import Repo
from interlock_git.scratch import untracked_paths
from interlock_git.trees import folders_of
from interlock_git.worktrees import list_worktrees

_BUILT = re.compile(r"[._]?(build|dist|target|out|output|bin|obj|lib|next)|(build|cmake-build|bazel)-.*")
_HOME = re.compile(r"~|\$HOME|\$\{HOME\}|\$\(HOME\)")
_PLAIN = re.compile(r"""[^\s'"`:;,|&<>()\[\]{}\\]*""")
_INSTALLED = frozenset({"node_modules", "vendor", "site-packages", "__pypackages__"})
_SOURCE_CODE = re.compile(
    r".*\.(py[xic]?|[cm]?[jt]sx?|vue|svelte|rs|go|java|kts?|scala|rb|php|cs|swift|[ch](pp|xx)?|cc|mm?|lua|"
    r"p[lm]|exs?|erl|hs|ml|dart|zig|jl|r|sh|bash|sql|so)",
    re.IGNORECASE,
)


class Kind(Enum):
    SOURCE = auto()  # what git tracks, or would
    BUILT = auto()  # made from that checkout's source, such as `dist`
    INSTALLED = auto()  # other people's packages and tools, such as `.venv`
    DATA = auto()  # any other untracked file, and git's own folder


@attrs.frozen
class Place:
    """A path in another checkout."""

    checkout: Path
    relative: Path
    kind: Kind

    @property
    def path(self) -> Path:
        return self.checkout / self.relative


def is_source_code(name: str) -> bool:
    return bool(_SOURCE_CODE.fullmatch(name))


def is_build_folder(name: str) -> bool:
    return bool(_BUILT.fullmatch(name))


def is_python_environment(folder: Path) -> bool:
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")


def children(folder: Path) -> list[os.DirEntry[str]]:
    """Empty for what is not a readable folder."""
    with suppress(OSError), os.scandir(folder) as found:
        return list(found)
    return []


def links_in(folder: Path, depth: int) -> Iterator[Path]:
    """The symbolic links in a folder, and in its folders down to `depth` levels."""
    for entry in children(folder):
        if entry.is_symlink():
            yield Path(entry.path)
        elif depth > 1 and entry.is_dir():
            yield from links_in(Path(entry.path), depth - 1)


@attrs.define
class Checkouts:
    """The checkout that commands are to see, and the repository's others."""

    own: Repo
    _untracked: dict[Path, frozenset[Path]] = attrs.Factory(dict)

    @cached_property
    def listed(self) -> list[Path]:
        return [each.path for each in list_worktrees(self.own.main) if not each.missing]

    @cached_property
    def others(self) -> list[Path]:
        """Less one that holds the home folder, as a repository of dotfiles does: all tools live there."""
        home = Path(os.path.realpath(os.path.expanduser("~")))
        return [path for path in self.listed if path != self.own.root and not home.is_relative_to(path)]

    @cached_property
    def _roots(self) -> dict[str, Path]:
        return {str(root): root for root in (self.own.root, self.own.git_dir, *self.others)}

    @cached_property
    def _path_in_text(self) -> re.Pattern[str]:
        spaced = "".join(
            f"{re.escape(str(path))}|" for path in self.others if not _PLAIN.fullmatch(str(path))
        )
        return re.compile(
            rf"(?:{spaced}(?:{_HOME.pattern})(?=/)|(?<![\w.~}})-])(?=/)|(?<=-[IL])(?=/)){_PLAIN.pattern}"
        )

    def paths_in(self, text: str) -> set[Path]:
        """The absolute paths that a command, script or variable spells out, from `/` or the home folder."""
        home, found = os.path.expanduser("~"), self._path_in_text.findall(text)
        return {Path(home + each[start.end() :] if (start := _HOME.match(each)) else each) for each in found}

    def is_own(self, path: Path) -> bool:
        """Whether a real path belongs to the checkout under test."""
        return self._root_of(path) in (self.own.root, self.own.git_dir)

    def _root_of(self, real: Path | str) -> Path | None:
        inside = filter(self._roots.__contains__, folders_of(f"{real}/"))
        return self._roots.get(max(inside, key=len, default="/"))

    def untracked(self, checkout: Path) -> frozenset[Path]:
        """Ignored or not. A folder with no tracked file stands for all that it holds."""
        if checkout not in self._untracked:
            self._untracked[checkout] = frozenset(map(Path, untracked_paths(checkout)))
        return self._untracked[checkout]

    def place(self, path: Path | str) -> Place | None:
        """None unless an absolute `path` leads into another checkout, through links or not."""
        if not os.path.isabs(path) or "\0" in str(path):
            return None
        real = os.path.realpath(path)
        if (root := self._root_of(real)) is None or root in (self.own.root, self.own.git_dir):
            return None
        relative = Path(real).relative_to(root)
        return Place(root, relative, self.kind(root, relative))

    def is_gits(self, checkout: Path, relative: Path) -> bool:
        """Whether it is in git's own folder. A bare repository may hold its worktrees, and those are not."""
        shared = self.own.common_dir
        is_inside = checkout in shared.parents and (checkout / relative).is_relative_to(shared)
        return is_inside or relative.parts[:1] == (".git",)

    def kind(self, checkout: Path, relative: Path) -> Kind:
        if self.is_gits(checkout, relative):
            return Kind.DATA
        steps = [*reversed(relative.parents), relative][1:]
        top = next((at for at, step in enumerate(steps) if step in self.untracked(checkout)), None)
        if top is None:
            return Kind.SOURCE if os.path.lexists(checkout / relative) else self._kind_of_missing(relative)
        untracked = steps[top:]
        if any(step.name in _INSTALLED or is_python_environment(checkout / step) for step in untracked):
            return Kind.INSTALLED
        if is_build_folder(name := untracked[0].name):
            return Kind.BUILT
        if name.startswith(".") and os.path.isdir(checkout / untracked[0]):
            return Kind.INSTALLED
        # Untracked code among the tracked is generated. At the top it is the user's own script.
        return Kind.BUILT if name == "__pycache__" or (top and is_source_code(name)) else Kind.DATA

    def _kind_of_missing(self, relative: Path) -> Kind:
        if any(map(is_build_folder, relative.parts)):
            return Kind.BUILT
        return Kind.SOURCE if os.path.lexists(self.own.root / relative) else Kind.DATA
