"""Resolves the path in a request to a path in the tree."""

import posixpath
import re
import unicodedata
from collections import deque

import attrs

from interlock.admission.canonical import MAX_IDENTIFIER_BYTES
from interlock_broker.guard import Guard
from interlock_broker.protocol import BrokerError, encode
from interlock_git.trees import SYMLINK

_MAX_LINKS, _MAX_NAME_BYTES = 40, 255
_GIT = re.compile(r"(\.git|git~1)[. ]*(:.*)?", re.IGNORECASE | re.DOTALL)  # as some file system reads it
_HINT = "Give a path from the worktree's root, such as src/app.py."


@attrs.frozen
class ResolvedPath:
    typed: str  # tidied, for the reply
    path: str  # with no link in it; "" is the root
    links: tuple[str, ...]  # the links that stood for the file itself
    slashed: bool  # it was typed as a folder


def _parts(text: str) -> list[str]:
    return [part for part in text.split("/") if part not in ("", ".")]


def _is_git(name: str) -> bool:
    return bool(_GIT.fullmatch("".join(char for char in name if unicodedata.category(char) != "Cf")))


def _as_in_tree(guard: Guard, folder: str, name: str) -> str:
    """The path as the tree has it, where the file system would take another spelling for the same."""
    path = posixpath.join(folder, guard.normalized(name))
    if path in guard.tree.files or path in guard.tree.folders or not guard.repo.ignore_case:
        return path
    wanted = posixpath.basename(path).lower()
    return next((posixpath.join(folder, n) for n in guard.tree.names(folder) if n.lower() == wanted), path)


def _target(guard: Guard, link: str, typed: str) -> tuple[str, list[str]]:
    """The folder from which a link's target starts, and the rest of the way."""
    target, root = guard.disk.link(link), f"{guard.repo.root}/"
    if not target.startswith("/"):
        return posixpath.dirname(link), _parts(target)
    if not f"{target}/".startswith(root):
        raise BrokerError(f"{typed} leads out of the worktree", hint=_HINT)
    return "", _parts(target[len(root) :])


def find(guard: Guard, text: str, *, follow: bool = True) -> ResolvedPath:
    """Links are followed here, by name. The disk is then asked for a path with none, and follows none."""
    slashed = text.replace("\\", "/")
    raw, parts = encode(slashed, "the path"), deque(_parts(slashed))
    if len(raw) > MAX_IDENTIFIER_BYTES or any(len(name) > _MAX_NAME_BYTES for name in raw.split(b"/")):
        raise BrokerError("the path is too long", hint=_HINT)
    if slashed.startswith("/") or ".." in parts or "\0" in slashed:
        raise BrokerError(f"{text!r} is not a path inside the worktree", hint=_HINT)
    typed, path, links, hops = "/".join(parts), "", [], 0
    while parts:
        name = parts.popleft()
        if _is_git(name) or (name == ".." and not path):
            raise BrokerError(f"{typed} leads out of the worktree's files", hint=_HINT)
        path = posixpath.dirname(path) if name == ".." else _as_in_tree(guard, path, name)
        entry = guard.tree.files.get(path)
        if entry and entry.mode == SYMLINK and (parts or follow):
            if (hops := hops + 1) > _MAX_LINKS:
                raise BrokerError(f"{typed} is a loop of links", hint="Name the file itself.")
            links += [] if parts else [path]
            path, rest = _target(guard, path, typed)
            parts.extendleft(reversed(rest))
    return ResolvedPath(typed, path, tuple(links), slashed.endswith("/"))
