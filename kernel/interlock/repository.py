"""The little that the kernel needs to know of version control."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

# Git exports these to its hooks, and each would aim a command at another repository or index.
REPOSITORY_VARIABLES = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_CONFIG",
        "GIT_DIR",
        "GIT_GRAFT_FILE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_INTERNAL_SUPER_PREFIX",
        "GIT_NAMESPACE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_REPLACE_REF_BASE",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    }
)


class Repository(Protocol):
    """One worktree of a repository. Nothing here may be called inside a store transaction."""

    @property
    def root(self) -> Path:
        """The top of this worktree, with symlinks resolved."""

    @property
    def main_root(self) -> Path:
        """The top of the main checkout, where settings live."""

    @property
    def state_dir(self) -> Path:
        """A folder outside every worktree that all of them share. It may not exist yet."""

    @property
    def ignore_case(self) -> bool: ...

    def identity(self) -> str:
        """The same for all clones of this repository."""

    def resolve(self, revision: str) -> str | None:
        """The full id of a commit, or None if there is no such commit."""

    def related(self, one: str, other: str) -> bool:
        """Whether both commits are known and share history."""

    def read(self, commit: str, path: str) -> bytes | None:
        """A file's content, or None if the commit or the file is missing."""

    def mentioning(self, commit: str, words: Sequence[str]) -> list[str]:
        """The text files of a commit that hold any of these whole words; none for an unknown commit."""

    def line_changes(self, old: bytes, new: bytes) -> list[tuple[int, int, int, int]]:
        """Zero-context hunks as (old start, lines removed, new start, lines added).

        Starts are 1-based. On a side with no lines, the start is the line that follows the gap.
        """
