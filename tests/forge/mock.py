"""A forge on this machine: a bare repository whose main is protected, and the requests that merge into it.

`mock_github.py` and `mock_gitlab.py` serve it to the real clients.
"""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from itertools import count
from pathlib import Path
from socketserver import ThreadingTCPServer, ThreadingUnixStreamServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.support import commit, git

TOKEN = "tests-only-token"
PROTECTION = """#!/bin/sh
if grep -q ' refs/heads/main$'; then echo "main is protected: open a pull request" >&2; exit 1; fi
"""
IDENTITY = ("-c", "user.name=Forge", "-c", "user.email=forge@example.invalid", "-c", "commit.gpgsign=false")


class Conflict(Exception):
    """Plain git cannot merge a request."""


class Refusal(Exception):
    """An HTTP status, its body and any headers."""


@dataclass
class Request:
    number: int
    branch: str
    base: str
    title: str
    body: str
    draft: bool = False
    state: str = "open"  # or "merged" or "closed"
    head: str = ""
    fork: bool = False
    auto_merge: str | None = None  # the method that was asked for
    comments: list = field(default_factory=list)


@dataclass
class Call:
    method: str
    route: str  # as the forge's API description spells it
    query: dict
    body: object
    status: int = 0
    reply: object = None


def route(method, template):
    def mark(function):
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template)
        function.route = (method, template, re.compile(pattern))
        return function

    return mark


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _read(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return data

    def do_GET(self):
        answer = self.server.forge.answer(self.command, self.path, self.headers, self._read())
        if answer is None:
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        status, reply, headers = answer
        is_text = isinstance(reply, str)
        data = (reply if is_text else json.dumps(reply)).encode()
        self.send_response(status)
        kind = "text/plain" if is_text else "application/json"
        for name, value in {"Content-Type": kind, "Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = do_GET


class MockForge:
    """Programs that run with `environment` reach it by `url`, and by its client."""

    kind = program = host = path = ""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="forge-"))  # a socket's path must be short
        self.bare = self.folder / f"{self.path}.git"
        self.url = f"git@{self.host}:{self.path}.git"
        self.calls, self.strays, self.checks = [], [], []
        self.private = True
        self.required_checks = True  # whether a merge must wait for `pass_checks`
        self.checks_begun = True  # a forge starts them some seconds after a push
        self.methods = ["merge", "squash", "rebase"]
        self.page_size = 100
        self.fault = None  # "login", "rate-limit", "down" or "connection", for every call until it is unset
        self.after_call = None  # called once a call has had its effect; a true result loses the reply
        self._requests, self._green, self._tips = {}, set(), {}
        self._ids, self._lock = count(101), threading.RLock()
        self._loopback = ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self._servers = [self._loopback, ThreadingUnixStreamServer(str(self.folder / "socket"), Handler)]
        self.address = "{}:{}".format(*self._loopback.server_address)
        for server in self._servers:
            server.forge, server.daemon_threads, server.handle_error = self, True, lambda *_: None
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        # In place of ssh, git runs the remote's command here. A client's call to any other host comes to
        # us as its proxy, and is refused and noted in `strays`.
        serve = f'cd {shlex.quote(str(self.folder))} && eval "git ${{2#git-}}"'
        self.environment = {
            "GIT_SSH_COMMAND": f"sh -c {shlex.quote(serve)} ssh",
            "GIT_SSH_VARIANT": "simple",
            **dict.fromkeys(
                ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), f"http://{self.address}"
            ),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), ""),
            "DO_NOT_TRACK": "1",
            "GH_TELEMETRY": "false",
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GH_CONFIG_DIR": str(self.folder / "gh"),
            "GLAB_SEND_TELEMETRY": "false",
            "GLAB_CHECK_UPDATE": "false",
            "GLAB_CONFIG_DIR": str(self.folder / "glab"),
        }
        self.log_in()

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()
        shutil.rmtree(self.folder)

    def host_repository(self, repo):
        """Start from the `main` of a clone, and become that clone's `origin`."""
        git(self.folder, "init", "-q", "--bare", "--template=", "-b", "main", self.bare)
        git(self.bare, "fetch", "-q", repo, "main:main")
        (self.bare / "hooks").mkdir()
        (self.bare / "hooks/pre-receive").write_text(PROTECTION)
        (self.bare / "hooks/pre-receive").chmod(0o755)
        git(self.bare, "config", "core.hooksPath", "hooks")
        git(repo, "config", "remote.origin.url", self.url)
        git(repo, "config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
        git(repo, "update-ref", "refs/remotes/origin/main", "main")
        git(repo, "branch", "-q", "--set-upstream-to=origin/main", "main")

    # What people do on the forge.

    @property
    def requests(self):
        """By number. One closes if either of its branches is deleted, and is merged once its base has it."""
        with self._lock:
            listed = git(self.bare, "for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
            before, self._tips = self._tips, dict(line.split() for line in listed.splitlines())
            for request in self._requests.values():
                if before != self._tips and request.state == "open" and not request.fork:
                    request.head = self._tips.get(request.branch, request.head)
                    if not self._tips.keys() >= {request.branch, request.base}:
                        request.state = "closed"
                    elif not self._commits(request.base, request.head):
                        request.state = "merged"
            return self._requests

    @property
    def changes(self):
        """The calls that were meant to change something."""
        return [call for call in self.calls if call.method != "GET"]

    def request_from(self, branch):
        return [each for each in self.requests.values() if each.branch == branch][-1]

    def tip(self, branch="main"):
        return git(self.bare, "rev-parse", f"refs/heads/{branch}")

    def _commits(self, base, head):
        return git(self.bare, "rev-list", f"refs/heads/{base}..{head}").split()

    def _build(self, start, branch, steps):
        """Move a branch to what `steps` makes of a checkout of `start`."""
        with self._lock:
            checkout = self.folder / "checkout"
            git(self.bare, "worktree", "add", "-q", "--detach", checkout, start)
            try:
                steps(checkout)
                git(checkout, "update-ref", f"refs/heads/{branch}", "HEAD")
            finally:
                git(self.bare, "worktree", "remove", "--force", checkout)
            return self.tip(branch)

    def push(self, branch, files, message="A reviewer's change", start=None):
        """Somebody else's commit, on any branch."""
        return self._build(start or branch, branch, lambda checkout: commit(checkout, files, message))

    def merge(self, number, method="merge", *, delete_branch=False):
        """Press the button. Plain git merges, by line, or this raises `Conflict`."""
        request = self.requests[number]
        assert request.state == "open", request
        base, head, message = self.tip(request.base), request.head, f"{request.title} (#{number})"
        start, *commands = {
            "merge": (base, ("merge", "--no-ff", "-m", f"Merge {message}", head)),
            "squash": (base, ("merge", "--squash", "--ff", head), ("commit", "--allow-empty", "-m", message)),
            "rebase": (head, ("rebase", "--force-rebase", base)),
        }[method]

        def steps(checkout):
            for command in commands:
                done = subprocess.run(
                    ["git", *IDENTITY, *command], cwd=checkout, capture_output=True, text=True
                )
                if done.returncode:
                    raise Conflict(done.stdout + done.stderr)

        with self._lock:
            merged = self._build(start, request.base, steps)
            request.state = "merged"
            git(self.bare, "update-ref", self.head_ref.format(number), head)
            if delete_branch:  # the forge's own deletion retargets the requests above
                git(self.bare, "update-ref", "-d", f"refs/heads/{request.branch}")
                for above in self._requests.values():
                    if above.state == "open" and above.base == request.branch:
                        above.base = request.base
        return merged

    def comment(self, number, text, *, author="reviewer", path=None, line=None, member=True, **more):
        said = {"text": text, "author": author, "path": path, "line": line, "member": member}
        self._requests[number].comments.append({"id": next(self._ids), **said, **more})

    def fail_check(self, number, name="tests", log="", **more):
        head = self.requests[number].head
        self.checks.append({"id": next(self._ids), "head": head, "name": name, "log": log, **more})

    def pass_checks(self, number):
        """The request merges now, if it was set to."""
        request = self.requests[number]
        self._green.add(request.head)
        if request.auto_merge:
            self.merge(number, request.auto_merge)

    def add_request(self, branch, base="main", title="A change", body="", **more):
        with self._lock:
            number = len(self.requests) + 1
            head = self._tips.get(branch, "f" * 40)
            self._requests[number] = Request(number, branch, base, title, body, head=head, **more)
            return self._requests[number]

    # The API.

    def failed_checks(self, head):
        return [each for each in self.checks if each["head"] == head]

    def is_open(self, branch):
        return any(e.branch == branch and e.state == "open" and not e.fork for e in self.requests.values())

    def numbered(self, number):
        if int(number) not in self.requests:
            raise Refusal(404, {"message": "Not Found"})
        return self._requests[int(number)]

    def page(self, call, items):
        """One page of a list. The link to the next is kept for `answer`."""
        size, page = min(self.page_size, int(call.query.get("per_page", 20))), int(call.query.get("page", 1))
        if len(items) > page * size:
            following = urlencode(call.query | {"page": page + 1})
            self._headers["Link"] = f'<https://{self.host}/?{following}>; rel="next"'
        return items[(page - 1) * size : page * size]

    def answer(self, method, target, headers, body):
        """The status, body and headers, or None to hang up."""
        url = urlsplit(target)
        path = url.path.removeprefix(self.prefix) if target.startswith("/") else ""
        for function in vars(type(self)).values():
            wanted, template, pattern = getattr(function, "route", (None, "", None))
            if method == wanted and (found := pattern.fullmatch(path)):
                break
        else:
            self.strays.append(f"{method} {target}")
            return 404, {"message": "Not Found"}, {}
        if self.fault == "connection":
            return None
        is_json = "json" in (headers["Content-Type"] or "")
        call = Call(
            method, template, dict(parse_qsl(url.query)), json.loads(body) if is_json and body else {}
        )
        with self._lock:
            self._headers = {}
            try:
                if self.fault or TOKEN not in f"{headers['Authorization']} {headers['Private-Token']}":
                    raise Refusal(*self.faults()[self.fault or "login"])
                call.reply = function(self, call, **{key: unquote(v) for key, v in found.groupdict().items()})
                call.status = 201 if method == "POST" and "graphql" not in template else 200
            except Refusal as refusal:
                call.status, call.reply, self._headers = (*refusal.args, {})[:3]
            except Exception as error:
                self.strays.append(f"{method} {target}: {error!r}")
                raise
            self.calls.append(call)
            answer = call.status, call.reply, self._headers
        if not self.fault and (record := os.environ.get("FORGE_CALLS")):  # for scripts/check_mocks.py
            with open(record, "a") as file:
                file.write(json.dumps({"forge": self.kind, **vars(call)}) + "\n")
        return None if self.after_call and self.after_call(call) else answer
