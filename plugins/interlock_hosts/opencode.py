"""OpenCode. It has no hook commands, so `opencode.js` calls `interlock-hook` from inside it."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from interlock_hosts import files
from interlock_hosts.adapter import Adapter
from interlock_hosts.command_lines import allowed_commands, prompt_of
from interlock_hosts.driver import Invocation, Job, Problem
from interlock_hosts.files import Json
from interlock_hosts.moments import Moment
from interlock_hosts.patches import apply_patch
from interlock_hosts.steps import Called, Failed, Refused, Said, Session, Spent, Step, at, json_driver, number

_KEYS = {
    "filePath": "file_path",
    "oldString": "old_string",
    "newString": "new_string",
    "replaceAll": "replace_all",
    "patchText": "input",
    "workdir": "cwd",
}
_PLUGIN = ".opencode/plugins/interlock.js"
_PERMISSIONS = "OPENCODE_PERMISSION"
_TOKENS = (("input",), ("output",), ("reasoning",), ("cache", "read"), ("cache", "write"))


def _headless(job: Job) -> Invocation:
    """Left to itself, OpenCode runs any command, with no sandbox."""
    shell = {"*": "deny"} | {f"{command} *": "allow" for command in allowed_commands(job)}
    rules = {"bash": shell} | dict.fromkeys(("webfetch", "websearch", "external_directory"), "deny")
    resume = [f"--session={job.previous.session}"] if job.previous.session else []
    argv = ("opencode", "run", "--format=json", f"--dir={job.worktree}", *resume, *job.arguments)
    return Invocation(argv, {_PERMISSIONS: os.environ.get(_PERMISSIONS) or json.dumps(rules)}, prompt_of(job))


def _interactive(job: Job) -> Invocation:
    return Invocation(("opencode", *([f"--prompt={prompt_of(job)}"] if job.prompt else []), *job.arguments))


def _steps(event: Json) -> Iterator[Step]:
    kind, part = event.get("type"), at(event, dict, "part")
    yield Session(at(event, str, "sessionID"))
    if kind == "text":
        yield Said(at(part, str, "text"))
    elif kind == "tool_use":
        yield Called(at(part, str, "tool"), at(part, dict, "state", "input"))
        if error := at(part, str, "state", "error"):
            yield Refused(error)
    elif kind == "step_finish":
        yield Spent(int(sum(number(part, "tokens", *keys) for keys in _TOKENS)), number(part, "cost"))
    elif kind == "error":
        name, data = at(event, str, "error", "name"), at(event, dict, "error", "data")
        problem = Problem.LOGGED_OUT if name == "ProviderAuthError" else None
        yield Failed(at(data, str, "message") or name, number(data, "statusCode"), problem)


OPENCODE = Adapter(
    name="opencode",
    title="OpenCode",
    executables=("opencode",),
    translate=lambda payload: files.renamed(payload, _KEYS),
    before_tool="before",
    after_tool=("after",),
    other_events={
        "start": Moment.SESSION_START,
        "prompt": Moment.PROMPT,
        "idle": Moment.STOP,
        "asked": Moment.NEEDS_INPUT,
        "end": Moment.SESSION_END,
    },
    drops_context=("before",),
    edit_tools={"write": files.write, "edit": files.replace, "apply_patch": apply_patch},
    shell_tools=("bash",),
    read_tools=("read",),
    mcp_tools=".+_.+",
    mcp_name="interlock_{}",
    deny=lambda reason: {"deny": reason},
    add_context=lambda event, text: {"context": text},
    continue_turn=lambda reason: {"context": reason},
    sample=files.sample_write("write", "filePath", "content"),
    hook_files=(_PLUGIN,),
    mcp_file=_PLUGIN,
    script=lambda: Path(__file__).with_suffix(".js").read_text("utf-8"),
    folders=(".opencode", ".config/opencode"),
    hook_folders=(".opencode/plugins", ".opencode/plugin"),
    own_files=tuple(
        f".opencode/{name}" for name in (".gitignore", "package*.json", "bun.lock", "node_modules/*")
    ),
    driver=json_driver(_headless, _interactive, _steps, login="opencode auth login", reports_cost=True),
)
