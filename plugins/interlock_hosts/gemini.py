"""Gemini CLI."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from interlock_git.repo import discover
from interlock_hosts import files
from interlock_hosts.adapter import Adapter, additional_context
from interlock_hosts.command_lines import allowed_commands, prompt_of, unless_given
from interlock_hosts.driver import Invocation, Job, Problem
from interlock_hosts.files import FileReader, Json, edited, named_file, replaced, string_at, to_lf
from interlock_hosts.moments import Moment, Touch
from interlock_hosts.steps import Called, Failed, Refused, Said, Session, Spent, Step, at, json_driver, number

_SEARCHED_FOLDERS = 50  # as in Gemini CLI


def _without_at(path: str, cwd: str) -> str:
    """`@src/a.py` is how a prompt names a file, unless there is a folder named `@src`."""
    if path.startswith("@") and not os.path.lexists(os.path.join(cwd, path.partition("/")[0])):
        return path[1:].lstrip("/") or path
    return path


def _ending_in(path: str, cwd: str) -> Iterator[str]:
    """The files that end in a path, nearest the top first, in the folders that git does not ignore."""
    folders, repo = deque([Path(os.path.realpath(cwd))]), discover(Path(cwd))
    for _ in range(_SEARCHED_FOLDERS):
        if not (folders and repo):
            return
        folder = folders.popleft()
        entries = sorted(folder.iterdir()) if os.access(folder, os.R_OK | os.X_OK) else []
        entries = [each for each in entries if each.name != ".git" and not each.is_symlink()]
        wanted = [e for e in entries if e.is_dir() or (e.name == Path(path).name and str(e).endswith(path))]
        names = {str(each.relative_to(repo.root)): each for each in wanted}
        ignored = repo.ignored(names) if names else set()
        for each in (each for name, each in names.items() if name not in ignored):
            if not each.is_dir():
                yield str(each)
            elif not (each / ".git").exists():
                folders.append(each)


def _file(tool_input: Json, cwd: str, *, search: bool = False) -> str:
    """With `search`, a relative path that names no file stands for the one file that ends in it."""
    named_file(tool_input, cwd)  # refuses what is no path
    typed = _without_at(string_at(tool_input, "file_path") or "", cwd)
    path = files.join_path(cwd, typed)
    if search and not os.path.isabs(typed) and not os.path.lexists(path):
        return found[0] if len(found := list(_ending_in(typed, cwd))) == 1 else path
    return path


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

    return [edited(reader, _file(tool_input, cwd, search=bool(old)), change, files.all_crlf_if_any)]


def _write_file(tool_input: Json, cwd: str, reader: FileReader) -> list[Touch]:
    content = string_at(tool_input, "content")
    return [edited(reader, _file(tool_input, cwd), lambda _: content, files.all_crlf_if_any)]


def _hooks_disabled(settings: Json) -> bool:
    options = settings.get("hooksConfig")
    return isinstance(options, dict) and options.get("enabled") is False


def _deny(reason: str) -> Json:
    return {"decision": "deny", "reason": reason}


def _add_context(event: str, text: str) -> Json:
    """Gemini CLI escapes angle brackets here, and a model would copy `-&gt;` into its next edit."""
    note = "\n(Above, &lt; and &gt; stand for the less-than and greater-than signs. The files have those.)"
    return additional_context(event, text + note * ("<" in text or ">" in text))


def _headless(job: Job) -> Invocation:
    # A policy file would replace the user's own, with their denials.
    allowed = ["mcp_interlock_*", *(f"run_shell_command({command})" for command in allowed_commands(job))]
    argv = [
        *("gemini", "--output-format", "stream-json"),
        *unless_given(job, "--approval-mode", "auto_edit", "--yolo", "-y"),
        *(f"--allowed-tools={rule}" for rule in allowed),
        *([f"--resume={job.previous.session}"] if job.previous.session else []),
    ]
    # It refuses a folder that nobody has trusted. `--skip-trust` comes too late for the hooks to be read.
    env = {"GEMINI_CLI_TRUST_WORKSPACE": os.environ.get("GEMINI_CLI_TRUST_WORKSPACE", "true")}
    return Invocation((*argv, *job.arguments), env, prompt_of(job))


def _interactive(job: Job) -> Invocation:
    prompt = [f"--prompt-interactive={prompt_of(job)}"] if job.prompt else []
    return Invocation(("gemini", *prompt, *job.arguments))


def _steps(event: Json) -> Iterator[Step]:
    kind, error = event.get("type"), at(event, str, "error", "message")
    if kind == "init":
        yield Session(at(event, str, "session_id"), provisional=True)
    elif kind == "message" and event.get("role") == "assistant":
        yield Said(at(event, str, "content"), continues=True)
    elif kind == "tool_use":
        yield Called(at(event, str, "tool_name"), at(event, dict, "parameters"))
    elif kind == "tool_result" and error:
        yield Refused(error)
    elif kind == "result":
        yield Spent(int(number(event, "stats", "total_tokens")))
        if event.get("status") == "error":
            yield Failed(error)


# It exits with the HTTP status, of which one byte is left.
_STATUSES = {41: Problem.LOGGED_OUT, 401 % 256: Problem.LOGGED_OUT, 429 % 256: Problem.RATE_LIMITED}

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
    mcp_tools="mcp_.*",
    mcp_name="mcp_interlock_{}",
    # It puts what SessionStart adds before the prompt, and on resuming drops the two together.
    drops_context=("BeforeTool", "SessionStart"),
    deny=_deny,
    add_context=_add_context,
    continue_turn=_deny,
    sample=files.sample_write("write_file", "file_path", "content"),
    hook_files=(".gemini/settings.json",),
    mcp_file=".gemini/settings.json",
    mcp_options={"env": {"INTERLOCK_DB": "$INTERLOCK_DB"}},  # it withholds a value that has a password
    timeout=60_000,
    allows_comments=True,
    hooks_disabled=_hooks_disabled,
    manual_step="trust this folder and its worktrees when it asks",
    driver=json_driver(_headless, _interactive, _steps, login="gemini", statuses=_STATUSES),
)
