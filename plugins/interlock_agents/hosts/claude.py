"""Claude Code."""

from typing import Any

from interlock_agents.events import Touch
from interlock_agents.hosts.adapter import Adapter, Json, Stage, additional_context
from interlock_agents.hosts.files import edited, named_file, opaque, replaced, text_in, unix, write


def _replace(text: str, edit: Any) -> str | None:
    old, new = text_in(edit, "old_string"), text_in(edit, "new_string")
    if old is None or new is None:
        return None
    old = unix(old)
    if old and not new and not old.endswith("\n") and old + "\n" in text:
        old += "\n"  # deleting text takes its line end along
    return replaced(text, old, unix(new), every=edit.get("replace_all") is True)


def _edit(tool_input: Json, cwd: str) -> list[Touch]:
    edits = tool_input.get("edits")

    def change(text: str) -> str | None:
        result: str | None = text
        for edit in edits if isinstance(edits, list) else [tool_input]:
            result = None if result is None else _replace(result, edit)
        return result

    return [edited(named_file(tool_input, cwd), change)]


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
