"""Gives each worktree the hooks that the main checkout has, as files that git ignores."""

import re
from collections.abc import Iterable
from pathlib import Path

from interlock import Plane, operation
from interlock_agents.upkeep.drafts import Drafts
from interlock_agents.upkeep.host_settings import HostSettings, executable
from interlock_git.index import Index
from interlock_git.repo import Repo, open_repo, repo_of
from interlock_git.worktrees import list_worktrees
from interlock_hosts.adapter import Adapter
from interlock_hosts.built_in import HOSTS

_BEGIN, _END = "# interlock init: begin\n", "# interlock init: end\n"
_BLOCK = re.compile(f"{_BEGIN}(.*?){_END}", re.DOTALL)


def files_of(adapter: Adapter) -> list[str]:
    return list(dict.fromkeys([*adapter.hook_files, adapter.mcp_file]))


def tracked(repo: Repo, names: Iterable[str]) -> set[str]:
    return Index(repo).tracked(list(names))


def linked_worktrees(repo: Repo) -> list[Repo]:
    present = (tree.path for tree in list_worktrees(repo) if not tree.missing)
    return [open_repo(path) for path in present if path != repo.main_root]


def installed_hosts(drafts: Drafts, root: Path) -> list[Adapter]:
    """A file that never mentions Interlock is not parsed, so a mistake in it raises no error here."""
    return [
        adapter
        for adapter in HOSTS.values()
        if any(mentions_interlock(root / name) for name in adapter.hook_files)
        and HostSettings(drafts, root, adapter).handlers()
    ]


def mentions_interlock(path: Path) -> bool:
    return path.is_file() and b"interlock-" in path.read_bytes()


def exclude_file(repo: Repo) -> Path:
    return repo.common_dir / "info" / "exclude"


def exclude(drafts: Drafts, repo: Repo, *, add: Iterable[str] = (), drop: Iterable[str] = ()) -> None:
    """Keep files out of git in every worktree, so that they never count as an agent's work."""

    def change(text: str) -> str:
        block = _BLOCK.search(text)
        names = {*(block[1].splitlines() if block else ()), *(f"/{name}" for name in add)}
        lines = "".join(f"{name}\n" for name in sorted(names - {f"/{name}" for name in drop}))
        new = lines and _BEGIN + lines + _END
        if block:
            return text.replace(block[0], new)
        return text + "\n" + new if new and text and not text.endswith("\n") else text + new

    drafts.edit(exclude_file(repo), change)


def remove_entries(drafts: Drafts, root: Path, adapter: Adapter, *, skip: Iterable[str] = ()) -> None:
    config = HostSettings(drafts, root, adapter)
    for name in sorted(set(files_of(adapter)).difference(skip)):
        if mentions_interlock(root / name):
            if name in adapter.hook_files:
                config.remove_hooks(name)
            if name == adapter.mcp_file:
                config.set_server(None)


def equip_worktree(worktree: Repo) -> list[Path]:
    """Returns the files written. A file that git does not ignore is skipped, as it would land."""
    drafts, main, root = Drafts(), worktree.main_root, worktree.root
    adapters = installed_hosts(drafts, main) if root != main else []
    names = [name for adapter in adapters for name in files_of(adapter)]
    ignored = worktree.ignored(name for name in names if (root / name).resolve() == root / name)
    for adapter in adapters:
        config = HostSettings(drafts, root, adapter)
        if config.hook_file in ignored:
            config.add_hooks(HostSettings(drafts, main, adapter).handlers()[0].command)
        if adapter.mcp_file in ignored:
            config.set_server(executable("interlock-mcp"))
    return drafts.save()


@operation(section="Upkeep", operator=True, text=True, view=lambda paths: "\n".join(paths))
def equip(plane: Plane) -> list[str]:
    """Give this worktree the main checkout's agent hooks. After `init`, git runs this in each new one."""
    return [str(path) for path in equip_worktree(repo_of(plane))]


def equip_for(plane: Plane, adapter: Adapter, worktree: Path) -> None:
    """Make sure that a host which is about to start in a worktree has Interlock's hooks there."""
    equip_worktree(open_repo(worktree))
