"""The operation behind `interlock-hook`."""

import json
from typing import Annotated

from interlock import Param, Plane, operation
from interlock_agents.events import Moment, Reply
from interlock_agents.hosts import adapter_named
from interlock_agents.hosts.payloads import events_of, parse_payload


@operation(section="Upkeep", operator=True)
def hook(
    plane: Plane,
    agent: Annotated[str, Param("The host: claude, codex, cursor or gemini.")],
    payload: Annotated[str, Param("The JSON that the host gives its hooks.")],
    *,
    cwd: Annotated[str | None, Param("The agent's folder, if the payload names none.")] = None,
) -> str:
    """Answer one hook payload in its host's protocol.

    Hosts run `interlock-hook AGENT`, which does the same much sooner and turns any error into a warning.
    """
    from interlock_agents.admission.gate import decide

    adapter, data = adapter_named(agent), parse_payload(payload)
    if "cursor_version" in data:  # Cursor runs Claude Code's hooks too
        adapter = adapter_named("cursor")
    reply, moment = Reply(), None
    for event in events_of(adapter, data, cwd or str(plane.cwd)):
        reply, moment = decide(plane, event), event.moment
    if reply.denial:
        return json.dumps(adapter.deny(f"{reply.denial}\n\n{reply.context}".strip()))
    if not reply.context:
        return adapter.silence
    if moment is Moment.STOP:
        return json.dumps(adapter.keep_going(reply.context))
    return json.dumps(adapter.tell(data["hook_event_name"], reply.context))
