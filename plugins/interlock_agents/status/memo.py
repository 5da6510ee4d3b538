"""Answers that depend only on object ids and the settings, kept in a file from one status to the next."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from interlock import Plane
from interlock.codec import converter, digest, dump
from interlock.files import write_durably
from interlock_git.locks import Locked, file_lock
from interlock_git.repo import Repo, repo_of

T = TypeVar("T")

MOST_SPARE = 1000  # answers kept beside those that the last run used
# Ids do not cover everything: a language profile can be edited, and a missing blob can arrive.
LIFETIME_SECONDS = 3600


def memo_file(repo: Repo) -> Path:
    return repo.state_dir / "status.json"


class Memo:
    """It only saves time, so a file that is damaged or cannot be written costs nothing else."""

    def __init__(self, plane: Plane) -> None:
        self._path, self._now = memo_file(repo_of(plane)), time.time()
        plugins = sorted(name for name, _ in plane.host.manager.list_name_plugin())
        self._context = digest([repr(plane.settings), plugins, os.path.getmtime(__file__)])
        self._spare: dict[str, tuple[float, Any]] = {}
        self._used: dict[str, tuple[float, Any]] = {}
        self._learned = False
        with suppress(OSError, ValueError, TypeError, AttributeError, RecursionError):
            saved = json.loads(self._path.read_bytes()).items()
            self._spare = {
                key: (at, data) for key, (at, data) in saved if 0 < at - self._now < 2 * LIFETIME_SECONDS
            }

    def recall(self, kind: type[T], question: tuple[object, ...], answer: Callable[[], T]) -> T:
        """The question must hold all that the answer depends on. Nothing is kept if `answer` raises."""
        key = digest([self._context, question])[:32]
        if known := self._used.get(key) or self._spare.pop(key, None):
            with suppress(ValueError, TypeError):
                value = converter.structure(known[1], kind)
                self._used[key] = known
                return value
        value = answer()
        # Each gets a time of its own, so that no one run has to renew them all.
        until = int(self._now + LIFETIME_SECONDS * (1 + int(key[:2], 16) / 256))
        self._used[key], self._learned = (until, dump(value)), True
        return value

    def save(self) -> None:
        if self._learned:
            kept = dict(list(self._spare.items())[-MOST_SPARE:]) | self._used
            with suppress(OSError, Locked), file_lock(self._path.with_suffix(".lock"), wait=False):
                write_durably(self._path, json.dumps(kept, separators=(",", ":")).encode())
