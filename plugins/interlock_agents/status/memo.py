"""Answers that depend only on object ids and the settings, kept in a file from one status to the next."""

import hashlib
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from interlock import Plane
from interlock.codec import converter, digest, dump
from interlock.files import write_durably
from interlock_git.locks import Locked, file_lock
from interlock_git.repo import repo_of

T = TypeVar("T")

MOST_SPARE = 1000  # answers kept beside those that the last run used
# Ids do not cover everything: a language profile can be edited, and a missing blob can arrive.
LIFETIME_SECONDS = 3600


class Memo:
    """It only saves time, so a file that is damaged or cannot be written costs nothing else."""

    def __init__(self, plane: Plane) -> None:
        self._path, self._now = repo_of(plane).state_dir / "status.memo", time.time()
        plugins = sorted(name for name, _ in plane.host.manager.list_name_plugin())
        self._context = digest([repr(plane.settings), plugins, os.path.getmtime(__file__)]).encode()
        self._spare: dict[str, tuple[int, Any]] = {}  # each with the time when it expires
        self._used: dict[str, tuple[int, Any]] = {}
        self._learned = False
        with suppress(OSError):
            seal, _, body = self._path.read_bytes().partition(b"\n")
            saved = json.loads(body) if seal == self._seal(body) else {}
            self._spare = {key: known for key, known in saved.items() if known[0] > self._now}

    def _seal(self, body: bytes) -> bytes:
        """Matches only in a file that is whole, and was written by this code under these settings."""
        return hashlib.sha256(self._context + body).hexdigest().encode()

    def recall(self, kind: type[T], question: tuple[object, ...], answer: Callable[[], T]) -> T:
        """The question must hold all that the answer depends on. Nothing is kept if `answer` raises."""
        key = digest(question)[:32]
        if known := self._used.get(key) or self._spare.pop(key, None):
            self._used[key] = known
            return converter.structure(known[1], kind)
        value = answer()
        # Each gets a time of its own, so that no one run has to renew them all.
        until = int(self._now + LIFETIME_SECONDS * (1 + int(key[:2], 16) / 256))
        self._used[key], self._learned = (until, dump(value)), True
        return value

    def save(self) -> None:
        if self._learned:
            kept = dict(list(self._spare.items())[-MOST_SPARE:]) | self._used
            body = json.dumps(kept, separators=(",", ":")).encode()
            with suppress(OSError, Locked), file_lock(self._path.with_suffix(".lock"), wait=False):
                write_durably(self._path, self._seal(body) + b"\n" + body)
