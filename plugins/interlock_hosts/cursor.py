"""Cursor. Every edit reaches its hooks as a `Write` of the whole file."""

from interlock_hosts.adapter import Adapter
from interlock_hosts.claude import CLAUDE
from interlock_hosts.files import named_file, write
from interlock_hosts.moments import Moment, Touch

CURSOR = Adapter(
    name="cursor",
    title="Cursor",
    executables=("cursor", "cursor-agent"),
    before_tool="preToolUse",
    after_tool=("postToolUse", "postToolUseFailure"),
    # No event says that Cursor waits for the person.
    other_events={
        "beforeSubmitPrompt": Moment.PROMPT,
        "sessionStart": Moment.SESSION_START,
        "stop": Moment.STOP,
    },
    edit_tools={
        "Write": write,
        "Delete": lambda given, cwd, _: [Touch(named_file(given, cwd), deleted=True)],
    },
    shell_tools=("Shell",),
    read_tools=("Read",),
    mcp_prefix="MCP:",
    # Which of the two messages the model sees depends on where the tool runs.
    deny=lambda reason: {"permission": "deny", "user_message": reason, "agent_message": reason},
    add_context=lambda event, text: {"additional_context": text},
    continue_turn=lambda reason: {"followup_message": reason},
    silence="{}",
    sample=CLAUDE.sample,
    hook_files=(".cursor/hooks.json",),
    mcp_file=".cursor/mcp.json",
    flat_hooks=True,
    allows_comments=True,
)
