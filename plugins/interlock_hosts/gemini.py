"""Gemini CLI."""

from interlock_hosts.adapter import Adapter, additional_context
from interlock_hosts.files import FileReader, Json, edited, named_file, replaced, string_at, to_lf
from interlock_hosts.moments import Moment, Touch


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _replace_ignoring_indent(text: str, old: str, new: str) -> str | None:
    """Gemini's fallback: replace the one run of lines that differs from `old` only in indentation."""
    lines = text.split("\n")
    bare, wanted = ("\n".join(["", *map(str.strip, each.split("\n")), ""]) for each in (text, old))
    if (at := bare.find(wanted)) < 0 or bare.find(wanted, at + 1) >= 0:
        return None
    first = bare.count("\n", 0, at)
    file_indent, new_indent = _indent(lines[first]), _indent(new)
    added = new.removesuffix("\n").split("\n") if new else []
    added = [
        line.removeprefix(new_indent) if line.startswith(new_indent) else line.lstrip() for line in added
    ]
    lines[first : first + old.count("\n") + 1] = [line.strip() and file_indent + line for line in added]
    return "\n".join(lines)


def _replace(tool_input: Json, cwd: str, reader: FileReader) -> list[Touch]:
    old, new = string_at(tool_input, "old_string"), string_at(tool_input, "new_string")

    def change(text: str) -> str | None:
        if old is None or new is None:
            return None
        result = replaced(text, to_lf(old), to_lf(new), every=tool_input.get("allow_multiple") is True)
        if to_lf(old) not in text:
            result = _replace_ignoring_indent(text, to_lf(old), to_lf(new))
        if result is None or not old:
            return result
        return result.removesuffix("\n") + ("\n" if text.endswith("\n") else "")  # the file ends as it did

    return [edited(reader, named_file(tool_input, cwd), change)]


def _write_file(tool_input: Json, cwd: str, reader: FileReader) -> list[Touch]:
    return [edited(reader, named_file(tool_input, cwd), lambda _: string_at(tool_input, "content"))]


def _hooks_disabled(settings: Json) -> bool:
    options = settings.get("hooksConfig")
    return isinstance(options, dict) and options.get("enabled") is False


def _deny(reason: str) -> Json:
    return {"decision": "deny", "reason": reason}


GEMINI = Adapter(
    name="gemini",
    title="Gemini CLI",
    executables=("gemini",),
    before_tool="BeforeTool",
    after_tool=("AfterTool",),
    other_events={
        "BeforeAgent": Moment.PROMPT,
        "SessionStart": Moment.SESSION_START,
        "AfterAgent": Moment.STOP,  # never raised for a subagent
        "SessionEnd": Moment.SESSION_END,
        "Notification": Moment.NEEDS_INPUT,
    },
    ignores=lambda payload: payload.get("notification_type") not in (None, "ToolPermission"),
    edit_tools={"write_file": _write_file, "replace": _replace},
    shell_tools=("run_shell_command",),
    read_tools=("read_file",),
    mcp_prefix="mcp_",
    drops_context=("BeforeTool",),
    deny=_deny,
    add_context=additional_context,
    continue_turn=_deny,
    sample=lambda path, text: {"tool_name": "write_file", "tool_input": {"file_path": path, "content": text}},
    hook_files=(".gemini/settings.json",),
    mcp_file=".gemini/settings.json",
    timeout=60_000,
    allows_comments=True,
    hooks_disabled=_hooks_disabled,
    manual_step="trust this folder and its worktrees when it asks",
)
