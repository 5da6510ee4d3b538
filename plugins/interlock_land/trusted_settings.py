"""The settings that judge a landing. They are never those of work that has not landed."""

from collections.abc import Sequence

from interlock import Plane
from interlock.settings import SETTINGS_FILE, Settings, parse_settings
from interlock_git.repo import Repo
from interlock_land.sources import Source
from interlock_work.targets import tip_of


def trusted_settings(plane: Plane, repo: Repo, target: str, sources: Sequence[Source]) -> Settings:
    """The main checkout's file, if it is the target's or a person's edit of that. Otherwise the target's."""
    main, tip = repo.main, tip_of(repo, target)
    on_target, in_head, file = repo.read(tip, SETTINGS_FILE), main.read("HEAD", SETTINGS_FILE), _on_disk(main)
    if on_target is None:  # a file that was never committed is the person's
        is_work = in_head is not None and any(_settings_in(repo, each) for each in sources)
        return Settings() if is_work else plane.settings
    # After `git checkout interlock/ann`, or `git merge --squash interlock/ann`, the file is ann's.
    is_work = in_head != on_target or any(file == _settings_in(repo, each) for each in sources)
    if file is not None and not (is_work and file != on_target):
        return plane.settings
    return parse_settings(on_target, f"{SETTINGS_FILE} on {target}")


def _on_disk(checkout: Repo) -> bytes | None:
    path = checkout.root / SETTINGS_FILE
    return path.read_bytes() if path.is_file() else None


def _settings_in(repo: Repo, source: Source) -> bytes | None:
    if source.worktree:
        return _on_disk(source.worktree)
    return repo.read(source.revision, SETTINGS_FILE) if source.revision else None
