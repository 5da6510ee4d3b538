"""Agents and payloads for these tests."""

import json
from pathlib import Path

from interlock_hosts.built_in import HOSTS
from tests.support import commit, write

BASE, ALICE, BOB = (f"def total(items):\n    return {name}(items)\n" for name in ("sum", "max", "min"))
# What each host sends when it waits for the person.
WAITS = [
    (
        "claude",
        {"hook_event_name": "PermissionRequest", "tool_name": "Edit", "tool_input": {"file_path": "f"}},
    ),
    ("claude", {"hook_event_name": "PermissionRequest", "tool_name": "AskUserQuestion"}),
    ("claude", {"hook_event_name": "Elicitation", "mcp_server_name": "db"}),
    ("codex", {"hook_event_name": "PermissionRequest", "tool_name": "Bash"}),
    ("codex", {"hook_event_name": "PreToolUse", "tool_name": "request_user_input"}),
    ("gemini", {"hook_event_name": "Notification", "notification_type": "ToolPermission"}),
]


def payload(host, folder, path, text, **more):
    """What `host` sends before it writes a file."""
    call = HOSTS[host].sample(str(path), text)
    sent = {"hook_event_name": HOSTS[host].before_tool, "session_id": folder.name, "cwd": str(folder), **call}
    return json.dumps(sent | more, ensure_ascii=False)


def after_shell(plane, folder):
    sent = {
        "hook_event_name": "PostToolUse",
        "cwd": str(folder),
        "session_id": folder.name,
        "tool_name": "Bash",
    }
    return plane.hook("claude", json.dumps(sent))


def stop(plane, folder, **more):
    sent = {"hook_event_name": "Stop", "cwd": str(folder), "session_id": folder.name}
    return plane.hook("claude", json.dumps(sent | more))


def started(plane, name, files=None, **options):
    folder = Path(plane.start(name, **options).path)
    if files:
        write(folder, files)
        after_shell(plane, folder)
    return folder


def rivals(plane, name="shop.py"):
    """The worktrees of alice, who has changed a function, and of bob, who is about to."""
    commit(plane.cwd, {name: BASE})
    return started(plane, "alice", {name: ALICE}), started(plane, "bob")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".git/interlock/" not in str(path))
    return {str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mode) for path in files}
