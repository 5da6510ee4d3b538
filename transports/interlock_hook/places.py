"""Which repository a payload is about, and where its server listens. On the client's fast path."""

import os
import sys
from _json import scanstring
from binascii import crc32

# A server keeps the environment that it started in, so clients that differ in these get their own.
_IDENTITY = ("HOME", "INTERLOCK_DB", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "GIT_CONFIG_GLOBAL")


def _pointer(file: str) -> str:
    with open(file, "rb") as opened:
        target = os.fsdecode(opened.read()).removeprefix("gitdir: ").rstrip("\r\n")
    return os.path.join(os.path.dirname(file), target)


def _git_dir(folder: str) -> str:
    marker = os.path.join(folder, ".git")
    return _pointer(marker) if os.path.isfile(marker) else marker


def _common_dir(worktree: str) -> str:
    git_dir = _git_dir(worktree)
    shared = git_dir + "/commondir"
    return os.path.realpath(_pointer(shared) if os.path.isfile(shared) else git_dir)


def worktree_at(path: str) -> str | None:
    """The top of the worktree around an absolute path, which need not exist."""
    folder = os.path.realpath(path) if os.path.isabs(path) and "\0" not in path else ""
    while folder and not os.path.isfile(_git_dir(folder) + "/HEAD"):
        folder = "" if folder == "/" else os.path.dirname(folder)
    return folder or None


def here() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # the host sits in a folder that has been deleted
        return "/"


def _named(payload: bytes, key: bytes) -> str | None:
    """The worktree of the first text under a key. Inside a JSON string, the quotes would be escaped."""
    at = payload.find(b'"%s"' % key)
    gap, _, rest = payload[at + len(key) + 2 : at + 32768].partition(b'"')
    if at < 0 or gap.strip(b" \t\r\n[") != b":":
        return None
    try:
        return worktree_at(scanstring(os.fsdecode(rest), 0)[0])
    except ValueError:
        return None


def worktree_for(payload: bytes) -> str | None:
    """The file's worktree if Interlock is in use there; else the agent's own."""
    of_file = _named(payload, b"file_path")
    if of_file and os.path.isdir(_common_dir(of_file) + "/interlock"):
        return of_file
    return _named(payload, b"cwd") or _named(payload, b"workspace_roots") or of_file or worktree_at(here())


def address(worktree: str) -> str:
    """The server's socket, in a folder that only this user can enter; empty if there can be no server."""
    db = os.environ.get("INTERLOCK_DB", "")
    relative = db and "://" not in db and not os.path.isabs(db)
    if relative or os.environ.get("INTERLOCK_HOOK_SERVER", "").lower() in ("off", "0", "no", "false"):
        return ""
    # Hosts differ in whether they pass TMPDIR and XDG_RUNTIME_DIR on, and a socket's path must be short.
    folder, repository = f"/tmp/interlock-{os.getuid()}", _common_dir(worktree)
    try:
        if not os.path.lexists(folder):
            os.makedirs(folder, 0o700, exist_ok=True)
        owner, found = os.lstat(folder), os.stat(repository)
    except OSError:
        return ""
    if owner.st_uid != os.getuid() or owner.st_mode & 0o170077 != 0o040000:
        return ""
    identity = "\0".join([repository, sys.prefix, __file__, *(os.environ.get(n, "") for n in _IDENTITY)])
    return f"{folder}/{found.st_dev:x}-{found.st_ino:x}-{crc32(os.fsencode(identity)):08x}"
