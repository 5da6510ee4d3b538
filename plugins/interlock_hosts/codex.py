"""Codex CLI. Its replies are Claude Code's, but it rejects any key that it does not know."""

from collections.abc import Iterator

from interlock_hosts import claude, codex_hooks
from interlock_hosts.adapter import Adapter, additional_context
from interlock_hosts.command_lines import prompt_of, unless_given
from interlock_hosts.driver import Invocation, Job
from interlock_hosts.files import Json
from interlock_hosts.patches import apply_patch
from interlock_hosts.programs import SERVER
from interlock_hosts.steps import Called, Failed, Refused, Said, Session, Spent, Step, at, json_driver, number

# An MCP server gets only the variables that are named. These find the store, git's settings and signing keys.
_PASSED_ON = [
    *("INTERLOCK_DB", "INTERLOCK_AGENT_ID", "GIT_CONFIG_GLOBAL", "SSH_AUTH_SOCK", "GNUPGHOME"),
    *(f"XDG_{name}_HOME" for name in ("CONFIG", "DATA", "STATE", "CACHE")),
    *(f"PG{name}" for name in ("HOST", "PORT", "USER", "PASSWORD", "PASSFILE", "SERVICE", "SSLMODE")),
]
_OWN_MODES = ("--dangerously-bypass-approvals-and-sandbox", "--yolo", "--approve-for-me")


def _sample(path: str, text: str) -> Json:
    added = "".join(f"+{line}\n" for line in text.splitlines())
    patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n"
    return {"tool_name": "apply_patch", "tool_input": {"command": patch}}


def _connected(job: Job) -> list[str]:
    """The sandbox keeps the shell from writing under `.git`, so Codex must wait for the MCP server."""
    server = CODEX.server_entry() | {"required": True, "startup_timeout_sec": 60}
    return [*codex_hooks.flags(CODEX, job.worktree), codex_hooks.setting(f"mcp_servers.{SERVER}", server)]


def _headless(job: Job) -> Invocation:
    sandbox = unless_given(job, "--sandbox", "workspace-write", "-s", *_OWN_MODES)
    asks_nobody = [codex_hooks.setting("approval_policy", "never")] if sandbox else []
    resume = ("resume", job.previous.session) if job.previous.session else ()
    argv = ("codex", "exec", "--json", *sandbox, *asks_nobody, *_connected(job), *job.arguments, *resume, "-")
    return Invocation(argv, stdin=prompt_of(job))


def _interactive(job: Job) -> Invocation:
    return Invocation(
        ("codex", *_connected(job), *job.arguments, *(["--", prompt_of(job)] if job.prompt else []))
    )


def _item_steps(item: Json) -> Iterator[Step]:
    kind = item.get("type")
    if kind == "agent_message":
        yield Said(at(item, str, "text"))
    elif kind == "command_execution":
        yield Called("shell", item)
    elif kind == "file_change":
        yield from (Called(at(each, str, "kind"), each) for each in at(item, list, "changes"))
    elif kind == "mcp_tool_call":
        yield Called(f"{item.get('server')}.{item.get('tool')}", at(item, dict, "arguments"))
        if error := at(item, str, "error", "message"):
            yield Refused(error)


def _steps(event: Json) -> Iterator[Step]:
    kind = event.get("type")
    if kind == "thread.started":
        yield Session(at(event, str, "thread_id"))
    elif kind == "item.completed":
        yield from _item_steps(at(event, dict, "item"))
    elif kind == "turn.completed":
        tokens = number(event, "usage", "input_tokens") + number(event, "usage", "output_tokens")
        yield Spent(int(tokens), total=True)
    elif kind == "turn.failed":
        yield Failed(at(event, str, "error", "message"))


CODEX: Adapter = Adapter(
    name="codex",
    title="Codex",
    executables=("codex",),
    before_tool="PreToolUse",
    after_tool=("PostToolUse",),
    other_events=claude.EVENTS,
    edit_tools={"apply_patch": apply_patch},
    shell_tools=("Bash",),
    question_tools=("request_user_input",),
    mcp_tools="mcp__.*",
    mcp_name="mcp__interlock__{}",
    drops_context=("PreToolUse",),  # older builds count it as a failed hook
    # With either flag, the call changes no local file.
    ignores=lambda payload: any(payload.get(f) is True for f in ("review_only", "tool_target_is_remote")),
    deny=claude.deny,
    add_context=additional_context,
    continue_turn=claude.block,
    sample=_sample,
    hook_files=(".codex/hooks.json",),
    mcp_file=".codex/config.toml",
    mcp_options={"env_vars": _PASSED_ON},
    manual_step="trust this project, then trust the hooks with /hooks",
    why_skipped=codex_hooks.why_skipped,
    driver=json_driver(_headless, _interactive, _steps, login="codex login", brings_hooks=True),
)
