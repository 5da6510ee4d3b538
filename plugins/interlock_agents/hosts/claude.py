"""Claude Code."""

from typing import Any

from interlock_agents.events import Touch
from interlock_agents.hosts.adapter import Adapter, Stage, additional_context
from interlock_agents.hosts.files import (
    MAX_SEARCHED,
    Disk,
    Json,
    edited,
    named_file,
    opaque,
    replaced,
    text_in,
    unix,
    write,
)


def _replace(text: str, edit: Any) -> str | None:
    old, new = text_in(edit, "old_string"), text_in(edit, "new_string")
    if old is None or new is None:
        return None
    old = unix(old)
    if old and not new and not old.endswith("\n") and old + "\n" in text:
        old += "\n"  # deleting text takes its line end along
    return replaced(text, old, unix(new), every=edit.get("replace_all") is True)


def _edit(tool_input: Json, cwd: str, disk: Disk) -> list[Touch]:
    edits = listed if isinstance(listed := tool_input.get("edits"), list) else [tool_input]

    def change(text: str) -> str | None:
        for edit in edits:
            if len(edits) * len(text) > MAX_SEARCHED or (changed := _replace(text, edit)) is None:
                return None
            text = changed
        return text

    return [edited(disk, named_file(tool_input, cwd), change)]


def deny(reason: str) -> Json:
    verdict = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **verdict}}


def block(reason: str) -> Json:
    return {"decision": "block", "reason": reason}


EVENTS = {
    "PreToolUse": Stage.BEFORE_TOOL,
    "PostToolUse": Stage.AFTER_TOOL,
    "UserPromptSubmit": Stage.PROMPT,
    "SessionStart": Stage.START,
    "SubagentStart": Stage.START,
    "Stop": Stage.STOP,
    "SubagentStop": Stage.STOP,
}

CLAUDE = Adapter(
    name="claude",
    title="Claude Code",
    executables=("claude",),
    events=EVENTS | {"PostToolUseFailure": Stage.AFTER_TOOL},
    editors={"Write": write, "Edit": _edit, "MultiEdit": _edit, "NotebookEdit": opaque},
    shells=("Bash", "PowerShell", "Monitor"),
    readers=("Read",),
    mcp_prefix="mcp__",
    deny=deny,
    tell=additional_context,
    keep_going=block,
    sample=lambda path, text: {"tool_name": "Write", "tool_input": {"file_path": path, "content": text}},
    hook_files=(".claude/settings.local.json", ".claude/settings.json"),
    mcp_file=".mcp.json",
    switched_off=lambda settings: settings.get("disableAllHooks") is True,
    first_use="approve the `interlock` MCP server when it asks",
)
