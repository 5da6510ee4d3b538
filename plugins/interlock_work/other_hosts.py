"""Reaching work on other hosts: its files through the store, and its history through the remote."""

import base64
import time
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache

import attrs

from interlock import Plane
from interlock.errors import NotFound
from interlock.tables import Table
from interlock_git.process import GitError
from interlock_git.remote import Unpushed, held_back, remote_of
from interlock_git.repo import Repo, repo_of
from interlock_git.text import is_binary
from interlock_secrets.archives import unpack
from interlock_work.tables import TEXTS, Text, Version
from interlock_work.targets import tip_of

MAX_TEXT = 2_000_000  # bytes; a larger file reaches other hosts with its agent's next snapshot
SET_REMOTE = 'Set `remote = "origin"` under [git] in .interlock.toml, on both hosts.'
_RETRY_SECONDS = 30


@attrs.frozen
class Pushed:
    """The last commit that a landing put on the remote's branch. A host that lacks it knows to fetch."""

    branch: str
    commit: str


PUSHED = Table("land.pushed", Pushed, key=lambda pushed: (pushed.branch,))


@lru_cache(maxsize=256)
def _fetches(repo: Repo, wanted: tuple[str, ...], period: float) -> list[bool]:
    return []


def _missing(repo: Repo, oids: Iterable[str]) -> tuple[str, ...]:
    return tuple(oid for oid in oids if not repo.has_object(oid))


def can_get(plane: Plane, target: str, oids: Sequence[str]) -> bool:
    """Whether this clone has the objects, after a fetch if need be.

    An edit never waits on the network twice in a row for something that the remote did not have.
    """
    repo = repo_of(plane).main
    remote = remote_of(plane, repo) if (missing := _missing(repo, oids)) else None
    if remote and not (tried := _fetches(repo, missing, time.monotonic() // _RETRY_SECONDS)):
        tried.append(True)
        with suppress(GitError):
            remote.fetch(target)
    return not _missing(repo, missing)


def require(plane: Plane, target: str, oids: Sequence[str], what: str) -> None:
    repo = repo_of(plane).main
    if (remote := remote_of(plane, repo)) and _missing(repo, oids):
        remote.fetch(target)
    if _missing(repo, oids):
        hint = "Run `interlock sync` in its worktree, which shares it." if remote else SET_REMOTE
        raise NotFound(f"{what} has not reached this clone", hint=hint)


def target_tip(plane: Plane, target: str) -> str:
    """The local branch's tip, or the remote's where that is further on."""
    repo = repo_of(plane).main
    local = repo.resolve(f"refs/heads/{target}") or tip_of(repo, target)
    if (move := Unpushed.read(repo)) and (move.branch, move.new) == (target, local):
        local = move.old
    if (remote := remote_of(plane, repo)) is None:
        return local
    with plane.read() as tx:
        pushed = PUSHED.get(tx, target)
    can_get(plane, target, [pushed.commit] if pushed else [])
    theirs = repo.resolve(remote.tracking(target))
    return theirs if theirs and repo.is_ancestor(local, theirs) else local


def is_shared(plane: Plane) -> bool:
    """Whether the store is a server, which other hosts may use."""
    return "://" in (plane.db or "")


def masked(plane: Plane, path: str, content: bytes, base: bytes) -> bytes:
    """A version of a file as a server may have it: without any secret that its `base` version lacks."""
    secrets = held_back(plane, path, content, [base])
    if secrets == [content] or (secrets and (is_binary(content) or unpack(content).files)):
        return b"MASKED\n"
    for line in (line for secret in secrets for line in secret.split(b"\n") if line.strip()):
        content = content.replace(line, b"MASKED")
    return content


def text_row(plane: Plane, version: Version, oid: str, content: bytes, base: bytes) -> Text:
    shown = masked(plane, version.path, content, base)
    packed = base64.b64encode(zlib.compress(shown, 1)).decode()
    return Text(version.agent, version.path, oid, packed, shown != content)


def stored_text(plane: Plane, agent: str, path: str, oid: str) -> bytes | None:
    with plane.read() as tx:
        text = TEXTS.get(tx, agent, path, oid)
    return zlib.decompress(base64.b64decode(text.packed)) if text else None
