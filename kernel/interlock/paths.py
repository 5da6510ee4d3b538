"""Normalizes paths and globs, so that two ways to write one path compare equal."""

import glob
import os
import posixpath
import re
import unicodedata
from pathlib import Path

from interlock.errors import InvalidInput
from interlock.model.globs import is_glob, literal_prefix
from interlock.plane import Plane

_BRACES = re.compile(r"\{[^{}]*,[^{}]*\}")


def path_key(plane: Plane, path: str) -> str:
    """The form in which paths are compared: without case, where the file system ignores it."""
    path = unicodedata.normalize("NFC", path)
    return path.lower() if plane.repository and plane.repository.ignore_case else path


def root_of(plane: Plane) -> Path:
    """The folder that paths are relative to."""
    return plane.repository.root if plane.repository else plane.cwd


def _beneath(root: Path, real: str) -> str | None:
    head = os.path.join(root, "")
    return (real[len(head) :] or ".") if (real + "/").startswith(head) else None


def _inside(plane: Plane, path: str) -> str | None:
    """Where a path leads, relative to whichever worktree of this repository holds it."""
    root, real = root_of(plane), os.path.realpath(path)
    top = real
    while top not in (str(root), "/") and not os.path.lexists(top + "/.git"):
        top = os.path.dirname(top)
    other = plane.at(top).repository if plane.repository and top != str(root) else None
    same = plane.repository and other and other.state_dir == plane.repository.state_dir
    return (_beneath(other.root, real) if other and same else None) or _beneath(root, real)


def _may_lead_elsewhere(root: Path, folder: str) -> bool:
    """Whether the way to `folder/` leaves the root, or passes through a link or into another worktree."""
    if folder.startswith(("/", "../")):
        return True
    step = str(root)
    for name in folder.split("/")[:-1]:
        step += "/" + name
        if os.path.islink(step) or os.path.lexists(step + "/.git"):
            return True
    return False


def plain_path(text: str) -> str:
    """A path as typed, with forward slashes and no `.` or `..` that it can do without. It reads no disk."""
    return posixpath.normpath(text.strip().replace("\\", "/"))


def normalize_path(plane: Plane, text: str) -> str:
    """A path or glob as typed, relative to the repository's root. A folder becomes `folder/**`."""
    typed = text.strip().replace("\\", "/")
    if _BRACES.search(typed) or typed.startswith(("!", ":(", "~/")):
        hint = (
            "Use `*`, `**`, `?` and `[abc]` from the repository's root, with one entry for each alternative."
        )
        raise InvalidInput(f"the pattern {text!r} is not supported", hint=hint)
    root, path = root_of(plane), plain_path(text)
    # Only a path that would climb out of the root can be meant from the current folder.
    start = plane.cwd if path.partition("/")[0] == ".." else root
    folder = "".join(literal_prefix(path).rpartition("/")[:2])
    if _may_lead_elsewhere(root, folder) and (found := _inside(plane, os.path.join(start, folder))):
        path = posixpath.normpath(posixpath.join(found, path.removeprefix(folder)))
    if path.startswith("/") or path.partition("/")[0] == "..":
        path = _inside(plane, os.path.join(start, path)) or ""
    if not typed or not path or ".git" in path.lower().split("/"):
        hint = "Give a path inside it, relative to its root, such as src/app.py."
        raise InvalidInput(f"{text!r} is not among the repository's files", hint=hint)
    return posixpath.normpath(path + "/**") if typed.endswith("/") or _is_folder(root, path) else path


def _is_folder(root: Path, path: str) -> bool:
    if os.path.isdir(f"{root}/{path}"):
        # A link to a folder and a submodule are each one entry to git.
        return path == "." or not (os.path.islink(root / path) or os.path.lexists(root / path / ".git"))
    if not is_glob(path) or "**" in path or is_glob(posixpath.basename(path)):
        return False
    return any(glob.iglob(path + "/", root_dir=root, include_hidden=True))  # such as packages/*/src


def with_link_target(plane: Plane, path: str) -> list[str]:
    """A normalized path and, if it is a symlink within the repository, what it points at."""
    link = f"{root_of(plane)}/{path}"
    target = _inside(plane, link) if os.path.islink(link) else None
    return [path] if target in (None, path, ".") else [path, str(target)]
