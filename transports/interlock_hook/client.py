"""`interlock-hook AGENT`: hands a host's payload to the repository's server, and prints the answer.

This runs around every tool call, so its usual path imports only what the interpreter has already loaded,
and C modules. `json` and `socket` would each add half of Python's own start-up time.
"""

import _signal  # type: ignore[import-not-found]
import os
import sys

from interlock_hook import places, wire

USAGE = """usage: interlock-hook HOST     answer the hook payload on standard input, for a host such as claude
       interlock-hook --pid    print the id of this repository's server, if one runs
       interlock-hook --stop   stop that server

`interlock init` installs the hooks. With INTERLOCK_HOOK_SERVER=off no server is started."""
MAX_PAYLOAD = 64 << 20
MAX_SERVED = 4 << 20  # a larger payload is answered in this process, so that the server stays small
MAX_SECONDS = 50  # hosts wait a minute, and then go ahead


class _OutOfTime(BaseException):
    """Not an `Exception`, so that no `except Exception` in the check can swallow it."""


def _give_up(*_: object) -> None:
    raise _OutOfTime


def _is_cursor(host: str, payload: bytes) -> bool:
    """Cursor runs Claude Code's hooks too, with payloads of its own."""
    return host == "cursor" or b'"cursor_version"' in payload


def _warning(host: str, payload: bytes, fault: str) -> bytes:
    """The one reply that cannot be left to the adapters, as they may be what is broken."""
    import json

    text = "Interlock could not check this call: " + "".join(
        c if c.isprintable() else " " for c in fault[:2000]
    )
    print(text, file=sys.stderr)
    keys = ("user_message", "additional_context") if _is_cursor(host, payload) else ("systemMessage",)
    return json.dumps(dict.fromkeys(keys, text)).encode()


def _from_server(worktree: str, request: bytes) -> bytes | None:
    address = places.address(worktree)
    for _ in range(2 if address else 0):  # a new server takes over from one that hangs up or is silent
        connection = wire.connect(address)
        if connection is None:
            from interlock_hook.spawn import start_server

            connection = start_server(worktree, address)
        if connection is not None and (reply := wire.exchange(connection, address, request)):
            return reply
    return None


def _in_process(worktree: str, request: bytes, *, timed_out: bool = False) -> bytes:
    from interlock_hook.service import Service

    return Service(worktree).answer(request, timed_out=timed_out)


def _with_timeout(worktree: str, request: bytes, *, use_server: bool) -> bytes:
    before = _signal.signal(_signal.SIGALRM, _give_up)
    _signal.setitimer(_signal.ITIMER_REAL, MAX_SECONDS)
    try:
        return (use_server and _from_server(worktree, request)) or _in_process(worktree, request)
    except _OutOfTime:
        refusal = _in_process(worktree, request, timed_out=True)
        return refusal if refusal != wire.ANSWER else wire.FAULT + b"it took over %d seconds." % MAX_SECONDS
    finally:
        _signal.setitimer(_signal.ITIMER_REAL, 0)
        _signal.signal(_signal.SIGALRM, before)


def _export_variables(worktree: str, file: str) -> None:
    """Claude Code runs this file before each shell command. The server lacks the session's variables."""
    import subprocess

    command = [sys.executable, "-P", "-m", "interlock", "env"]
    done = subprocess.run(command, cwd=worktree, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode == 0:
        with open(file, "ab") as script:
            script.write(b"\n" + done.stdout)


def _answer(host: str) -> bytes:
    payload = b""
    try:
        payload = sys.stdin.buffer.read(MAX_PAYLOAD + 1)
        if len(payload) > MAX_PAYLOAD:
            while sys.stdin.buffer.read(1 << 20):  # or the host's write would fail
                pass
            return _warning(host, payload, f"its payload is larger than {MAX_PAYLOAD >> 20} MiB.")
        worktree = places.worktree_for(payload)
        if worktree is None:
            return b"{}" if _is_cursor(host, payload) else b""
        file = os.environ.get("CLAUDE_ENV_FILE")
        if file and b'"SessionStart"' in payload and os.path.isfile(f"{worktree}/.git"):
            _export_variables(worktree, file)
        request = os.fsencode(f"{host}\0{places.here()}\0") + payload
        reply = _with_timeout(worktree, request, use_server=len(payload) <= MAX_SERVED)
        return reply[1:] if reply[:1] == wire.ANSWER else _warning(host, payload, os.fsdecode(reply[1:]))
    except Exception as error:
        return _warning(host, payload, f"{type(error).__name__}: {error}. Run `interlock doctor`.")


def _control(word: str) -> int:
    worktree = places.worktree_at(places.here())
    address = places.address(worktree) if worktree else ""
    connection = wire.connect(address) if address else None
    reply = connection and wire.exchange(connection, address, word.encode())
    if reply and word == wire.PID:
        print(reply[1:].decode())
    return 0 if reply or word == wire.STOP else 1


def main() -> int:
    """Never returns 2, which every host reads as a denial."""
    words = sys.argv[1:]
    if words in (["-h"], ["--help"]):
        print(USAGE)
        return 0
    if words in ([wire.PID], [wire.STOP]):
        return _control(words[0])
    if len(words) != 1 or words[0].startswith("-") or os.isatty(0):
        print(USAGE, file=sys.stderr)
        return 1
    sys.stdout.buffer.write(_answer(words[0]))
    return 0
