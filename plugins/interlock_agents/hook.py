"""The `hook` operation: turns a host's payload into events, and the reply into that host's JSON."""

import json
import os
import re
import shlex
from contextlib import suppress
from typing import Annotated

import attrs

from interlock import Param, Plane, operation
from interlock.errors import InvalidInput
from interlock_agents.events import Event, Moment, Reply, Touch
from interlock_agents.mcp_calls import note_call
from interlock_hosts.adapter import Adapter
from interlock_hosts.files import FileReader, Json, is_path, named_file, string_at
from interlock_hosts.programs import executable
from interlock_hosts.registry import all_hosts, host_named

_CD_OR_PRINT = re.compile(r"(?:^|[;&|\n])[ \t]*(cd|cat|head|tail|sed|nl|bat)[ \t]([^;&|<>\n]*)")
_IN_PLACE = re.compile(r"-[a-zA-Z]*i|--in-place")
_MAX_COMMAND = 4000
_COMMAND = re.compile(r"`interlock (\w+)")
_ALSO_TOOLS = ("sync", "ready")
_EXPECTED = "`interlock-hook` expects its host's hook payload on standard input."
_TRY_AGAIN = "Edit not made: Interlock could not check it in time. Try again."


@operation(section="Upkeep", operator=True)
def hook(
    plane: Plane,
    agent: Annotated[str, Param("The host, such as claude or codex.")],
    payload: Annotated[str, Param("The JSON that the host gives its hooks.")],
    *,
    cwd: Annotated[str | None, Param("The agent's folder, if the payload names none.")] = None,
    timed_out: Annotated[
        bool, Param("The check took too long: refuse an edit, and do nothing else.")
    ] = False,
) -> str:
    """Answer one hook payload in its host's protocol.

    Hosts run `interlock-hook AGENT`, which does the same much sooner and turns any error into a warning.
    """
    from interlock_agents.decide import decide

    adapter, data = host_named(plane, agent), parse_payload(payload)
    # Cursor and Copilot CLI run Claude Code's hooks too.
    adapter = next((each for each in all_hosts(plane).values() if each.sent_through(agent, data)), adapter)
    data = translated(adapter, data)
    reply, moment = Reply(), None
    events = events_of(adapter, data, cwd or str(plane.cwd))
    if timed_out:
        is_edit = any(event.moment is Moment.BEFORE_EDIT for event in events)
        return json.dumps(adapter.deny(_TRY_AGAIN)) if is_edit else ""
    note_call(plane, adapter, data)
    for event in events:
        reply, moment = decide(plane, event), event.moment
    # With NEEDS_INPUT, any other reply could answer the prompt in the person's place.
    if moment is Moment.NEEDS_INPUT or not (reply.denial or reply.context):
        return adapter.silence
    text = f"{reply.denial or ''}\n\n{reply.context}".strip()
    text += _other_ways_to_run(adapter, text)
    if reply.denial:
        return json.dumps(adapter.deny(text))
    if moment is Moment.STOP:
        return json.dumps(adapter.continue_turn(text))
    return json.dumps(adapter.add_context(data["hook_event_name"], text))


def _other_ways_to_run(adapter: Adapter, text: str) -> str:
    """A sandbox may keep the shell from writing under `.git`, and a login shell has a PATH of its own."""
    verbs = dict.fromkeys(_COMMAND.findall(text))
    tools = [f"`{adapter.mcp_name.format(verb)}`" for verb in verbs if verb in _ALSO_TOOLS]
    notes = [f"If your shell may not run that, use the MCP tool {' or '.join(tools)}."] if tools else []
    if verbs and (path := executable("interlock")) != "interlock":
        notes.append(f"If `interlock` is not found, it is {shlex.quote(path)}.")
    return "\n" + " ".join(notes) if notes else ""


def parse_payload(text: str) -> Json:
    try:
        payload = json.loads(text.lstrip("\ufeff"))  # Cursor may send two BOMs
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the payload is not JSON: {error}", hint=_EXPECTED) from None
    return payload if isinstance(payload, dict) else {}


def translated(adapter: Adapter, payload: Json) -> Json:
    if string_at(payload := adapter.translate(payload), "hook_event_name") is None:
        raise InvalidInput("the payload has no hook_event_name", hint=_EXPECTED)
    return payload


def _folder(payload: Json, tool_input: Json) -> str | None:
    roots = payload.get("workspace_roots")
    named = string_at(tool_input, "file_path")
    places = [tool_input.get("cwd"), payload.get("cwd"), *(roots if isinstance(roots, list) else ())]
    places.append(named and os.path.dirname(named))
    return next((p for p in places if is_path(p) and os.path.isabs(p)), None)


def _files_printed(command: str, cwd: str) -> tuple[Touch, ...]:
    """The files that a simple command such as `cat` prints. Codex has no other way to read one."""
    paths: dict[str, None] = {}
    for program, rest in _CD_OR_PRINT.findall(command[:_MAX_COMMAND]):
        with suppress(ValueError):  # the pattern split a quoted word
            words = shlex.split(rest)
            if program == "cd":
                # Some hosts report the folder that the command ended in.
                cwd = next((to for word in words if os.path.isdir(to := os.path.join(cwd, word))), cwd)
            elif not (program == "sed" and any(map(_IN_PLACE.match, words))):
                paths |= dict.fromkeys(os.path.join(cwd, word) for word in words)
    return tuple(Touch(path) for path in paths if os.path.isfile(path))


def _tool_events(adapter: Adapter, tool: str, tool_input: Json, event: Event, *, before: bool) -> list[Event]:
    if tool in adapter.edit_tools:
        reader = FileReader() if before else FileReader(budget=0)  # after an edit, only the paths matter
        files = tuple(adapter.edit_tools[tool](tool_input, event.cwd, reader))
        if before:
            return [attrs.evolve(event, moment=Moment.BEFORE_EDIT, files=files)]
        return [attrs.evolve(event, moment=Moment.AFTER_EDIT, files=tuple(Touch(f.path) for f in files))]
    if before and tool in adapter.question_tools:
        return [attrs.evolve(event, moment=Moment.NEEDS_INPUT, can_tell=False)]
    words = tool_input.get("command")
    command = (
        shlex.join(map(str, words)) if isinstance(words, list) else string_at(tool_input, "command") or ""
    )
    if before:
        is_shell = tool in adapter.shell_tools
        return [attrs.evolve(event, moment=Moment.BEFORE_SHELL, command=command)] if is_shell else []
    if tool in adapter.read_tools:
        return [attrs.evolve(event, moment=Moment.READ, files=(Touch(named_file(tool_input, event.cwd)),))]
    if tool not in adapter.shell_tools and not re.fullmatch(adapter.mcp_tools, tool):
        return []
    printed = _files_printed(command, event.cwd)
    reads = [attrs.evolve(event, moment=Moment.READ, files=printed, can_tell=False)] if printed else []
    return [*reads, attrs.evolve(event, moment=Moment.AFTER_SHELL)]


def events_of(adapter: Adapter, payload: Json, fallback: str) -> list[Event]:
    """The last event is the one to answer. `fallback` is the folder, if the payload gives none."""
    name = payload["hook_event_name"]
    moment = adapter.other_events.get(name)
    if not (moment or name in (adapter.before_tool, *adapter.after_tool)) or adapter.ignores(payload):
        return []
    tool_input = payload["tool_input"] if isinstance(payload.get("tool_input"), dict) else {}
    subagent = string_at(payload, "agent_id") or string_at(payload, "parent_tool_call_id") or ""
    if name.startswith("Subagent"):  # with no id, its end would pass for the end of the agent's turn
        subagent = subagent or "unnamed"
    # Context at a stop makes the turn go on, so it is added only once.
    continued = moment is Moment.STOP and (payload.get("stop_hook_active") or payload.get("loop_count"))
    event = Event(
        moment or Moment.READ,  # `_tool_events` sets a tool call's moment
        _folder(payload, tool_input) or fallback,
        host=adapter.name,
        session=string_at(payload, "session_id") or string_at(payload, "conversation_id") or "",
        subagent=subagent,
        prompt=string_at(payload, "prompt") or "",
        resumed=payload.get("source") == "resume",
        can_tell=not (name in adapter.drops_context or continued or moment is Moment.NEEDS_INPUT),
    )
    if moment:
        return [event]
    tool = string_at(payload, "tool_name") or ""
    return _tool_events(adapter, tool, tool_input, event, before=name == adapter.before_tool)
