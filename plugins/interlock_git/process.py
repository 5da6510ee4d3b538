"""Running the git command."""

import os
import subprocess
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from subprocess import PIPE

from interlock.errors import InterlockError
from interlock.full_disk import with_disk_state
from interlock.repository import REPOSITORY_VARIABLES

_DROPPED = REPOSITORY_VARIABLES | {
    "GIT_DIFF_OPTS",
    "GIT_EXTERNAL_DIFF",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
}
_NO_PROMPT = {"GIT_TERMINAL_PROMPT": "0"}
_FIXED = _NO_PROMPT | {"GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en"}
# These take no paths from us, and run the user's hooks, where `git grep -- "*.py"` must stay a pattern.
_RUN_HOOKS = frozenset({"checkout", "fetch", "gc", "hook", "push", "update-ref", "worktree"})


class GitError(InterlockError):
    code = "git-error"

    def __init__(self, message: str, *, hint: str = "", folder: Path | None = None) -> None:
        """`folder` is where git may have been writing."""
        message, hint = with_disk_state(message, hint, *filter(None, [folder]))
        super().__init__(message, hint=hint)


def environment(extra: Mapping[str, str] | None = None, *, for_hooks: bool = False) -> dict[str, str]:
    inherited = {key: value for key, value in os.environ.items() if key not in _DROPPED}
    return inherited | (_NO_PROMPT if for_hooks else _FIXED) | dict(extra or {})


def start(
    cwd: Path,
    *args: str,
    env: Mapping[str, str] | None = None,
    config: Sequence[str] = (),
    stderr: int = PIPE,
    lock: int | None = None,
) -> subprocess.Popen[bytes]:
    """Start git in `cwd`. `lock` is the descriptor of a `file_lock`, which stays locked until git ends."""
    command = ["git", *(word for setting in config for word in ("-c", setting)), *args]
    if lock is not None:  # a shell keeps it as its stdin; git would pass it on to daemons that never end
        command = ["/bin/sh", "-c", '"$@" </dev/null; exit', "interlock", *command]
    try:
        # In its own session git survives Ctrl-C and our own death, so it leaves no lock file behind.
        return subprocess.Popen(
            command,
            cwd=cwd,
            env=environment(env, for_hooks=args[0] in _RUN_HOOKS),
            stdin=PIPE if lock is None else lock,
            stdout=PIPE,
            stderr=stderr,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        hint = "Check that git 2.39 or later is on PATH and that the folder exists."
        raise GitError(f"cannot run git in {cwd}: {error}", hint=hint) from error


def run(
    cwd: Path,
    *args: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    config: Sequence[str] = (),
    ok: Container[int] = (0,),
    lock: int | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run git in `cwd`, and raise GitError unless its exit status is in `ok`.

    Put a user's text on stdin, or after `--end-of-options` or `--`. Paths are literal, never patterns.
    """
    with start(cwd, *args, env=env, config=config, lock=lock) as child:
        out, err = child.communicate(stdin)
    done = subprocess.CompletedProcess(child.args, child.returncode, out, err)
    if done.returncode not in ok:
        raise GitError(f"git {args[0]} failed in {cwd}: {error_text(done)}", folder=cwd)
    return done


def git_version(cwd: Path) -> str:
    """As git prints it, such as "git version 2.39.5"."""
    return run(cwd, "version").stdout.decode().strip()


def error_text(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").strip() or f"exit status {done.returncode}"


def split_nul(output: bytes) -> list[str]:
    """The fields of `-z` output. Names that are not UTF-8 survive as they do in `os.listdir`."""
    return os.fsdecode(output).split("\0")[:-1]


def batches(paths: Iterable[str]) -> list[list[str]]:
    """Lists short enough for a command line."""
    listed = list(paths)
    return [listed[at : at + 500] for at in range(0, len(listed), 500)]


def join_nul(fields: Iterable[str]) -> bytes:
    """Input for `-z --stdin`."""
    return os.fsencode("".join(f"{field}\0" for field in fields))
