"""Gives each worktree the hooks that the main checkout has, as files that git ignores."""

import re
from collections.abc import Iterable
from pathlib import Path

from interlock import Plane, operation
from interlock_agents.upkeep.drafts import Drafts
from interlock_agents.upkeep.host_settings import settings_of
from interlock_git.index import Index
from interlock_git.locks import file_lock
from interlock_git.repo import Repo, open_repo, repo_of
from interlock_git.worktrees import list_worktrees
from interlock_hosts.adapter import Adapter
from interlock_hosts.registry import all_hosts

_BEGIN, _END = "# interlock init: begin\n", "# interlock init: end\n"
_BLOCK = re.compile(f"{_BEGIN}(.*?){_END}", re.DOTALL)


def tracked(repo: Repo, names: Iterable[str]) -> set[str]:
    return Index(repo).tracked(list(names))


def linked_worktrees(repo: Repo) -> list[Repo]:
    present = (tree.path for tree in list_worktrees(repo) if not tree.missing)
    return [open_repo(path) for path in present if path != repo.main_root]


def installed_hosts(plane: Plane, drafts: Drafts, root: Path) -> list[Adapter]:
    """A file that never mentions Interlock is not parsed, so a mistake in it raises no error here."""
    return [
        adapter
        for adapter in all_hosts(plane).values()
        if any(mentions_interlock(root / name) for name in adapter.hook_files)
        and settings_of(drafts, root, adapter).handlers()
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
    config = settings_of(drafts, root, adapter)
    for name in sorted(set(adapter.files).difference(skip)):
        if mentions_interlock(root / name):
            if name in adapter.hook_files:
                config.remove_hooks(name)
            if name == adapter.mcp_file:
                config.set_server(None)


def _writable(worktree: Repo, names: Iterable[str]) -> set[str]:
    """A file that git does not ignore would land, and a link may lead to another checkout's."""
    return worktree.ignored(
        name for name in names if (worktree.root / name).resolve() == worktree.root / name
    )


def _draft(drafts: Drafts, root: Path, adapter: Adapter, command: str, writable: set[str]) -> None:
    config = settings_of(drafts, root, adapter)
    if config.hook_file in writable:
        config.add_hooks(command)
    if adapter.mcp_file in writable:
        config.set_server(adapter.server_entry())


def equip_worktree(plane: Plane, worktree: Repo) -> list[Path]:
    """Returns the files written."""
    drafts, main = Drafts(), worktree.main_root
    adapters = installed_hosts(plane, drafts, main) if worktree.root != main else []
    writable = _writable(worktree, (name for adapter in adapters for name in adapter.files))
    for adapter in adapters:
        command = settings_of(drafts, main, adapter).handlers()[0].command
        _draft(drafts, worktree.root, adapter, command, writable)
    return drafts.save()


@operation(section="Upkeep", operator=True, text=True, view=lambda paths: "\n".join(paths))
def equip(plane: Plane) -> list[str]:
    """Give this worktree the main checkout's agent hooks. After `init`, git runs this in each new one."""
    return [str(path) for path in equip_worktree(plane, repo_of(plane))]


def equip_for(plane: Plane, adapter: Adapter, worktree: Path) -> None:
    """Give a host that is about to start in a worktree Interlock's hooks there, with or without `init`."""
    if adapter.driver and adapter.driver.brings_hooks:
        return
    repo, drafts = open_repo(worktree), Drafts()
    config = settings_of(drafts, repo.root, adapter)
    names = {config.hook_file, adapter.mcp_file}
    if exposed := names - _writable(repo, names) - tracked(repo, names):
        with file_lock(repo.state_dir / "init.lock"):
            exclude(excluding := Drafts(), repo, add=exposed)
            excluding.save()
    _draft(drafts, repo.root, adapter, adapter.hook_command(), _writable(repo, names))
    drafts.save()
    if not config.handlers() or config.hooks_disabled():
        fix = f"Run `interlock init --agent {adapter.name}`, and commit {config.hook_file}."
        fix = "Its settings switch all hooks off." if config.handlers() else fix
        plane.progress(
            f"{adapter.title} has no hooks in {repo.root}, so its conflicts show only at landing. {fix}"
        )
