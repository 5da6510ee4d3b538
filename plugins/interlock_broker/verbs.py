"""The operations that start a broker, call it, and confine a worker to it."""

import secrets
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import attrs

from interlock.codec import dump
from interlock.compat import getenv
from interlock.errors import InvalidInput
from interlock.operations import Param, operation
from interlock.plane import Plane
from interlock.processes import handling
from interlock.sandbox import SandboxPolicy
from interlock_broker import sockets
from interlock_broker.options import MAX_BYTES, SOCKET, TOKEN, TOKEN_NAME, Options, Secrets, read_commands
from interlock_broker.protocol import BrokerError, Reply, decode
from interlock_observe.keys import BROKER_KEY, OBSERVATION_KEY, secret

_TOKEN_HELP = "The variable that holds the worker's token."


@contextmanager
def _until_signalled() -> Iterator[threading.Event]:
    stop = threading.Event()
    with handling(lambda *_: stop.set(), signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        yield stop


@operation(section="Observing", operator=True, runs_commands=True)
def broker_serve(
    plane: Plane,
    intent_id: Annotated[str, Param("The live, pinned intent whose scope is enforced.")],
    session_id: Annotated[str, Param("The observation session: a new one, or the last run's to carry on.")],
    *,
    root: Annotated[Path, Param("The worktree: clean, or as a broker of this intent left it.")],
    socket: Annotated[Path, Param("Where to listen.")],
    token_env: Annotated[str, Param(_TOKEN_HELP, trust="env")] = TOKEN,
    key_env: Annotated[
        str, Param("The variable that holds the session's key.", trust="env")
    ] = OBSERVATION_KEY,
    broker_key_env: Annotated[
        str, Param("The variable that holds the journal's key.", trust="env")
    ] = BROKER_KEY,
    monitor_id: Annotated[str, Param("Who observes, for the record.")] = "claim-plane-broker",
    instance_id: Annotated[str | None, Param("A name for this run; a random one by default.")] = None,
    key_id: Annotated[str, Param("A label for the keys.")] = "default",
    required_tools: Annotated[
        Sequence[str], Param("A tool that must be used, such as broker.run_command.", "--required-tool")
    ] = (),
    max_read_bytes: Annotated[int, Param("The largest file that may be read.")] = MAX_BYTES,
    max_write_bytes: Annotated[int, Param("The largest file that may be written.")] = MAX_BYTES,
    allow_delete: Annotated[bool, Param("Refuse every delete_file.", "--no-delete")] = True,
    writer_lease_seconds: Annotated[int, Param("How long the writer lease outlasts a request.")] = 300,
    worktree_lock_dir: Annotated[
        Path | None, Param("Has no effect: the lock is in the git directory.")
    ] = None,
    commands: Annotated[Path | None, Param("A JSON file that names the commands which may be run.")] = None,
    command_sandbox_backend: Annotated[
        str | None,
        Param("The sandbox for commands. By default `tree`, or a strict `auto` for a confined worker."),
    ] = None,
    command_sandbox_strict: Annotated[bool, Param("Run nothing if that sandbox is not available.")] = False,
    command_allow_network: Annotated[bool, Param("Let sandboxed commands use the network.")] = False,
    command_readable_paths: Annotated[
        Sequence[str], Param("A path that sandboxed commands may read.", "--command-readable-path")
    ] = (),
    watch: Annotated[
        Literal["auto", "sweep"], Param("`sweep` stats every file at each request, as network disks need.")
    ] = "auto",
) -> Iterator[Reply]:
    """Serve a worktree on a socket, within an intent's scope, and record every access.

    Prints a banner once it listens. SIGINT or SIGTERM seals the session and ends it.
    """
    from interlock_broker.broker import running
    from interlock_broker.lease import home
    from interlock_broker.server import answering
    from interlock_git.repo import open_repo

    keys, repo = Secrets.from_env(token_env, key_env, broker_key_env), open_repo(plane.cwd / root)
    if repo.root != (plane.cwd / root).resolve() or repo.root == repo.git_dir:
        raise InvalidInput(f"{root} is not the top of a worktree", hint="Give the folder that holds `.git`.")
    policy = SandboxPolicy(
        command_sandbox_backend or "tree",
        allow_network=command_allow_network,
        strict=command_sandbox_strict,
        readable_paths=tuple(command_readable_paths),
    )
    options = Options(
        root=str(repo.root),
        intent_id=intent_id.strip(),
        session_id=session_id.strip(),
        socket_path=str(sockets.locate(plane.cwd / socket)),
        instance_id=instance_id or f"broker-{secrets.token_hex(12)}",
        monitor_id=monitor_id,
        key_id=key_id,
        required_tools=tuple(required_tools),
        max_read_bytes=max_read_bytes,
        max_write_bytes=max_write_bytes,
        allow_delete=allow_delete,
        writer_lease_seconds=writer_lease_seconds,
        commands=read_commands(plane.cwd / commands) if commands else {},
        command_sandbox=policy,
        confined_command_sandbox=(
            policy if command_sandbox_backend else attrs.evolve(policy, backend="auto", strict=True)
        ),
        watch=watch,
    )
    with (
        _until_signalled() as stop,
        sockets.listening(Path(options.socket_path)) as listener,
        running(plane.at(repo.root), options, keys) as broker,
        answering(listener, keys.token, broker.handle),
    ):
        found = {"worktree_lock_dir": str(home(repo)), "watch": broker.guard.method}
        yield {"ready": True} | dump(options) | found
        while not stop.wait(1):  # a signal that lands on another thread does not wake this one
            pass


@operation(section="Observing", tool="broker_file_access", refused=lambda reply: not reply.get("ok"))
def broker_call(
    plane: Plane,
    operation: Annotated[str, Param("Such as read_file, replace_lines, sync or run_command.")],
    *,
    socket_path: Annotated[
        Path | None, Param("The broker's socket; known inside broker-run.", "--socket")
    ] = None,
    token_env: Annotated[str, Param(_TOKEN_HELP, trust="env")] = TOKEN,
    timeout: Annotated[float | None, Param("Seconds to wait: 30, or no limit for a command or sync.")] = None,
    payload: Annotated[
        dict[str, Any] | None, Param("The arguments, which the options below override.")
    ] = None,
    path: Annotated[str | None, Param("The file or folder.")] = None,
    target_path: Annotated[str | None, Param("Where rename_file puts it.")] = None,
    query: Annotated[str | None, Param("The text that search_text looks for.")] = None,
    content: Annotated[str | None, Param("The text to write, exactly as given.")] = None,
    name: Annotated[str | None, Param("The command to run.")] = None,
    start_line: Annotated[int | None, Param("The first line, counting from 1.")] = None,
    end_line: Annotated[int | None, Param("The last line.")] = None,
    max_results: Annotated[int | None, Param("The most matches to give.")] = None,
    with_: Annotated[Sequence[str], Param("An agent whose work a sync takes in.", "--with")] = (),
    without: Annotated[Sequence[str], Param("An agent whose work a sync backs out.")] = (),
    markers: Annotated[bool, Param("Let a sync write conflict markers rather than refuse.")] = False,
    request_id: Annotated[str | None, Param("Makes a repeated request happen only once.")] = None,
) -> Reply:
    """Send one request to a broker, and print its reply."""
    if not (place := socket_path or getenv(SOCKET)):
        raise InvalidInput("no socket is named", hint="Pass --socket.")
    if timeout is not None and not 0 < timeout < 1e6:
        raise InvalidInput(f"the timeout cannot be {timeout:g}", hint="Give a number of seconds above 0.")
    given = {"path": path, "target_path": target_path, "query": query, "content": content, "name": name}
    numbers = {"start_line": start_line, "end_line": end_line, "max_results": max_results}
    syncing = {"with": list(with_) or None, "without": list(without) or None, "markers": markers or None}
    options = {**given, **numbers, **syncing, "request_id": request_id}
    request = {"request_id": secrets.token_hex(8)} | (payload or {})
    request |= {key: value for key, value in options.items() if value is not None}
    # Inside `broker-run` the token may have another name. A name given by the caller is used as it is.
    token = secret((token_env == TOKEN and not getenv(TOKEN) and getenv(TOKEN_NAME)) or token_env)
    wait = timeout or (None if operation in ("run_command", "sync") else 30)
    return sockets.call(
        sockets.locate(plane.cwd / place), request | {"op": operation, "token": decode(token)}, wait
    )


@operation(section="Observing", operator=True, runs_commands=True, passthrough=True)
def broker_run(
    plane: Plane,
    command: Annotated[list[str], Param("A shell line, or a program and its arguments after `--`.")],
    *,
    socket: Annotated[Path, Param("The broker's socket.")],
    token_env: Annotated[str, Param(_TOKEN_HELP, trust="env")] = TOKEN,
    allow_network: Annotated[
        bool, Param("Let the worker use the network, as it must to reach a model.")
    ] = False,
    runtime_paths: Annotated[
        Sequence[str], Param("A path that the worker may read, such as its own program.", "--runtime-path")
    ] = (),
    pass_env: Annotated[
        Sequence[str], Param("A variable to pass on, such as a model's key.", trust="env")
    ] = (),
) -> int:
    """Run a worker in bubblewrap, with the broker's socket and no repository, home or network."""
    from interlock_broker.worker import run_worker

    health = broker_call(plane, "health", socket_path=socket, token_env=token_env)
    if not health["ok"]:
        raise BrokerError(health["error"], hint=health.get("hint", ""))
    policy = SandboxPolicy(
        "bwrap-minimal",
        allow_network=allow_network,
        strict=True,
        readable_paths=tuple(runtime_paths),
        environment_allowlist=tuple(pass_env),
    )
    place, root = sockets.locate(plane.cwd / socket), Path(health.get("root") or plane.cwd)
    return run_worker(plane, " ".join(command), place, root, token_env, policy)
