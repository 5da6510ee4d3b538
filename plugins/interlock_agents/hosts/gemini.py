"""Gemini CLI."""

from interlock_agents.events import Touch
from interlock_agents.hosts.adapter import Adapter, Stage, additional_context
from interlock_agents.hosts.files import Disk, Json, edited, named_file, replaced, text_in, unix


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _loosely(text: str, old: str, new: str) -> str | None:
    """Gemini's second try: the one run of lines that matches but for indentation, which `new` then takes."""
    lines = text.split("\n")
    bare, wanted = ("\n".join(["", *map(str.strip, each.split("\n")), ""]) for each in (text, old))
    if (at := bare.find(wanted)) < 0 or bare.find(wanted, at + 1) >= 0:
        return None
    first = bare.count("\n", 0, at)
    theirs, ours = _indent(lines[first]), _indent(new)
    lines[first : first + old.count("\n") + 1] = [
        line.strip() and theirs + (line.removeprefix(ours) if line.startswith(ours) else line.lstrip())
        for line in (new.removesuffix("\n").split("\n") if new else [])
    ]
    return "\n".join(lines)


def _replace(tool_input: Json, cwd: str, disk: Disk) -> list[Touch]:
    old, new = text_in(tool_input, "old_string"), text_in(tool_input, "new_string")

    def change(text: str) -> str | None:
        if old is None or new is None:
            return None
        result = replaced(text, unix(old), unix(new), every=tool_input.get("allow_multiple") is True)
        if unix(old) not in text:
            result = _loosely(text, unix(old), unix(new))
        if result is None or not old:
            return result
        return result.removesuffix("\n") + "\n" * text.endswith("\n")  # the file ends as it did

    return [edited(disk, named_file(tool_input, cwd), change)]


def _write_file(tool_input: Json, cwd: str, disk: Disk) -> list[Touch]:
    return [edited(disk, named_file(tool_input, cwd), lambda _: text_in(tool_input, "content"))]


def _switched_off(settings: Json) -> bool:
    options = settings.get("hooksConfig")
    return isinstance(options, dict) and options.get("enabled") is False


def _deny(reason: str) -> Json:
    return {"decision": "deny", "reason": reason}


GEMINI = Adapter(
    name="gemini",
    title="Gemini CLI",
    executables=("gemini",),
    events={
        "BeforeTool": Stage.BEFORE_TOOL,
        "AfterTool": Stage.AFTER_TOOL,
        "BeforeAgent": Stage.PROMPT,
        "SessionStart": Stage.START,
        "AfterAgent": Stage.STOP,
    },
    editors={"write_file": _write_file, "replace": _replace},
    shells=("run_shell_command",),
    readers=("read_file",),
    mcp_prefix="mcp_",
    mute=("BeforeTool",),
    deny=_deny,
    tell=additional_context,
    keep_going=_deny,
    sample=lambda path, text: {"tool_name": "write_file", "tool_input": {"file_path": path, "content": text}},
    hook_files=(".gemini/settings.json",),
    mcp_file=".gemini/settings.json",
    timeout=60_000,
    comments=True,
    switched_off=_switched_off,
    first_use="trust this folder and its worktrees when it asks",
)
