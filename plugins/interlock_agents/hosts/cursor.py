"""Cursor. Every edit reaches its hooks as a `Write` of the whole file."""

from interlock_agents.events import Touch
from interlock_agents.hosts.adapter import Adapter, Stage
from interlock_agents.hosts.claude import CLAUDE
from interlock_agents.hosts.files import named_file, write

CURSOR = Adapter(
    name="cursor",
    title="Cursor",
    executables=("cursor", "cursor-agent"),
    events={
        "preToolUse": Stage.BEFORE_TOOL,
        "postToolUse": Stage.AFTER_TOOL,
        "postToolUseFailure": Stage.AFTER_TOOL,
        "beforeSubmitPrompt": Stage.PROMPT,
        "sessionStart": Stage.START,
        "stop": Stage.STOP,
    },
    editors={"Write": write, "Delete": lambda given, cwd, _: [Touch(named_file(given, cwd), deleted=True)]},
    shells=("Shell",),
    readers=("Read",),
    mcp_prefix="MCP:",
    # Which of the two messages the model sees depends on where the tool runs.
    deny=lambda reason: {"permission": "deny", "user_message": reason, "agent_message": reason},
    tell=lambda event, text: {"additional_context": text},
    keep_going=lambda reason: {"followup_message": reason},
    silence="{}",
    sample=CLAUDE.sample,
    hook_files=(".cursor/hooks.json",),
    mcp_file=".cursor/mcp.json",
    flat=True,
    comments=True,
)
