"""Codex skips a hook until it is trusted by its hash. Only its app server knows the hashes."""

import json
import shutil
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from interlock.errors import WrongState
from interlock_hosts.adapter import Adapter
from interlock_hosts.files import Json
from interlock_hosts.steps import at

_SECONDS = 30


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(each)}" for key, each in value.items()) + "}"
    return (
        f"[{','.join(map(_toml, value))}]"
        if isinstance(value, list)
        else json.dumps(value, ensure_ascii=False)
    )


def setting(key: str, value: Any) -> str:
    """A flag that holds for one run, and is saved nowhere."""
    return f"--config={key}={_toml(value)}"


def _listed(folder: Path, flags: Sequence[str] = ()) -> list[Json]:
    """The hooks that Codex finds in a folder."""
    messages = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "interlock", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(folder)]}},
    ]
    argv, pipe = ["codex", "app-server", *flags], subprocess.PIPE
    with (
        suppress(OSError, ValueError),
        subprocess.Popen(argv, cwd=folder, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as server,
    ):
        assert server.stdin and server.stdout
        (timer := threading.Timer(_SECONDS, server.terminate)).start()
        try:
            server.stdin.write("".join(json.dumps(each) + "\n" for each in messages).encode())
            server.stdin.flush()
            reply: Json = next((r for r in map(json.loads, server.stdout) if at(r, int, "id") == 2), {})
        finally:
            timer.cancel()
            server.terminate()
        if "result" in reply:
            return [hook for hook in at(reply, list, "result", "data", 0, "hooks") if isinstance(hook, dict)]
    hint = "Check that `codex` starts, and upgrade it."
    raise WrongState("`codex app-server` did not list its hooks", hint=hint)


def _runs(hook: Json) -> bool:
    return hook.get("enabled") is True and hook.get("trustStatus") in ("trusted", "managed")


def why_skipped(root: Path) -> str | None:
    if not shutil.which("codex"):
        return None
    ours = [hook for hook in _listed(root) if "interlock-hook" in at(hook, str, "command")]
    if not ours:
        return (
            "Codex does not trust this project, so it reads none of its hooks. Open Codex here, and trust it."
        )
    if skipped := [hook for hook in ours if not _runs(hook)]:
        return f"Codex skips {len(skipped)} of Interlock's {len(ours)} hooks. Trust them there with /hooks."
    return None


def flags(adapter: Adapter, worktree: Path) -> list[str]:
    """Give one run Interlock's hooks, and trust those alone. The project's other hooks stay as they were."""
    command = adapter.hook_command()
    handler = {"hooks": [{"type": "command", "command": command, "timeout": adapter.timeout}]}
    groups: dict[str, list[Json]] = {}
    for event, matcher in adapter.hooks:
        groups.setdefault(event, []).append({"matcher": matcher, **handler} if matcher else handler)
    given = [setting(f"hooks.{event}", each) for event, each in groups.items()]
    if not shutil.which("codex"):  # starting it will say so
        return given
    ours = [hook for hook in _listed(worktree, given) if hook.get("command") == command]
    running = [(hook.get("eventName"), hook.get("matcher")) for hook in ours if _runs(hook)]
    state = {
        at(hook, str, "key"): {
            "trusted_hash": at(hook, str, "currentHash"),
            "enabled": (hook.get("eventName"), hook.get("matcher")) not in running,  # or it would run twice
        }
        for hook in ours
        if hook.get("source") == "sessionFlags"
    }
    return [*given, setting("hooks.state", state)]
