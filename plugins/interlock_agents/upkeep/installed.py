"""Whether the hooks that were installed will run."""

import shutil
from collections.abc import Iterator
from typing import Literal

import attrs

from interlock import Plane
from interlock_agents.upkeep.drafts import Drafts
from interlock_agents.upkeep.equip import installed_hosts
from interlock_agents.upkeep.githooks import POST_CHECKOUT, PRE_COMMIT, GitHook
from interlock_agents.upkeep.host_settings import settings_of
from interlock_git.repo import repo_of

REINIT = "Run `interlock init` again."


@attrs.frozen
class Check:
    name: str
    result: Literal["ok", "note", "failed"]
    detail: str


def hook_checks(plane: Plane) -> Iterator[Check]:
    """Reads only the settings; `doctor` also runs the hooks."""
    drafts, main = Drafts(), repo_of(plane).main
    for adapter in installed_hosts(plane, drafts, main.root):
        config = settings_of(drafts, main.root, adapter)
        handlers = config.handlers()
        missing = sorted(event for event, _ in config.missing_hooks().difference(adapter.optional_hooks))
        if config.hooks_disabled():
            yield Check(adapter.name, "failed", "inactive: its settings switch all hooks off.")
        elif missing:
            yield Check(adapter.name, "failed", f"inactive on {', '.join(missing)}. {REINIT}")
        elif not shutil.which(handlers[0].program):
            yield Check(adapter.name, "failed", f"inactive: {handlers[0].program} is missing. {REINIT}")
        else:
            yield Check(adapter.name, "ok", "active")
    for hook in (GitHook(main, PRE_COMMIT), GitHook(main, POST_CHECKOUT)):
        if hook.active:
            yield Check(hook.name, "ok", "active")
        elif path := hook.installed_at:
            why = f"git now runs {hook.path}" if path != hook.path else f"{path} was changed"
            yield Check(hook.name, "failed", f"inactive: {why}. {REINIT}")
