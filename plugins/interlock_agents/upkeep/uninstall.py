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
from interlock_agents.upkeep import equip
from interlock_agents.upkeep.drafts import Drafts
from interlock_agents.upkeep.githooks import POST_CHECKOUT, PRE_COMMIT, GitHook
from interlock_agents.upkeep.init import empty_copy, relative_to_main
from interlock_git.locks import file_lock
from interlock_git.repo import repo_of
from interlock_git.scratch import drop_scratch
from interlock_hosts.programs import executable
from interlock_hosts.registry import all_hosts, host_named
from interlock_merge.driver import merge_driver


@attrs.frozen
class Uninstalled:
    changed: list[str]
    worktrees: list[str]  # the linked worktrees that had Interlock's entries too


def _uninstall_view(result: Uninstalled) -> str:
    if not (result.changed or result.worktrees):
        return "Nothing of Interlock's was installed."
    kept = "The store, .interlock.toml and all worktrees are kept."
    count = len(result.worktrees)
    places = [*result.changed, counted(count, "worktree")] if count else result.changed
    return "\n".join(["Removed Interlock from:", *(f"  {place}" for place in places), kept])


def stop_server(folder: Path, env: dict[str, str] | None = None) -> None:
    with suppress(FileNotFoundError):
        subprocess.run([executable("interlock-hook"), "--stop"], cwd=folder, env=env, capture_output=True)


@operation(section="Upkeep", operator=True, text=True, view=_uninstall_view)
def uninstall(
    plane: Plane, *, agent: Annotated[Sequence[str], Param("Only from this host. Repeatable.")] = ()
) -> Uninstalled:
    """Remove Interlock's hooks, MCP entries and merge driver, and nothing else."""
    main = repo_of(plane).main
    adapters = [host_named(plane, name) for name in agent] or list(all_hosts(plane).values())
    names = [name for adapter in adapters for name in adapter.files]
    with file_lock(main.state_dir / "init.lock"):
        drafts = Drafts()
        linked = equip.linked_worktrees(main)
        for checkout in [main, *linked]:
            # A change to a tracked file would count as that agent's work.
            committed = set() if checkout == main else equip.tracked(checkout, names)
            for adapter in adapters:
                equip.remove_entries(drafts, checkout.root, adapter, skip=committed)
        copies = {main.root / name: copy for name in names if (copy := empty_copy(main, name)).exists()}
        changed = drafts.save(copies)
        for copy in copies.values():
            copy.unlink()
        files = (checkout.root / name for checkout in [main, *linked] for name in (*names, SETTINGS_FILE))
        for file in (equip.exclude_file(main), *files):
            draft_of(file).unlink(missing_ok=True)
        hooks = [] if agent else [GitHook(main, PRE_COMMIT)]
        if not equip.installed_hosts(plane, Drafts(), main.root):
            hooks.append(GitHook(main, POST_CHECKOUT))
        for hook in hooks:
            path = hook.installed_at or hook.path
            if hook.remove():
                changed.append(path)
            names += relative_to_main(main, [path])
        equip.exclude(drafts := Drafts(), main, drop=names)
        drafts.save()
    if not agent:
        stop_server(main.root)
        drop_scratch(main)
        before = (git_config := main.common_dir / "config").read_bytes()
        merge_driver(plane, remove=True)
        if git_config.read_bytes() != before:
            changed.append(git_config)
    worktree_of = {worktree.root / name: str(worktree.root) for worktree in linked for name in names}
    in_main = [path for path in changed if path not in worktree_of]
    return Uninstalled(
        relative_to_main(main, in_main),
        sorted({worktree_of[path] for path in changed if path in worktree_of}),
    )
