"""Carries out a client's calls. It blocks, and knows nothing of the protocol."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from interlock.codec import dump, encoder
from interlock.compat import NAMELESS_CLIENT, named_agent
from interlock.errors import InterlockError, InvalidInput, NotFound, as_interlock_error, nearest
from interlock.lifecycle.notices import NOTICES
from interlock.operations import Verb
from interlock.plane import Client, Plane
from interlock.settings import SETTINGS_FILE
from interlock.trust import Policy
from interlock.wording import clip, counted, escape_controls
from interlock_mcp.tools import Tool

MAX_COUNTED = 100
NOTICES_AT_ONCE = 5
NOTICE_CHARACTERS = 1800
ERROR_CHARACTERS = 20_000  # a message may quote whatever was sent

_encode = encoder(ensure_ascii=False)
log = logging.getLogger(__name__)


class Answer(NamedTuple):
    texts: list[str]  # the result, and then any news
    failed: bool


def sendable(text: str) -> str:
    """Hosts print results, so what could steer a terminal goes out as JSON's escapes, as do stray bytes."""
    return escape_controls(text.replace("\r\n", "\n")).encode(errors="backslashreplace").decode()


def _json(data: Any) -> str:
    return sendable(_encode(data))


def _text(verb: Verb[..., Any], result: Any) -> str:
    if isinstance(result, Iterator):
        result = next(result) if verb.traits.get("redraw") else list(result)
    if isinstance(result, str | bytes):
        return sendable(dump(result))
    return _json({verb.traits["wrap"]: result} if "wrap" in verb.traits else result)


def explain(error: BaseException) -> str:
    if isinstance(error, UnicodeEncodeError):  # JSON can spell half a surrogate pair, which nothing else can
        half = error.object[error.start : error.end]
        error = InvalidInput(f"{half!a} is not a character", hint="Send the text as whole characters.")
    if os.environ.get("INTERLOCK_DEBUG") and not isinstance(error, InterlockError | OSError):
        log.error("a call failed", exc_info=error)
    known = as_interlock_error(error)
    return _json({"error": known.code, "message": clip(known.message, ERROR_CHARACTERS), "hint": known.hint})


class Service:
    """One client's view of a plane."""

    def __init__(self, plane: Plane, reopen: Callable[[], Plane], policy: Policy) -> None:
        self.policy = policy
        self._reopen = reopen
        self._lock = threading.Lock()
        self.plane = plane
        self._settings_file = (plane.repository.main_root if plane.repository else plane.cwd) / SETTINGS_FILE
        self._settings = self._read_settings()
        self.verbs = list(plane.host.all_verbs())
        self._known = {verb.tool: Tool(verb, policy) for verb in self.verbs}
        self.tools = {name: tool for name, tool in self._known.items() if policy.serves(tool.verb)}
        self._name = named_agent() or NAMELESS_CLIENT
        self._named: str | None = None  # whom the client last called for
        self._shown: dict[str, set[tuple[int, str]]] = {}  # by agent; a notice may be replaced under its id

    def _read_settings(self) -> bytes:
        return self._settings_file.read_bytes() if os.path.isfile(self._settings_file) else b""

    def _current(self) -> Plane:
        """A server outlives changes to the settings, such as a new test command."""
        with self._lock:
            if (settings := self._read_settings()) != self._settings:
                self.plane, self._settings = self._reopen(), settings
            return self.plane

    def identity(self, plane: Plane | None = None) -> tuple[str, str | None]:
        """The client's own name, and the intent of its worktree if there is one."""
        intent_id: str | None = self.plane.host.hook.interlock_current_intent(plane=plane or self.plane)
        return intent_id or self._name, intent_id

    def unknown_tool(self, name: str) -> NotFound | None:
        """The error for a name that no operation has. The policy refuses a tool that is only unlisted."""
        if name in self._known:
            return None
        return NotFound(f"there is no tool {name[:200]!r}", hint=nearest(name, self.tools))

    def _check_agent(self, verb: Verb[..., Any], intent_id: str | None) -> None:
        if intent_id or not (self.policy.agent_only and self.policy.serves(verb)):
            return
        if any(field.param.caller and field.required for field in verb.fields):
            hint = "Work in a worktree from `interlock start NAME`, or make an edit here first."
            raise NotFound("no agent works in this worktree yet", hint=hint)

    def call(
        self,
        name: str,
        given: Mapping[str, Any],
        progress: Callable[[str], None],
        client: Client,
        meta: Mapping[str, Any] = {},
    ) -> Answer:
        own = None
        try:
            plane = self._current()
            if meta and (folder := plane.host.hook.interlock_caller_folder(plane=plane, meta=meta)):
                plane = plane.at(folder)
            plane = plane.reporting(progress, client)
            own, intent_id = self.identity(plane)
            tool = self._known[name]
            arguments = tool.arguments(given) if name in self.tools else {}
            verb = plane.host.verb(tool.verb.name)  # the settings may have disabled it since
            self._check_agent(verb, intent_id)
            result = self.policy.call(plane, verb, arguments, agent=own)
            self._named = next(filter(None, (arguments.get(f.name) for f in tool.callers)), self._named)
            nothing = tool.verb.traits.get("empty") if result == [] else None
            answer = Answer([nothing or _text(tool.verb, result)], False)
        except (Exception, SystemExit) as error:  # a plugin's `sys.exit` must not end the server
            answer = Answer([explain(error)], True)
        with suppress(Exception):  # news must not cost the client its result
            if own and (lines := self._news(plane, own, client)):
                answer.texts.append(sendable("\n".join(["Interlock news:", *lines])))
        return answer

    def _news(self, plane: Plane, own: str, client: Client) -> list[str]:
        """News for the client's own agent. For another agent that it names, only what is still unread."""
        hook = plane.host.hook
        # News is delivered once, so skip it for a client that has gone, or that shares its name with others.
        skipped = client.gone() or own == NAMELESS_CLIENT
        told = [] if skipped else hook.interlock_news(plane=plane, intent_id=own, paths=())
        for agent in dict.fromkeys([own, self._named or own]):
            told += hook.interlock_unread(plane=plane, agent=agent)
            if agent != NAMELESS_CLIENT:  # which has no intent
                told.append(self._notices(plane, agent, told))
        return list(dict.fromkeys(line for lines in told for line in lines))

    def _notices(self, plane: Plane, agent: str, told: Sequence[Sequence[str]]) -> list[str]:
        with plane.read() as tx:
            pending = NOTICES.find(tx, "to", agent, "pending", limit=MAX_COUNTED)
        shown = self._shown.pop(agent, set()) & {(notice.id, notice.created_at) for notice in pending}
        if not pending:
            return []
        new = [notice for notice in pending if (notice.id, notice.created_at) not in shown]
        new = sorted(new, key=lambda notice: notice.id)[:NOTICES_AT_ONCE]
        self._shown[agent] = shown | {(notice.id, notice.created_at) for notice in new}
        count = counted(len(pending), "pending notice", MAX_COUNTED)
        texts = {n.id: clip(n.message or n.notice_type, NOTICE_CHARACTERS) for n in new}
        return [
            *(f"Notice {n}: {text}" for n, text in texts.items() if not any(text in lines for lines in told)),
            f"{agent} has {count}. Use list_coordination_notices, then acknowledge_coordination_notice.",
        ]

    def read(self, verb: Verb[..., Any], given: Mapping[str, Any]) -> str:
        """A resource's text."""
        plane = self._current()
        plane = plane.reporting(plane.progress, Client("mcp", lambda: False))
        own, intent_id = self.identity()
        self._check_agent(verb, intent_id)
        arguments = Tool(verb, self.policy).arguments(given)
        return _text(verb, self.policy.call(plane, verb, arguments, agent=own, by_uri=True))
