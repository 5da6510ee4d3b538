"""Claude Code."""

import json
from collections.abc import Iterator
from typing import Any

from interlock_hosts import files
from interlock_hosts.adapter import PRINT_WARNING, Adapter, additional_context
from interlock_hosts.command_lines import allowed_commands, prompt_of, unless_given
from interlock_hosts.driver import Invocation, Job, Problem
from interlock_hosts.files import FileReader, Json, edited, named_file, replaced, string_at, to_lf
from interlock_hosts.moments import Moment, Touch
from interlock_hosts.programs import SERVER
from interlock_hosts.steps import Called, Failed, Refused, Said, Session, Spent, Step, at, json_driver, number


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


def _server() -> str:
    """A server in `.mcp.json` waits for a person's approval."""
    return f"--mcp-config={json.dumps(CLAUDE.mcp_settings())}"


def _headless(job: Job) -> Invocation:
    allowed = [f"mcp__{SERVER}", *(f"Bash({command}:*)" for command in allowed_commands(job))]
    argv = [
        *("claude", "--print", "--output-format", "stream-json", "--verbose", _server()),
        *unless_given(job, "--permission-mode", "acceptEdits"),
        *(f"--allowedTools={rule}" for rule in allowed),
        *([f"--resume={job.previous.session}"] if job.previous.session else []),
        *([f"--max-budget-usd={max(job.budget_usd, 0.0001):.4f}"] if job.budget_usd is not None else []),
    ]
    return Invocation((*argv, *job.arguments), stdin=prompt_of(job))


def _interactive(job: Job) -> Invocation:
    return Invocation(("claude", _server(), *job.arguments, *(["--", prompt_of(job)] if job.prompt else [])))


def message_steps(event: Json) -> Iterator[Step]:
    for block in at(event, list, "message", "content"):
        kind = at(block, str, "type")
        if kind == "text" and event.get("type") == "assistant":
            yield Said(at(block, str, "text"))
        elif kind == "tool_use":
            yield Called(at(block, str, "name"), at(block, dict, "input"))
        elif kind == "tool_result" and block.get("is_error"):
            yield Refused(at(block, str, "content") or at(block, str, "content", 0, "text"))


def _tokens(usage: Json, *keys: str) -> int:
    return int(sum(number(usage, key) for key in keys))


_CACHE = ("cache_read_input_tokens", "cache_creation_input_tokens")
_MODEL_TOKENS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_PROBLEMS = {
    "authentication_failed": Problem.LOGGED_OUT,
    "rate_limit": Problem.RATE_LIMITED,
    "billing_error": Problem.RATE_LIMITED,
}


def _steps(event: Json) -> Iterator[Step]:
    yield Session(at(event, str, "session_id"))
    if event.get("is_api_error_message"):  # Claude Code's own words, in the form of the model's
        text = at(event, str, "message", "content", 0, "text")
        yield Failed(text, problem=_PROBLEMS.get(at(event, str, "error")))
    elif event.get("type") == "result":
        tokens = sum(_tokens(usage, *_MODEL_TOKENS) for usage in at(event, dict, "modelUsage").values())
        yield Spent(tokens, number(event, "total_cost_usd"), total=True)
        if event.get("terminal_reason") == "budget_exhausted":
            yield Failed("It reached its budget.", problem=Problem.OVER_BUDGET)
        elif event.get("is_error") and event.get("terminal_reason") != "api_error":
            yield Failed(at(event, str, "result") or at(event, str, "errors", 0) or at(event, str, "subtype"))
    else:
        yield from message_steps(event)
        if usage := at(event, dict, "message", "usage"):  # repeated for each block of a reply
            tokens = _tokens(usage, "input_tokens", "output_tokens", *_CACHE)
            yield Spent(tokens, reply=at(event, str, "message", "id"))


EVENTS = {
    "UserPromptSubmit": Moment.PROMPT,
    "SessionStart": Moment.SESSION_START,
    "SubagentStart": Moment.SESSION_START,
    "Stop": Moment.STOP,
    "SubagentStop": Moment.STOP,
    "PermissionRequest": Moment.NEEDS_INPUT,
}

CLAUDE: Adapter = Adapter(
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
    mcp_tools="mcp__.*",
    mcp_name="mcp__interlock__{}",
    mcp_call_id="claudecode/toolUseId",
    deny=deny,
    add_context=additional_context,
    continue_turn=block,
    sample=files.sample_write("Write", "file_path", "content"),
    hook_files=(".claude/settings.local.json", ".claude/settings.json"),
    mcp_file=".mcp.json",
    hooks_disabled=lambda settings: settings.get("disableAllHooks") is True,
    manual_step="approve the `interlock` MCP server when it asks",
    if_missing=PRINT_WARNING,  # Copilot CLI runs these hooks too
    own_worktrees=".claude/worktrees",
    own_files=(".claude/settings.local.json",),  # it adds to this whenever a tool is allowed
    driver=json_driver(
        _headless, _interactive, _steps, login="claude auth login", enforces_budget=True, reports_cost=True
    ),
)
