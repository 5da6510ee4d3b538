"""From a host's payload to the events that it stands for."""

import json
import os
import re
import shlex
from contextlib import suppress

import attrs

from interlock.errors import InvalidInput
from interlock_agents.events import Event, Moment, Touch
from interlock_agents.hosts.adapter import Adapter, Stage
from interlock_agents.hosts.files import Disk, Json, is_path, named_file, text_in

_MOMENTS = {Stage.PROMPT: Moment.PROMPT, Stage.START: Moment.SESSION_START, Stage.STOP: Moment.STOP}
_COMMANDS = re.compile(r"(?:^|[;&|\n])[ \t]*(cd|cat|head|tail|sed|nl|bat)[ \t]([^;&|<>\n]*)")
_IN_PLACE = re.compile(r"-[a-zA-Z]*i|--in-place")
_MAX_COMMAND = 4000


def parse_payload(text: str) -> Json:
    hint = "`interlock-hook` expects its host's hook payload on standard input."
    try:
        payload = json.loads(text.lstrip("\ufeff"))  # Cursor may send two BOMs
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the payload is not JSON: {error}", hint=hint) from None
    if text_in(payload, "hook_event_name") is None:
        raise InvalidInput("the payload has no hook_event_name", hint=hint)
    return dict(payload)


def _folder(payload: Json, tool_input: Json) -> str | None:
    roots = payload.get("workspace_roots")
    named = text_in(tool_input, "file_path")
    places = [tool_input.get("cwd"), payload.get("cwd"), *(roots if isinstance(roots, list) else ())]
    places.append(named and os.path.dirname(named))
    return next((p for p in places if is_path(p) and os.path.isabs(p)), None)


def _shown_by(command: str, cwd: str) -> tuple[Touch, ...]:
    """The files that a command plainly prints. Codex reads in no other way."""
    paths: dict[str, None] = {}
    for program, rest in _COMMANDS.findall(command[:_MAX_COMMAND]):
        with suppress(ValueError):  # a quote that we cut in two
            words = shlex.split(rest)
            if program == "cd":
                # Some hosts report the folder that the command ended in.
                cwd = next((to for word in words if os.path.isdir(to := os.path.join(cwd, word))), cwd)
            elif not (program == "sed" and any(map(_IN_PLACE.match, words))):
                paths |= dict.fromkeys(os.path.join(cwd, word) for word in words)
    return tuple(Touch(path) for path in paths if os.path.isfile(path))


def _of_tool(adapter: Adapter, tool: str, tool_input: Json, event: Event, *, before: bool) -> list[Event]:
    if tool in adapter.editors:
        files = tuple(adapter.editors[tool](tool_input, event.cwd, Disk() if before else Disk(room=0)))
        if before:
            return [attrs.evolve(event, moment=Moment.BEFORE_EDIT, files=files)]
        return [attrs.evolve(event, moment=Moment.AFTER_EDIT, files=tuple(Touch(f.path) for f in files))]
    if before:
        return [attrs.evolve(event, moment=Moment.BEFORE_SHELL)] if tool in adapter.shells else []
    if tool in adapter.readers:
        return [attrs.evolve(event, moment=Moment.READ, files=(Touch(named_file(tool_input, event.cwd)),))]
    if tool not in adapter.shells and not tool.startswith(adapter.mcp_prefix):
        return []
    shown = _shown_by(text_in(tool_input, "command") or "", event.cwd)
    reads = [attrs.evolve(event, moment=Moment.READ, files=shown, can_tell=False)] if shown else []
    return [*reads, attrs.evolve(event, moment=Moment.AFTER_SHELL)]


def events_of(adapter: Adapter, payload: Json, fallback: str) -> list[Event]:
    """The last is the one to answer. `fallback` is the folder, if the payload gives none."""
    name = payload["hook_event_name"]
    stage = adapter.events.get(name)
    if stage is None or any(payload.get(flag) is True for flag in adapter.hypothetical):
        return []
    tool_input = payload["tool_input"] if isinstance(payload.get("tool_input"), dict) else {}
    held_once = payload.get("stop_hook_active") or payload.get("loop_count")
    event = Event(
        _MOMENTS.get(stage, Moment.READ),
        _folder(payload, tool_input) or fallback,
        host=adapter.name,
        session=text_in(payload, "session_id") or text_in(payload, "conversation_id") or "",
        subagent=text_in(payload, "agent_id") or text_in(payload, "parent_tool_call_id") or "",
        prompt=text_in(payload, "prompt") or "",
        can_tell=name not in adapter.mute and not (stage is Stage.STOP and held_once),
    )
    if stage in _MOMENTS:
        return [event]
    tool = text_in(payload, "tool_name") or ""
    return _of_tool(adapter, tool, tool_input, event, before=stage is Stage.BEFORE_TOOL)
