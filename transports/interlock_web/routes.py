"""The page's addresses. Each calls operations, and gives their results to a template.

A page that is asked for with `after` answers once there is a later version, and leaves out what is not live.
"""

import json
import logging
import os
import threading
import time
from collections.abc import Awaitable, Callable
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

from cachetools import LRUCache
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from interlock.codec import load, parse_json
from interlock.errors import InterlockError, InvalidInput, NotAllowed, NotFound, as_interlock_error, nearest
from interlock.wording import clip, escape_controls
from interlock_web.actions import WORDS, Actions
from interlock_web.drawing import drawing_of
from interlock_web.live import Live
from interlock_web.overview import Row, queue_of, rows_of, undoable
from interlock_web.patches import File, files_of
from interlock_web.rendering import local_time, render
from interlock_web.service import Service

WAIT_SECONDS = 30  # for a change; the page is then sent anyway, for its ages
LOG_SECONDS = 1  # the same, on the page of an agent whose log is growing
LOG_SHARE = 0.1  # of the time, at most, for reading a log
FIRST_SECONDS = 5  # for the first status, before a page is sent without it
LOG_LINES, ENTRIES, OWN_ENTRIES = 200, 100, 12
MOST_OTHERS = 4  # agents whose merges with an agent are shown
KEPT_CHARACTERS = 64_000_000  # of patches that may be asked for again

Values = dict[str, Any]
log = logging.getLogger(__name__)


def _number(query: QueryParams, name: str) -> int | None:
    text = query.get(name)
    if text is not None and not (text.isascii() and text.isdigit() and len(text) < 19):
        raise InvalidInput(f"`{name}` in this address is not a number", hint="Go back to the overview.")
    return None if text is None else int(text)


def _status_of(error: InterlockError) -> int:
    kinds = {NotFound: 404, InvalidInput: 400, NotAllowed: 403}
    return next((status for kind, status in kinds.items() if isinstance(error, kind)), 500)


def _problem(common: Values, error: InterlockError | None) -> Response:
    """With no error, the first status is still being read. A page with a diff shows only the header."""
    response = render("error.html", common | {"error": error}, _status_of(error) if error else 503)
    text = clip(escape_controls(error.explained), 500) if error else "Reading the worktrees…"
    response.headers["X-Problem"] = quote(text, errors="replace")
    return response


def _json(answer: Values, status: int = 200) -> Response:
    if "text" in answer:
        answer["text"] = escape_controls(answer["text"])
    return Response(json.dumps(answer), status, media_type="application/json")


def _button(request: Request) -> str:
    if (verb := request.path_params["verb"]) not in WORDS:
        raise NotAllowed(f"the page has no action {verb!r}", hint=nearest(verb, WORDS))
    return str(verb)


class Site:
    def __init__(self, service: Service, live: Live) -> None:
        self._service, self._live, self._actions = service, live, Actions(service, live.changed)
        # A folded file, or a long one's colours, are sent later. It must then be as it was.
        self._kept: LRUCache[str, File] = LRUCache(KEPT_CHARACTERS, lambda file: 1000 + len(file.patch))
        self._lock = threading.Lock()
        self._logs: dict[str, tuple[float, Any]] = {}  # by agent: when to read it again, and its end

    def app(self, token: str) -> Starlette:
        routes = [
            Route("/", self._page("overview.html", self._overview)),
            Route("/agent", self._page("agent.html", self._agent)),
            Route("/history", self._page("history.html", self._history)),
            Route("/file", self._page("file.html", self._file)),
            Route("/comment", self._comment, methods=["POST"]),
            Route("/preview/{verb}", self._preview, methods=["POST"]),
            Route("/actions/{verb}", self._start, methods=["POST"]),
            Route("/dismiss/{number:int}", self._dismiss, methods=["POST"]),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ]
        handlers: dict[Any, Any] = {InterlockError: self._refuse, 404: self._unknown}
        return Starlette(routes=[Mount(f"/{token}", routes=routes, name="page")], exception_handlers=handlers)

    def _refuse(self, _: Request, error: InterlockError) -> Response:
        return _json({"text": error.explained}, _status_of(error))

    def _unknown(self, request: Request, _: HTTPException) -> Response:
        error = NotFound("there is no such page", hint="The overview leads to all that there are.")
        home = "/".join(request.url.path.split("/")[:2]) + "/"
        return _problem(self._common() | {"home": home, "is_live": False}, error)

    def _common(self) -> Values:
        live, version = self._live, self._live.version  # read first, so that no change is missed
        status = None if live.error else live.status
        return {
            "version": version,
            "home": "./",
            "is_live": True,
            "project": self._service.plane.cwd.name,
            "status": status,
            "error": live.error,
            "rows": rows_of(status, live.tasks) if status else [],
            "actions": self._actions.shown(),
            "offers": self._service.offers,
        }

    def _page(
        self, template: str, values_of: Callable[[QueryParams, Values], Values]
    ) -> Callable[[Request], Awaitable[Response]]:
        def respond(query: QueryParams) -> Response:
            common = self._common()
            try:
                _number(query, "after")
                if common["error"] or common["status"] is None:
                    return _problem(common, common["error"])
                return render(template, common | values_of(query, common))
            except Exception as error:
                if os.environ.get("INTERLOCK_DEBUG") and not isinstance(error, InterlockError | OSError):
                    log.exception("a page failed")
                return _problem(common, as_interlock_error(error))

        async def endpoint(request: Request) -> Response:
            live, query = self._live, request.query_params
            if (after := query.get("after", "")) == str(version := live.version) or not live.is_read:
                is_logging = any(t.name == query.get("name") and t.state == "working" for t in live.tasks)
                seconds = LOG_SECONDS if is_logging else WAIT_SECONDS if after else FIRST_SECONDS
            else:
                seconds = 0
            await live.wait(version, seconds)
            return await run_in_threadpool(respond, query)

        return endpoint

    def _overview(self, _: QueryParams, common: Values) -> Values:
        status = common["status"]
        return {"picture": drawing_of(status, common["rows"]), "queue": queue_of(status)}

    def _history(self, query: QueryParams, _: Values) -> Values:
        name, before = query.get("name"), _number(query, "before")
        found = self._service.call("log", {"name": name, "last": ENTRIES, "before": before})
        by_day = groupby(reversed(found.entries), lambda each: local_time(each.at, "%F"))
        values = {
            "days": [(day, list(entries)) for day, entries in by_day],
            "undoable": undoable(found.entries),
        }
        return values | {"name": name, "before": before, "log": found}

    def _optional(self, verb: str, **arguments: Any) -> Any:
        """None if there is nothing of the kind, as for an agent that was dropped a moment ago."""
        try:
            return self._service.call(verb, arguments)
        except NotFound:
            return None

    def _log_of(self, name: str) -> Any:
        """A long log is slow to read, so it is read less often."""
        due, found = self._logs.get(name, (0.0, None))
        if time.monotonic() >= due:
            began, found = time.thread_time(), self._optional("logs", name=name, lines=LOG_LINES)
            self._logs[name] = time.monotonic() + (time.thread_time() - began) / LOG_SHARE, found
        return found

    def _agent(self, query: QueryParams, common: Values) -> Values:
        name, rows = query.get("name", ""), {row.name: row for row in common["rows"]}
        row, history = rows.get(name), self._optional("log", name=name, last=OWN_ENTRIES)
        if not (row or history):
            hint = nearest(name, rows) if rows else "`interlock start NAME` starts one."
            raise NotFound(f"there is no agent {name!r}", hint=hint)
        has_failed = row and row.work and row.work.last_test not in ("", "passed")
        values = {
            "name": name,
            "row": row,
            "log": history,
            "can_undo": bool(history and name in undoable(history.entries)) or bool(row and row.has_landed),
            "failure": self._optional("failure", name=name) if has_failed else None,
            "output": self._log_of(name) if row and row.task else None,
        }
        if "after" in query:  # the diff stays as it was read
            return values | {"review": None, "content": query.get("content"), "commit": query.get("commit")}
        return values | self._review(name, row, common["status"], query.get("since"))

    def _review(self, name: str, row: Row | None, status: Any, since: str | None) -> Values:
        meetings = sorted(status.overlaps, key=lambda each: each.tier != "conflict")
        met = (a for each in meetings if name in each.agents and each.tier != "certain" for a in each.agents)
        others = [other for other in dict.fromkeys(met) if other != name]
        review: Values = {"change": None, "news": None, "error": None, "unshown": others[MOST_OTHERS:]}
        arguments = {"name": name, "function_context": True}
        try:
            # What is new is read first. If the agent edits between the two, the approval is then refused.
            if since and row and row.work:
                review["news"] = self._service.call("diff", arguments | {"since": since})
            if row and row.work:
                more = {"merges": True, "with_": others[:MOST_OTHERS]}
                review["change"] = self._service.call("diff", arguments | more)
        except InterlockError as error:
            review["error"] = error
        read = (review["news"] or review["change"]) if review["change"] else None
        review |= {f"{part}_files": self._files(review[part]) for part in ("change", "news")}
        content = "unread" if review["error"] else read.content if read and review["change"].files else ""
        return {"review": review, "content": content, "commit": read.commit if read else ""}

    def _files(self, change: Any) -> dict[str, File]:
        found = files_of(change) if change else []
        files = {f"{change.base[:12]}-{change.commit[:12]}-{n}": file for n, file in enumerate(found)}
        with self._lock:
            self._kept.update(
                {key: f for key, f in files.items() if (f.is_folded or f.is_plain) and not f.is_too_large}
            )
        return files

    def _file(self, query: QueryParams, _: Values) -> Values:
        with self._lock:
            file = self._kept.get(key := query.get("key", ""))
        if file is None:
            raise NotFound("this diff is no longer at hand", hint="Load the page again.")
        return {"file": file, "key": key, "is_plain": file.is_plain and "coloured" not in query}

    async def _arguments(self, request: Request) -> Values:
        return load(parse_json(await request.body(), "the request"), dict[str, Any], source="the request")

    async def _answer(self, verb: str, arguments: Values) -> Response:
        try:
            text, is_refused = await run_in_threadpool(self._service.outcome, verb, arguments)
        except Exception as error:
            raise as_interlock_error(error) from None
        return _json({"text": text, "refused": is_refused})

    async def _comment(self, request: Request) -> Response:
        return await self._answer("comment", await self._arguments(request))

    async def _preview(self, request: Request) -> Response:
        return await self._answer(_button(request), await self._arguments(request) | {"dry_run": True})

    async def _start(self, request: Request) -> Response:
        return _json({"id": self._actions.start(_button(request), await self._arguments(request))}, 202)

    def _dismiss(self, request: Request) -> Response:
        self._actions.dismiss(request.path_params["number"])
        return _json({})
