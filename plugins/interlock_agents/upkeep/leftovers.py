"""The ignored files that would be lost with a worktree, and that nothing can make again."""

import filecmp
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from interlock.errors import InterlockError
from interlock_agents.hosts import HOSTS
from interlock_agents.upkeep.drafts import Drafts
from interlock_agents.upkeep.equip import remove_entries
from interlock_git.repo import Repo
from interlock_work.agents import Agent

_CACHES = frozenset({"__pycache__", "node_modules", ".DS_Store", ".eslintcache", ".coverage"})
_APPROVALS = "settings.local.json"  # Claude Code adds to it whenever a tool is allowed
_CACHE_SIGNS = ("CACHEDIR.TAG", "pyvenv.cfg")


def _only_ours(root: Path) -> set[Path]:
    """The hosts' settings files that hold nothing but our entries."""
    drafts = Drafts()
    for adapter in HOSTS.values():
        with suppress(InterlockError):  # somebody has edited it, so it is theirs
            remove_entries(drafts, root, adapter)
    return {path for path in drafts.changed() if not drafts.read(path)}


def _disposable(path: Path, ours: set[Path], provided_at: float) -> bool:
    """A file is too, if it has not been written since `provided_at`."""
    if path in ours or path.name in _CACHES or path.suffix in (".pyc", ".egg-info") or path.is_symlink():
        return True
    if not path.is_dir():
        return path.stat().st_ctime <= provided_at or (provided_at > 0 and path.name == _APPROVALS)
    is_cache = any((path / sign).exists() for sign in _CACHE_SIGNS)
    return is_cache or all(_disposable(child, ours, provided_at) for child in path.iterdir())


def ignored_data(worktree: Repo, agent: Agent, ignored: Sequence[str], included: Sequence[str]) -> list[str]:
    """Those of the `ignored` files, and of the copies that `.worktreeinclude` has `included`."""
    root, ours = worktree.root, _only_ours(worktree.root)
    found = [
        name
        for name in ignored
        if not _disposable(root / name, ours, agent.provided_at if name in agent.provided else 0)
    ]
    if agent.provided:  # a copy that has since been edited is data too
        copies = (name for name in included if (root / name).is_file())
        found += [name for name in copies if not filecmp.cmp(root / name, worktree.main_root / name, False)]
    if (worktree.git_dir / "modules").exists():
        found.append("its submodules' own repositories")
    return list(dict.fromkeys(found))
