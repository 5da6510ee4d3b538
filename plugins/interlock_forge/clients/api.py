"""Calls to a forge's HTTP API, made by `gh api` or `glab api`."""

import json
import math
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import urlencode

import attrs

from interlock.errors import InvalidInput
from interlock.wording import COLOURS, counted, one_line
from interlock_forge.forge import ForgeError, NoClient, NotLoggedIn, RateLimited, Unreachable
from interlock_secrets.masking import mask

T = TypeVar("T")

TIMEOUT = 60.0
MOST_PAGES = 100  # of one list, with 100 items on each
LONGEST_WAIT = 3600  # seconds; the forges count calls by the hour
_SETTLING = (0.5, 1.0, 2.0, 4.0, 8.0)
_REPLY = re.compile(r"HTTP/\S+ (\d{3})[^\n]*\n((?:[^\r\n]+\r?\n)*)\r?\n(.*)", re.DOTALL)
_COLOURED = "--allow-escape-sequences"  # a later gh needs it for a job's log, and an earlier one rejects it
_GH_WANTS_LOGIN = 4  # its exit status
# Each of these would put colours or a trace among the output.
_DROPPED = {"CLICOLOR_FORCE", "DEBUG", "GH_DEBUG", "GH_FORCE_TTY", "GLAB_DEBUG", "GLAB_DEBUG_HTTP"}
_FIXED = {"NO_COLOR": "1", "GH_NO_UPDATE_NOTIFIER": "1", "GLAB_CHECK_UPDATE": "false"}


@attrs.frozen
class Client:
    forge: str
    program: str
    home: str  # where to get it
    hosts: str  # a pattern of the forge's own
    host_variables: tuple[str, ...]
    token_variables: tuple[str, ...]

    @property
    def kind(self) -> str:
        return self.forge.lower()

    def is_named(self, host: str) -> bool:
        """Whether a host is this forge's own, or the one that the client's variables name."""
        named = (os.environ.get(name, "").lower().rpartition("//")[2] for name in self.host_variables)
        return bool(re.fullmatch(self.hosts, host)) or host in (re.split("[:/]", each)[0] for each in named)


GH = Client(
    "GitHub",
    "gh",
    "https://cli.github.com",
    r"github\.com|.+\.ghe\.com",
    ("GH_HOST",),
    ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
)
GLAB = Client(
    "GitLab",
    "glab",
    "https://gitlab.com/gitlab-org/cli",
    r"gitlab\.com",
    ("GITLAB_HOST", "GITLAB_URI", "GL_HOST"),
    ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN"),
)


class Refused(ForgeError):
    """The forge understood the call, and would not do it."""

    def __init__(self, message: str, *, hint: str, status: int) -> None:
        super().__init__(message, hint=hint)
        self.status = status


@attrs.frozen
class Reply:
    status: int
    headers: dict[str, str]  # by lower-case name
    text: str

    @property
    def complaint(self) -> str:
        """The messages in an error's body, however they are nested."""
        with suppress(ValueError, RecursionError):
            return _shown("; ".join(dict.fromkeys(_messages(json.loads(self.text)))) or f"HTTP {self.status}")
        return f"HTTP {self.status}"

    @property
    def seconds_to_wait(self) -> float:
        with suppress(KeyError, ValueError):
            return min(max(1, int(self.headers["retry-after"])), LONGEST_WAIT)
        with suppress(KeyError, ValueError):
            if self.headers["x-ratelimit-remaining"] == "0":
                return min(max(1, int(self.headers["x-ratelimit-reset"]) - int(time.time())), LONGEST_WAIT)
        return 60


def _messages(data: object) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, list):
        for each in data:
            yield from _messages(each)
    elif isinstance(data, dict):
        known = [data[key] for key in ("message", "error", "error_description", "errors") if key in data]
        yield from _messages(known) if known else (f"{key} {m}" for key in data for m in _messages(data[key]))


def _shown(text: str) -> str:
    return one_line(mask(" ".join(text[:4000].split())), 400)


@attrs.frozen
class Api:
    client: Client
    host: str

    def _run(self, *words: str, stdin: bytes = b"") -> tuple[int, str, str]:
        env = {name: value for name, value in os.environ.items() if name not in _DROPPED} | _FIXED
        argv = [self.client.program, *words, f"--hostname={self.host}"]
        try:
            # Outside any repository, so that no file of an agent's can configure the client.
            done = subprocess.run(argv, input=stdin, capture_output=True, cwd="/", env=env, timeout=TIMEOUT)
        except OSError as error:
            raise self.no_client() from error
        except subprocess.TimeoutExpired:
            raise self._unreachable(f"no answer in {TIMEOUT:g} seconds") from None
        return done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")

    def has_account(self) -> bool:
        """Whether the client was ever logged in to the host. It calls no host that it does not know."""
        with suppress(NoClient):
            _, out, err = self._run("auth", "status")
            return self.host in f"{out}\n{err}".splitlines()  # each known host's name is a heading
        return False

    def no_client(self) -> NoClient:
        program = self.client.program
        hint = f"Install it from {self.client.home}, and run `{program} auth login --hostname {self.host}`."
        return NoClient(
            f"{self.client.forge} is reached through `{program}`, which is not on PATH", hint=hint
        )

    def not_logged_in(self, why: str = "") -> NotLoggedIn:
        program = self.client.program
        hint = f"Run `{program} auth login --hostname {self.host}`."
        if names := [name for name in self.client.token_variables if os.environ.get(name)]:
            hint += f" {names[0]} is set, and may be used in place of that: renew it or unset it."
        return NotLoggedIn(f"{program} is not logged in to {self.host}{why and ': '}{why}", hint=hint)

    def _unreachable(self, why: str) -> Unreachable:
        hint = "Check the connection, and run the same command again."
        return Unreachable(f"cannot reach {self.host}: {why}", hint=hint)

    def _send(self, method: str, path: str, body: Mapping[str, Any] | None = None, *flags: str) -> Reply:
        """Text travels as JSON on stdin: in a field's flag, the client would read `@name` as a file."""
        words = ["api", path, "--include", f"--method={method}", *flags]
        if body is not None:
            words += ["--input=-", "--header=Content-Type: application/json"]
        code, out, err = self._run(*words, stdin=b"" if body is None else json.dumps(body).encode())
        if code and _COLOURED in err and not flags:
            return self._send(method, path, body, _COLOURED)
        if not (found := _REPLY.match(out)):
            if code == _GH_WANTS_LOGIN or re.search(r"oauth2?:|invalid_grant", err, re.IGNORECASE):
                raise self.not_logged_in()
            raise self._unreachable(_shown(err) or f"{self.client.program} ended with status {code}")
        lines = (line.partition(":") for line in found[2].splitlines())
        reply = Reply(int(found[1]), {name.lower(): value.strip() for name, _, value in lines}, found[3])
        if reply.status >= 300 or (code and path == "graphql"):  # GraphQL's errors come with status 200
            raise self._failure(reply)
        if code:
            raise self._unreachable(_shown(err))
        return reply

    def _failure(self, reply: Reply) -> ForgeError:
        said, program = reply.complaint, self.client.program
        if reply.status == 429 or (reply.status in (200, 403) and "rate limit" in said.lower()):
            seconds = reply.seconds_to_wait
            hint = f"Run the same command again in {counted(math.ceil(seconds / 60), 'minute')}."
            return RateLimited(f"{self.host} is limiting the rate of calls", hint=hint, seconds=seconds)
        if reply.status == 401:
            return self.not_logged_in(said)
        if reply.status >= 500:
            return self._unreachable(said)
        hint = "Mend that, and run the same command again."
        if reply.status in (403, 404):  # a private repository is "not found" by whoever may not see it
            hint = (
                "Check the remote's URL, and that the account which"
                f" `{program} auth status --hostname {self.host}` shows may write to the repository."
            )
        return Refused(f"{self.host} refused: {said}", hint=hint, status=reply.status)

    def call(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Any:
        return json.loads(self._send(method, path, body).text)

    def pages(self, path: str, query: Mapping[str, str] | None = None, key: str = "") -> Iterator[Any]:
        """Every item of a list, which is each page itself or else its field `key`."""
        for page in range(1, MOST_PAGES + 1):
            reply = self._send("GET", f"{path}?{urlencode({**(query or {}), 'per_page': 100, 'page': page})}")
            items = json.loads(reply.text)[key] if key else json.loads(reply.text)
            yield from items
            if not items or 'rel="next"' not in reply.headers.get("link", ""):
                return
        message = f"{self.host} lists over {100 * MOST_PAGES:,} items at {path}"
        raise ForgeError(message, hint="Close the request, and open a new one.")

    def log(self, path: str) -> str:
        """A job's log without its colours. It is empty if the log has expired or may not be read."""
        with suppress(Refused, Unreachable):
            return COLOURS.sub("", self._send("GET", path).text)
        return ""


def settled(read: Callable[[], T], is_settled: Callable[[T], bool]) -> T:
    """Read again for some seconds, since a forge takes in a push in the background."""
    for delay in _SETTLING:
        if is_settled(value := read()):
            return value
        time.sleep(delay)
    return read()


@contextmanager
def reading_replies() -> Iterator[None]:
    """Makes a `ForgeError` of a reply in an unknown form, such as a proxy's log-in page."""
    try:
        yield
    except (AttributeError, InvalidInput, LookupError, RecursionError, TypeError, ValueError) as error:
        hint = "Check that no proxy answers in its place, and that `kind` under [forge] is right."
        raise ForgeError(f"cannot read the forge's reply: {_shown(repr(error))}", hint=hint) from error
