"""A change between two trees, for a person to read. No setting of the user's alters the format."""

from typing import Literal

import attrs

from interlock_git.process import split_nul
from interlock_git.repo import Repo

_OPTIONS = ("-r", "--find-renames", "--ignore-submodules=none")
Change = Literal["new", "deleted", "renamed", "modified"]
_CHANGES: dict[str, Change] = {"A": "new", "D": "deleted", "R": "renamed"}


@attrs.frozen
class FileChange:
    path: str
    change: Change
    added: int | None  # lines; None for a binary file
    removed: int | None
    renamed_from: str | None = None


def readable_patch(repo: Repo, old: str, new: str, *, function_context: bool = False) -> bytes:
    """With renames. `git apply` takes it, binary files and modes included."""
    options = (
        *_OPTIONS,
        "--patch",
        "--binary",
        *["--function-context"] * function_context,
        "--end-of-options",
    )
    config = ("core.quotePath=true", "diff.suppressBlankEmpty=false")
    return repo.run("diff-tree", *options, old, new, "--", config=config).stdout


def file_changes(repo: Repo, old: str, new: str) -> list[FileChange]:
    options = (*_OPTIONS, "-z", "--raw", "--numstat", "--end-of-options")
    fields = iter(split_nul(repo.run("diff-tree", *options, old, new, "--").stdout))
    kinds, found = dict[str, Change](), []
    for field in fields:
        if field.startswith(":"):  # all of --raw comes first
            status = field.split()[-1][0]
            paths = [next(fields) for _ in range(2 if status == "R" else 1)]
            kinds[paths[-1]] = _CHANGES.get(status, "modified")
        else:
            *counts, path = field.split("\t", 2)
            source, path = (None, path) if path else (next(fields), next(fields))
            added, removed = (None if count == "-" else int(count) for count in counts)
            found.append(FileChange(path, kinds[path], added, removed, source))
    return found
