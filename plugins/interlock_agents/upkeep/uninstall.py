"""`interlock uninstall`."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import attrs

from interlock import Param, Plane, operation
from interlock.files import draft_of
from interlock.settings import SETTINGS_FILE
from interlock.wording import counted
from interlock_agents.hosts import HOSTS, adapter_named
from interlock_agents.upkeep.drafts import Drafts
from interlock_agents.upkeep.entries import executable
from interlock_agents.upkeep.equip import (
    blank_copy,
    exclude,
    exclude_file,
    files_of,
    installed_hosts,
    linked_worktrees,
    remove_entries,
    tracked,
)
from interlock_agents.upkeep.githooks import POST_CHECKOUT, PRE_COMMIT, GitHook
from interlock_agents.upkeep.init import shown
from interlock_git.locks import file_lock
from interlock_git.repo import repo_of
from interlock_git.scratch import drop_scratch
from interlock_merge.driver import merge_driver


@attrs.frozen
class Uninstalled:
    changed: list[str]
    worktrees: list[str]  # the linked ones that had our entries too


def _view(result: Uninstalled) -> str:
    if not (result.changed or result.worktrees):
        return "Nothing of Interlock's was installed."
    kept = "The store, .interlock.toml and all worktrees are kept."
    count = len(result.worktrees)
    places = result.changed + [counted(count, "worktree")] * bool(count)
    return "\n".join(["Removed Interlock from:", *(f"  {place}" for place in places), kept])


def stop_server(folder: Path, env: dict[str, str] | None = None) -> None:
    with suppress(FileNotFoundError):
        subprocess.run([executable("interlock-hook"), "--stop"], cwd=folder, env=env, capture_output=True)


@operation(section="Upkeep", operator=True, text=True, view=_view)
def uninstall(
    plane: Plane, *, agent: Annotated[Sequence[str], Param("Only from this host. Repeatable.")] = ()
) -> Uninstalled:
    """Remove Interlock's hooks, MCP entries and merge driver, and nothing else."""
    main = repo_of(plane).main
    adapters = [adapter_named(name) for name in agent] or list(HOSTS.values())
    names = [name for adapter in adapters for name in files_of(adapter)]
    with file_lock(main.state_dir / "init.lock"):
        drafts = Drafts()
        linked = linked_worktrees(main)
        for checkout in [main, *linked]:
            committed = set() if checkout == main else tracked(checkout, names)  # changing those is work
            for adapter in adapters:
                remove_entries(drafts, checkout.root, adapter, spare=committed)
        blanks = {main.root / name: copy for name in names if (copy := blank_copy(main, name)).exists()}
        changed = drafts.save(blanks)
        for copy in blanks.values():
            copy.unlink()
        files = (checkout.root / name for checkout in [main, *linked] for name in (*names, SETTINGS_FILE))
        for file in (exclude_file(main), *files):
            draft_of(file).unlink(missing_ok=True)
        hooks = [] if agent else [GitHook(main, PRE_COMMIT)]
        if not installed_hosts(Drafts(), main.root):
            hooks.append(GitHook(main, POST_CHECKOUT))
        for hook in hooks:
            path = hook.installed_at or hook.path
            changed += [path] * hook.remove()
            names += shown(main, [path])
        exclude(drafts := Drafts(), main, drop=names)
        drafts.save()
    if not agent:
        stop_server(main.root)
        drop_scratch(main)
        before = (config := main.common_dir / "config").read_bytes()
        merge_driver(plane, remove=True)
        changed += [config] * (config.read_bytes() != before)
    homes = {worktree.root / name: str(worktree.root) for worktree in linked for name in names}
    own = [path for path in changed if path not in homes]
    return Uninstalled(shown(main, own), sorted({homes[path] for path in changed if path in homes}))
