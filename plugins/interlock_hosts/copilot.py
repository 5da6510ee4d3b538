"""GitHub Copilot CLI. Under Claude Code's names for events, it sends that host's names for tools too."""

import json
import math
import re
import uuid
from collections.abc import Iterator
from contextlib import suppress

from interlock_hosts import claude, files
from interlock_hosts.adapter import PRINT_WARNING, Adapter
from interlock_hosts.command_lines import GIT_COMMANDS, commands_in, prompt_of
from interlock_hosts.driver import Invocation, Job, Problem
from interlock_hosts.files import FileReader, Json
from interlock_hosts.moments import Moment, Touch
from interlock_hosts.patches import apply_patch
from interlock_hosts.programs import SERVER
from interlock_hosts.steps import Called, Failed, Refused, Said, Session, Spent, Step, at, json_driver, number

_KEYS = {"path": "file_path", "old_str": "old_string", "new_str": "new_string", "file_text": "content"}
_PROGRAM = re.compile(r"(?:\w+=\S*\s+)*(git \w+|\S+)")
_USAGE = "copilot-usage.json"
_CREDITS_PER_DOLLAR, _FEWEST_CREDITS = 100, 30
_PROBLEMS = {
    "authentication": Problem.LOGGED_OUT,
    "rate_limit": Problem.RATE_LIMITED,
    "quota": Problem.RATE_LIMITED,
}


def _translate(payload: Json) -> Json:
    """`Edit` stands for three tools: `edit`, `apply_patch`, and `str_replace_editor` with its commands."""
    given = payload.get("tool_input")
    if isinstance(given, str):
        return payload | {"tool_input": {"input": given}}
    if payload.get("tool_name") == "Edit" and (
        tool := {"view": "Read", "create": "Write"}.get(at(given, str, "command"))
    ):
        payload = payload | {"tool_name": tool}
    return files.renamed({"session_id": payload.get("sessionId")} | payload, _KEYS)


def _edit(tool_input: Json, cwd: str, reader: FileReader) -> list[Touch]:
    return (files.replace if "file_path" in tool_input else apply_patch)(tool_input, cwd, reader)


def _session(job: Job) -> str:
    """It prints the id only as it exits. `--session-id` resumes a conversation, or starts it."""
    return job.previous.session or str(uuid.uuid5(uuid.NAMESPACE_URL, job.folder.absolute().as_uri()))


def _server() -> str:
    return f"--additional-mcp-config={json.dumps(COPILOT.mcp_settings())}"


def _budget(job: Job) -> list[str]:
    if job.budget_usd is None:
        return []
    in_all = math.ceil((job.budget_usd + (job.previous.cost_usd or 0)) * _CREDITS_PER_DOLLAR)
    return [f"--max-ai-credits={max(in_all, _FEWEST_CREDITS)}"]


def _headless(job: Job) -> Invocation:
    # A rule names a whole program, or one verb of git's. So Interlock's verbs are left to the MCP server.
    programs = [found[1] for each in commands_in(job) if (found := _PROGRAM.match(each))]
    allowed = ["write", SERVER, *(f"shell({each})" for each in dict.fromkeys([*programs, *GIT_COMMANDS]))]
    argv = [
        *("copilot", "--output-format=json", "--no-ask-user", f"--session-id={_session(job)}", _server()),
        *(f"--allow-tool={rule}" for rule in allowed),
        *(f"--usage-output-file={job.folder / _USAGE}", *_budget(job), *job.arguments),
    ]
    # This loads the worktree's hooks, and none of what else trusting the folder would.
    return Invocation(tuple(argv), {"GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS": "true"}, prompt_of(job))


def _interactive(job: Job) -> Invocation:
    prompt = [f"--interactive={prompt_of(job)}"] if job.prompt else []
    return Invocation(("copilot", _server(), *prompt, *job.arguments))


def _steps(event: Json) -> Iterator[Step]:
    kind, data = event.get("type"), at(event, dict, "data")
    if kind == "assistant.message":
        yield Said(at(data, str, "content"))
    elif kind == "tool.execution_start":
        yield Called(at(data, str, "toolName"), at(data, dict, "arguments"))
    elif kind == "tool.execution_complete" and (error := at(data, str, "error", "message")):
        yield Refused(error)
    elif kind == "session.error":
        problem = _PROBLEMS.get(at(data, str, "errorType"))
        yield Failed(at(data, str, "message"), number(data, "statusCode"), problem)


def _session_and_usage(job: Job) -> Iterator[Step]:
    yield Session(_session(job))
    with suppress(OSError, ValueError):
        usage = json.loads((job.folder / _USAGE).read_bytes())
        models = at(usage, dict, "modelMetrics").values()
        tokens = sum(number(each, "usage", key) for each in models for key in ("inputTokens", "outputTokens"))
        dollars = number(usage, "totalNanoAiu") / 1e9 / _CREDITS_PER_DOLLAR  # none with the user's own model
        yield Spent(int(tokens), dollars or None, total=True)


COPILOT: Adapter = Adapter(
    name="copilot",
    title="Copilot CLI",
    executables=("copilot",),
    translate=_translate,
    before_tool="PreToolUse",
    after_tool=("PostToolUse", "PostToolUseFailure"),
    # Its PermissionRequest comes before the rules are looked at, whether or not a person is then asked.
    other_events={
        "UserPromptSubmit": Moment.PROMPT,
        "SessionStart": Moment.SESSION_START,
        "Stop": Moment.STOP,
        "SubagentStop": Moment.STOP,
        "Notification": Moment.NEEDS_INPUT,
        "SessionEnd": Moment.SESSION_END,
    },
    ignores=lambda p: p.get("notification_type") not in (None, "permission_prompt", "elicitation_dialog"),
    sent_through=lambda host, p: host == "claude" and "timestamp" in p and "permission_mode" not in p,
    edit_tools={"Write": files.write, "Edit": _edit},
    shell_tools=("Bash",),
    read_tools=("Read",),
    mcp_tools=".+-.+",
    mcp_name="interlock-{}",
    deny=lambda reason: {"permissionDecision": "deny", "permissionDecisionReason": reason},
    add_context=lambda event, text: {"additionalContext": text},
    continue_turn=claude.block,
    sample=files.sample_write("Write", "path", "file_text"),
    hook_files=(".github/hooks/interlock.json",),
    mcp_file=".github/mcp.json",
    if_missing=PRINT_WARNING,
    flat_hooks=True,
    hooks_disabled=claude.CLAUDE.hooks_disabled,
    manual_step="trust this folder and its worktrees when it asks",
    folders=(".copilot", ".github/copilot"),
    hook_folders=(".github/hooks", ".github/copilot"),
    driver=json_driver(
        _headless,
        _interactive,
        _steps,
        login="copilot login",
        more_steps=_session_and_usage,
        enforces_budget=True,
        reports_cost=True,
    ),
)
