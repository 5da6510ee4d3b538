"""Cursor. Every edit reaches its hooks as a `Write` of the whole file."""

from collections.abc import Iterator

from interlock_hosts.adapter import Adapter
from interlock_hosts.claude import CLAUDE, message_steps
from interlock_hosts.command_lines import prompt_of, unless_given
from interlock_hosts.driver import Invocation, Job
from interlock_hosts.files import Json, named_file, write
from interlock_hosts.moments import Moment, Touch
from interlock_hosts.steps import Called, Failed, Session, Spent, Step, at, json_driver, number


def _headless(job: Job) -> Invocation:
    """Without `--force` it edits the workspace, and runs the commands that work in its sandbox."""
    argv = [
        *("cursor-agent", "--print", "--output-format", "stream-json", "--trust"),
        *("--workspace", str(job.worktree), *unless_given(job, "--sandbox", "enabled")),
        *([f"--resume={job.previous.session}"] if job.previous.session else []),
    ]
    return Invocation((*argv, *job.arguments, prompt_of(job)))


def _interactive(job: Job) -> Invocation:
    return Invocation(("cursor-agent", *job.arguments, *([prompt_of(job)] if job.prompt else [])))


def _steps(event: Json) -> Iterator[Step]:
    yield Session(at(event, str, "session_id"))
    yield from message_steps(event)
    if event.get("type") == "tool_call" and event.get("subtype") == "started":
        calls = at(event, dict, "tool_call").items()
        yield from (Called(k.removesuffix("ToolCall"), at(v, dict, "args")) for k, v in calls if "Call" in k)
    elif event.get("type") == "result":
        if usage := at(event, dict, "usage"):
            yield Spent(int(sum(number(usage, key) for key in usage if key.endswith("Tokens"))))
        if event.get("is_error"):
            yield Failed(at(event, str, "result"))


CURSOR = Adapter(
    name="cursor",
    title="Cursor",
    executables=("cursor-agent", "cursor"),
    before_tool="preToolUse",
    after_tool=("postToolUse", "postToolUseFailure"),
    # No event says that Cursor waits for the person.
    other_events={
        "beforeSubmitPrompt": Moment.PROMPT,
        "sessionStart": Moment.SESSION_START,
        "stop": Moment.STOP,
    },
    sent_through=lambda host, payload: "cursor_version" in payload,
    edit_tools={
        "Write": write,
        "Delete": lambda given, cwd, _: [Touch(named_file(given, cwd), deleted=True)],
    },
    shell_tools=("Shell",),
    read_tools=("Read",),
    mcp_tools="MCP:.*",
    mcp_name="{}",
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
    driver=json_driver(_headless, _interactive, _steps, login="cursor-agent login"),
)
