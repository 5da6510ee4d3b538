"""The one way to run somebody's command: in a chosen sandbox, and without our secrets."""

import os
import re
import shlex
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from enum import Enum
from pathlib import Path
from typing import Protocol

import attrs

from interlock.codec import load
from interlock.compat import VARIABLE_PREFIXES, variable_names
from interlock.errors import InvalidInput, PluginError, nearest
from interlock.host import Host
from interlock.plane import Plane
from interlock.repository import REPOSITORY_VARIABLES

DEFAULT_BACKEND = "tree"  # also what a policy that is not strict falls back to
BINDING_BACKEND = "binds"  # stands in for the default backend when a command has `binds`
TIMED_OUT, UNAVAILABLE = 124, 125
_TAIL = 4000
_PASSED_ON = "PATH HOME USER LOGNAME LANG LC_ALL TMPDIR VIRTUAL_ENV PYTHONPATH CI PYTHONDONTWRITEBYTECODE"
_OUR_SECRET = re.compile(rf"({'|'.join(VARIABLE_PREFIXES)})(\w*_)?(KEY|TOKEN|SECRET|DB)")
# All that `git rev-parse --local-env-vars` lists, so also the settings that `git -c` passes on.
_GIT_VARIABLES = REPOSITORY_VARIABLES | {
    "GIT_CONFIG_PARAMETERS",
    "GIT_CONFIG_COUNT",
    "GIT_NO_REPLACE_OBJECTS",
}


@attrs.frozen
class SandboxPolicy:
    """What a command may reach. Only a backend that isolates can enforce the paths and the network."""

    backend: str = DEFAULT_BACKEND
    allow_network: bool = False
    strict: bool = False
    writable_paths: tuple[str, ...] = ()
    readable_paths: tuple[str, ...] = ()
    environment_allowlist: tuple[str, ...] = ()
    repository_writable: bool = True

    @staticmethod
    def reshape(given: object) -> object:
        """A backend's bare name asks for that backend or nothing."""
        if not isinstance(given, str):
            return given
        name = given.strip().casefold()
        return {"backend": name, "strict": name not in (DEFAULT_BACKEND, "none")}

    @classmethod
    def of(cls, given: "SandboxPolicy | str") -> "SandboxPolicy":
        return load(given, cls, source="sandbox")


class Access(Enum):
    READ = "read"
    WRITE = "write"
    DISCARD = "discard"  # writes are forgotten when the command ends or, where that cannot be done, fail


@attrs.frozen
class Bind:
    """A file or folder that a command is shown at `target`, which must exist."""

    source: Path
    target: Path
    access: Access


@attrs.frozen
class Command:
    argv: tuple[str, ...]
    tree: Path | None  # the working folder; None shows the command no repository
    env: Mapping[str, str]
    policy: SandboxPolicy = attrs.Factory(SandboxPolicy)
    mounts: Mapping[str, Path] = attrs.Factory(dict)  # a fixed path inside -> a file or socket outside
    binds: tuple[Bind, ...] = ()  # applied in order

    def writable(self) -> list[Path]:
        tree = [self.tree] if self.tree and self.policy.repository_writable else []
        return [*tree, *_listed(self.policy.writable_paths)]

    def readable(self) -> list[Path]:
        """The tree, the listed paths, and the Python installations that the command is likely to need."""
        pythons = [Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable)]
        if venv := self.env.get("VIRTUAL_ENV"):
            python = Path(venv, "bin", "python").absolute()
            pythons += [python.parents[1], python, python.resolve().parents[1]]
        found = [path for path in pythons if path.exists() and not Path.home().is_relative_to(path)]
        return [*found, *_listed(self.policy.readable_paths), *([self.tree] if self.tree else [])]


@attrs.frozen
class CommandResult:
    """How a command ended. Code 124 is a time-out, and 125 a strict sandbox that is not available."""

    command: str
    returncode: int
    passed: bool = False  # follows from the return code, whatever is given
    duration_ms: int = 0
    stdout_tail: str = ""
    stderr_tail: str = ""
    sandbox_backend: str = DEFAULT_BACKEND
    sandbox_enforced: bool = False

    def __attrs_post_init__(self) -> None:
        object.__setattr__(self, "passed", self.returncode == 0)

    @property
    def output(self) -> str:
        return "\n".join(part.rstrip() for part in (self.stdout_tail, self.stderr_tail) if part.strip())


class Sandbox(Protocol):
    """Confines a command. The kernel starts, times and ends it; the caller checks the tree."""

    @property
    def isolates(self) -> bool: ...

    def problem(self) -> str | None:
        """Why this backend cannot be used here, or None if it can."""

    def confine(self, command: Command) -> AbstractContextManager[Command]:
        """The command to start in its place. The context ends when that has ended."""


def key_folder() -> Path:
    """Where keys are made by default, which no isolating backend shows."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "interlock", "keys")


def run(
    plane: Plane,
    command: str | Sequence[str],
    tree: Path | None,
    *,
    policy: SandboxPolicy | str = DEFAULT_BACKEND,
    timeout: float | None = None,
    trusted: bool = False,
    secrets: Iterable[str | None] = (),
    env: Mapping[str, str] | None = None,
    mounts: Mapping[str, Path] | None = None,
    binds: Sequence[Bind] = (),
    capture: bool = True,
    reader: Callable[[str], None] | None = None,
) -> CommandResult:
    """Run a shell line or an argument list in `tree`, and end all that it started.

    A `trusted` command is the operator's own: unless it is isolated, it gets the user's environment.
    Any other gets the sanitised one. Neither gets our keys or the variables named in `secrets`.
    `env` is then added as it is. Without `capture` the command shares our standard streams.
    Give `binds` only if `can_bind`. `reader` is given far more of the output than the result keeps.
    """
    from interlock.processes import supervise

    policy = SandboxPolicy.of(policy)
    line = command if isinstance(command, str) else shlex.join(command)
    backend, sandbox = _choose(plane, policy)
    if isinstance(sandbox, str):
        return CommandResult(line, UNAVAILABLE, stderr_tail=sandbox, sandbox_backend=backend)
    if binds:
        sandbox = plane.host.hook.interlock_sandbox(name=BINDING_BACKEND)
    withheld = _withheld(plane, secrets := tuple(secrets))
    variables = _environment(policy, withheld, whole=trusted and not sandbox.isolates) | dict(env or {})
    argv = ("/bin/sh", "-c", command) if isinstance(command, str) else tuple(command)
    wanted = Command(argv, tree and tree.resolve(), variables, policy, mounts or {}, tuple(binds))
    started = time.monotonic()
    with sandbox.confine(wanted) as confined:
        code, out, err = supervise(confined.argv, confined.tree, confined.env, timeout, capture=capture)
    if code is None:
        code, err = TIMED_OUT, f"{err}\nTimed out after {timeout:g} s.".lstrip()
    out, err = (without_secrets(plane, text, secrets) for text in (out, err))
    if reader:
        reader(f"{out}\n{err}")
    elapsed = round((time.monotonic() - started) * 1000)
    return CommandResult(
        line, code, code == 0, elapsed, out[-_TAIL:], err[-_TAIL:], backend, sandbox.isolates
    )


def without_secrets(plane: Plane, text: str, secrets: Iterable[str | None] = ()) -> str:
    """What a command wrote, without the values that `run` withholds from it."""
    for secret in filter(_distinctive, _withheld(plane, secrets).values()):
        text = text.replace(secret, "[withheld]")
    return text


def can_bind(plane: Plane, policy: SandboxPolicy) -> bool:
    """Whether the policy comes to the default backend, and this system can show folders at other paths."""
    backend, chosen = _choose(plane, policy)
    if backend != DEFAULT_BACKEND or isinstance(chosen, str):
        return False
    binding: Sandbox | None = plane.host.hook.interlock_sandbox(name=BINDING_BACKEND)
    return binding is not None and binding.problem() is None


def isolates(plane: Plane, policy: SandboxPolicy) -> bool:
    """Whether the backend that the policy comes to here keeps a command from writing outside its tree."""
    _, chosen = _choose(plane, policy)
    return isinstance(chosen, str) or chosen.isolates


def environment(
    plane: Plane, policy: SandboxPolicy, *, trusted: bool, secrets: Iterable[str | None] = ()
) -> dict[str, str]:
    """What `run` passes on of our own variables."""
    whole = trusted and not isolates(plane, policy)
    return _environment(policy, _withheld(plane, secrets), whole=whole)


def operator_environment(plane: Plane) -> dict[str, str]:
    """What a trusted command gets, for one that must keep the terminal and so cannot go through `run`."""
    return _environment(SandboxPolicy(), _withheld(plane, ()), whole=True)


def _names(host: Host) -> dict[str, bool]:
    return {name: auto for names in host.hook.interlock_sandbox_names() for name, auto in names.items()}


def _choose(plane: Plane, policy: SandboxPolicy) -> tuple[str, Sandbox | str]:
    """The backend's name, with the backend or the reason why a strict policy cannot be met."""
    wanted = policy.backend.strip().casefold()
    candidates = [name for name, auto in _names(plane.host).items() if auto] if wanted == "auto" else [wanted]
    problems = [] if candidates else ["auto: every plugin that it could use is disabled"]
    for name in (*candidates, *(() if policy.strict else [DEFAULT_BACKEND])):
        sandbox: Sandbox | None = plane.host.hook.interlock_sandbox(name=name)
        if sandbox is None:
            # `Host()` has every first-party plugin, which tells a disabled backend from a misspelt one.
            if name not in (known := ["auto", *_names(Host()) | _names(plane.host)]):
                raise InvalidInput(f"No plugin provides a sandbox named {name!r}", hint=nearest(name, known))
            problems.append(f"{name}: its plugin is disabled")
        elif wanted == "auto" and name in candidates and not sandbox.isolates:
            problems.append(f"{name}: it does not isolate")
        elif (problem := sandbox.problem()) is not None:
            problems.append(f"{name}: {problem}")
        else:
            return name, sandbox
    if not policy.strict:
        raise PluginError("No sandbox can run commands", hint=f"Enable the `{DEFAULT_BACKEND}` plugin.")
    return wanted, f"Nothing was run, because the strict sandbox is not available ({'; '.join(problems)})."


def _key_variables(table: Mapping[str, object]) -> Iterator[str]:
    """A setting whose name ends in `_env` names the variable that holds a key."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _key_variables(value)
        elif key.endswith("_env") and isinstance(value, str):
            yield value


def _withheld(plane: Plane, secrets: Iterable[str | None]) -> dict[str, str]:
    named = [*secrets, *_key_variables(plane.settings.sections)]
    names = {spelling for name in named if name for spelling in variable_names(name)}
    return {name: value for name, value in os.environ.items() if name in names or _OUR_SECRET.fullmatch(name)}


def _distinctive(value: str) -> bool:
    """Whether the same text elsewhere is the secret, rather than chance."""
    return len(value) >= 8


def _environment(policy: SandboxPolicy, withheld: Mapping[str, str], *, whole: bool) -> dict[str, str]:
    listed = {*_PASSED_ON.split(), *policy.environment_allowlist}
    copies = set(filter(_distinctive, withheld.values()))
    kept = {
        name: value
        for name, value in os.environ.items()
        if (whole or name in listed) and not (name in withheld or value in copies or name in _GIT_VARIABLES)
    }
    return kept if whole else {"PYTHONDONTWRITEBYTECODE": "1", **kept}


def _listed(paths: Iterable[str]) -> Iterator[Path]:
    for given in paths:
        path = Path(os.path.expanduser(given)).absolute()
        if not given.strip() or not path.exists():
            hint = "Create it, or take it out of the policy. Relative paths start at the current folder."
            raise InvalidInput(f"The sandbox policy lists {given!r}, which does not exist", hint=hint)
        yield path
