"""The settings that judge a landing. They are never those of work that has not landed."""

import os
import posixpath
from collections.abc import Sequence

from interlock import Plane
from interlock.settings import SETTINGS_FILE, Settings, parse_settings
from interlock_git.repo import Repo
from interlock_git.trees import entry_at
from interlock_land.sources import Source
from interlock_work.targets import tip_of

_MOST_LINKS = 8


def trusted_settings(plane: Plane, repo: Repo, target: str, sources: Sequence[Source]) -> Settings:
    """The main checkout's file, if it is the target's or a person's edit of that. Otherwise the target's."""
    main, tip = repo.main, tip_of(repo, target)
    on_target, in_head, file = _committed(repo, tip), _committed(main, "HEAD"), _on_disk(main)
    if on_target is None:  # a file that was never committed is the person's
        is_work = in_head is not None and any(_settings_in(repo, each) for each in sources)
        return Settings() if is_work else plane.settings
    # After `git checkout interlock/ann`, or `git merge --squash interlock/ann`, the file is ann's.
    is_work = in_head != on_target or any(file == _settings_in(repo, each) for each in sources)
    if file is not None and not (is_work and file != on_target):
        return plane.settings
    return parse_settings(on_target, f"{SETTINGS_FILE} on {target}")


def _committed(repo: Repo, revision: str) -> bytes | None:
    """Through links, as on disk. A file outside the tree is not committed."""
    commit, path = repo.resolve(revision), SETTINGS_FILE
    for _ in range(_MOST_LINKS):
        if not (commit and (entry := entry_at(repo, commit, path))):
            break
        if (content := repo.read(commit, path)) is None or entry.regular:
            return content
        path = posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(content)))
    return None


def _on_disk(checkout: Repo) -> bytes | None:
    path = checkout.root / SETTINGS_FILE
    return path.read_bytes() if path.is_file() else None


def _settings_in(repo: Repo, source: Source) -> bytes | None:
    if source.worktree:
        return _on_disk(source.worktree)
    return _committed(repo, source.revision) if source.revision else None
