"""Claude Code."""

from typing import Any

from interlock_hosts import files
from interlock_hosts.adapter import Adapter, additional_context
from interlock_hosts.files import FileReader, Json, edited, named_file, replaced, string_at, to_lf
from interlock_hosts.moments import Moment, Touch


def _replace(text: str, edit: Any) -> str | None:
    old, new = string_at(edit, "old_string"), string_at(edit, "new_string")
    if old is None or new is None:
        return None
    old = to_lf(old)
    if old and not new and not old.endswith("\n") and old + "\n" in text:
        old += "\n"  # deleting text deletes its line end too
    return replaced(text, old, to_lf(new), every=edit.get("replace_all") is True)


def _edit(tool_input: Json, cwd: str, reader: FileReader) -> list[Touch]:
    edits = listed if isinstance(listed := tool_input.get("edits"), list) else [tool_input]

    def change(text: str) -> str | None:
        for edit in edits:
            if len(edits) * len(text) > files.MAX_SEARCHED or (changed := _replace(text, edit)) is None:
                return None
            text = changed
        return text

    return [edited(reader, named_file(tool_input, cwd), change)]


def deny(reason: str) -> Json:
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}


def block(reason: str) -> Json:
    return {"decision": "block", "reason": reason}


EVENTS = {
    "UserPromptSubmit": Moment.PROMPT,
    "SessionStart": Moment.SESSION_START,
    "SubagentStart": Moment.SESSION_START,
    "Stop": Moment.STOP,
    "SubagentStop": Moment.STOP,
    "PermissionRequest": Moment.NEEDS_INPUT,
}

CLAUDE = Adapter(
    name="claude",
    title="Claude Code",
    executables=("claude",),
    before_tool="PreToolUse",
    after_tool=("PostToolUse", "PostToolUseFailure"),
    # The model's own questions raise PermissionRequest. Elicitation is a question from an MCP server.
    other_events=EVENTS | {"Elicitation": Moment.NEEDS_INPUT, "SessionEnd": Moment.SESSION_END},
    edit_tools={"Write": files.write, "Edit": _edit, "MultiEdit": _edit, "NotebookEdit": files.unknown_edit},
    shell_tools=("Bash", "PowerShell", "Monitor"),
    read_tools=("Read",),
    mcp_prefix="mcp__",
    deny=deny,
    add_context=additional_context,
    continue_turn=block,
    sample=lambda path, text: {"tool_name": "Write", "tool_input": {"file_path": path, "content": text}},
    hook_files=(".claude/settings.local.json", ".claude/settings.json"),
    mcp_file=".mcp.json",
    hooks_disabled=lambda settings: settings.get("disableAllHooks") is True,
    manual_step="approve the `interlock` MCP server when it asks",
)
