"""Turn a policy into a Seatbelt profile."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import attrs

from interlock.errors import InvalidInput
from interlock.sandbox import Command, key_folder

_PROGRAM = "/usr/bin/sandbox-exec"
# The last rule that matches decides, but a rule for one operation beats any for a wildcard. So each rule
# that is to override the one for the home folder names `file-read-data` too.
_READ = "file-read* file-read-data"
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read*)
(deny file-read-data (subpath (param "HOME")))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))"""
_NETWORK = """(allow network* system-socket)
(allow mach-lookup (global-name-prefix "com.apple.SystemConfiguration.") (global-name "com.apple.networkd")
  (global-name "com.apple.SecurityServer") (global-name "com.apple.trustd.agent"))"""


class Seatbelt:
    """Hides the home folder, and allows writes only to the tree, listed paths and a temporary folder."""

    isolates = True

    def problem(self) -> str | None:
        return None if Path(_PROGRAM).exists() else "sandbox-exec comes only with macOS"

    @contextmanager
    def confine(self, command: Command) -> Iterator[Command]:
        if command.mounts:
            raise InvalidInput("sandbox-exec cannot show a file at another path", hint="Use bwrap-minimal.")
        with tempfile.TemporaryDirectory(prefix="interlock-", ignore_cleanup_errors=True) as scratch:
            profile, paths = _profile(command, Path(scratch))
            defined = [f"-D{name}={path.resolve()}" for name, path in paths.items()]
            env = {**command.env, "TMPDIR": scratch, "HOME": scratch}
            yield attrs.evolve(
                command, argv=(_PROGRAM, "-p", profile, *defined, "--", *command.argv), env=env
            )


def _profile(command: Command, scratch: Path) -> tuple[str, dict[str, Path]]:
    """Paths travel as parameters, so no file name is ever read as part of the profile."""
    grants = [(f"allow {_READ}", path) for path in command.readable()]
    grants += [(f"allow {_READ} file-write*", path) for path in (scratch, *command.writable())]
    grants.append((f"deny {_READ} file-write*", key_folder()))
    if command.tree:
        # Git later runs here outside the sandbox, and would obey a rewritten config or hook.
        grants.append(("deny file-write*", command.tree / ".git"))
    rules = [f'({grant} (subpath (param "PATH{n}")))' for n, (grant, _) in enumerate(grants)]
    paths = {"HOME": Path.home(), **{f"PATH{n}": path for n, (_, path) in enumerate(grants)}}
    return "\n".join([_BASE, *rules, *([_NETWORK] if command.policy.allow_network else [])]), paths
