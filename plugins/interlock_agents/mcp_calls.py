"""Which worktree an MCP call comes from, where a session has one server and several worktrees.

The call does not say. The hook that runs just before it has the folder and the call's id, and leaves a note.
"""

import hashlib
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from interlock import Plane
from interlock_git.repo import discover, repo_of
from interlock_hosts.adapter import Adapter
from interlock_hosts.files import Json, is_path, string_at
from interlock_hosts.registry import all_hosts

_KEPT_SECONDS = 24 * 3600  # a call may wait for a person's permission, and never be made


def _note(plane: Plane, call_id: str) -> Path:
    return repo_of(plane).state_dir / "mcp-calls" / hashlib.sha256(ascii(call_id).encode()).hexdigest()


def note_call(plane: Plane, adapter: Adapter, payload: Json) -> None:
    is_ours = (string_at(payload, "tool_name") or "").startswith(adapter.mcp_name.format(""))
    if not (adapter.mcp_call_id and is_ours and payload["hook_event_name"] == adapter.before_tool):
        return
    if not (
        plane.repository and (call_id := string_at(payload, "tool_use_id")) and is_path(payload.get("cwd"))
    ):
        return
    (note := _note(plane, call_id)).parent.mkdir(parents=True, exist_ok=True)
    for old in note.parent.iterdir():
        with suppress(FileNotFoundError):
            if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
                old.unlink()
    note.write_bytes(os.fsencode(payload["cwd"]))


def worktree_of_call(plane: Plane, meta: Mapping[str, object]) -> Path | None:
    ids = (meta.get(host.mcp_call_id) for host in all_hosts(plane).values()) if plane.repository else ()
    for note in (_note(plane, each) for each in ids if isinstance(each, str)):
        with suppress(FileNotFoundError):
            worktree = discover(Path(os.fsdecode(note.read_bytes())))
            note.unlink()
            if worktree and worktree.common_dir == repo_of(plane).common_dir:
                return worktree.root
    return None
