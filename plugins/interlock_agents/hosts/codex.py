"""Codex CLI. Its replies are Claude Code's, but it rejects any key that it does not know."""

from interlock_agents.events import Touch
from interlock_agents.hosts import claude
from interlock_agents.hosts.adapter import Adapter, additional_context
from interlock_agents.hosts.files import Disk, Json, locate, text_in, touch
from interlock_agents.hosts.patches import parse, patched


def _apply_patch(tool_input: Json, cwd: str, disk: Disk) -> list[Touch]:
    command = tool_input.get("command")
    words = command if isinstance(command, list) else [command, text_in(tool_input, "input")]
    texts, deleted = disk.written, set()
    for section in parse("\n".join(word for word in words if isinstance(word, str))):
        source, target = locate(cwd, section.path), locate(cwd, section.move_to or section.path)
        if section.action == "Update":
            before = disk.read(source)
            after = None if before is None else patched(before, section.lines)
        else:
            after = "".join(f"{line[1:]}\n" for line in section.lines if line.startswith("+"))
        texts[source] = None
        deleted.add(source)
        if section.action != "Delete":
            texts[target] = after
            deleted.discard(target)
    return [Touch(path, deleted=True) if path in deleted else touch(path, texts[path]) for path in texts]


def _sample(path: str, text: str) -> Json:
    added = "".join(f"+{line}\n" for line in text.splitlines())
    patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n"
    return {"tool_name": "apply_patch", "tool_input": {"command": patch}}


CODEX = Adapter(
    name="codex",
    title="Codex",
    executables=("codex",),
    events=claude.EVENTS,
    editors={"apply_patch": _apply_patch},
    shells=("Bash",),
    mcp_prefix="mcp__",
    mute=("PreToolUse",),  # older builds fail the hook for it
    hypothetical=("review_only", "tool_target_is_remote"),
    deny=claude.deny,
    tell=additional_context,
    keep_going=claude.block,
    sample=_sample,
    hook_files=(".codex/hooks.json",),
    mcp_file=".codex/config.toml",
    first_use="trust this project, then trust the hooks with /hooks",
)
