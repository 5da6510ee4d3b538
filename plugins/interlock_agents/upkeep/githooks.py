"""Adds Interlock's one line to a git hook, and keeps the user's own script working."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from interlock.errors import WrongState
from interlock.files import draft_of, write_durably
from interlock_git.repo import Repo
from interlock_hosts.programs import executable

PRE_COMMIT, POST_CHECKOUT = "pre-commit", "post-checkout"

_MARK = b"  # added by `interlock init`\n"
_SHEBANG = b"#!/bin/sh\n"
_SHELL = re.compile(rb"#!.*[/ ](ba|da|z|k)?sh\b.*\n")
_LINES = {
    # Only a refusal stops the commit: an error in Interlock, or a missing executable, does not.
    PRE_COMMIT: '{} check-commit --index "${{GIT_INDEX_FILE:-}}" || [ $? -ne 2 ] || exit 1',
    # In a new worktree, git gives all zeros as the previous commit.
    POST_CHECKOUT: 'case "${{1:-x}}" in *[!0]*) ;; *) {} equip >/dev/null || true ;; esac',
}
# A hook may act on its own name, or call the files beside it. So it runs as a copy with its old name, in a
# folder of links that is as deep as its own.
_RUN_BACKUP = b"""\
hooks=$(CDPATH= cd -- "${0%/*}" && pwd -P); name=${0##*/}; kept=$hooks/$name.before-interlock
[ -x "$kept" ] || exit 0
view=$(mktemp -d "$hooks.XXXXXX" 2>/dev/null) || exec "$kept" "$@"
trap 'rm -rf "$view"' EXIT; trap 'exit 1' HUP INT TERM
echo '*' >"$view/.gitignore"; cp -Pp "$kept" "$view/$name"
ln -s "$hooks"/* "$hooks"/.[!.]* "$view" 2>/dev/null
"$view/$name" "$@"
""".replace(b"\n", _MARK)


class GitHook:
    def __init__(self, repo: Repo, name: str) -> None:
        self.repo, self.name = repo.main, name
        folder = self.repo.hooks_dir()
        # Husky regenerates the folder that git uses, and runs the scripts above it with `sh`.
        self.husky = folder.name == "_" and (folder / "h").is_file()
        self.path = (folder.parent if self.husky else folder) / name
        self._wrapper = self.path.with_name(f"{name}.interlock")
        self._record = self.repo.state_dir / f"{name}.hook"

    @property
    def installed_at(self) -> Path | None:
        """Where it was put, which is not where git looks if `core.hooksPath` has changed since."""
        recorded = [self.repo.root / os.fsdecode(self._record.read_bytes())] if self._record.exists() else []
        return self.path if _has_line(self.path) else next(iter(recorded), None)

    @property
    def active(self) -> bool:
        return _has_line(self.path) and (self.husky or os.access(self.path, os.X_OK))

    def runs_in(self, worktree: Repo) -> bool:
        """A relative `core.hooksPath` is another folder in each worktree, and git does not track husky's."""
        folder = worktree.hooks_dir()
        script = (folder.parent if self.husky else folder) / self.name
        return os.access(folder / self.name, os.X_OK) and _has_line(script)

    def install(self) -> bool:
        """Returns whether anything changed."""
        line = os.fsencode(_LINES[self.name].format(shlex.quote(executable("interlock")))) + _MARK
        wanted = line + _RUN_BACKUP if os.path.lexists(_backup_of(self.path)) else line
        if self.active and wanted in self.path.read_bytes():
            return False
        self.remove()
        existing = self.path.read_bytes() if self.path.is_file() else b""
        shebang = _SHELL.match(existing)
        runs_as_shell = self.husky or (shebang and os.access(self.path, os.X_OK))
        if os.path.lexists(self.path) and (self.path.is_symlink() or not runs_as_shell):
            self._wrap(line)
        else:
            at = shebang.end() if shebang else 0  # first, as the script may end in `exec` or `exit`
            script = existing[:at] + line + existing[at:] if existing else _SHEBANG + line
            write_durably(self.path, script, executable=True)
        write_durably(self._record, os.fsencode(os.path.relpath(self.path, self.repo.root)))
        return True

    def _wrap(self, line: bytes) -> None:
        """Wrap a hook that is not a shell script. The hard link keeps it running if this is killed."""
        backup, draft = _backup_of(self.path), self._wrapper
        if os.path.lexists(backup):
            raise WrongState(f"{backup} holds an earlier hook", hint="Move it away, and try again.")
        os.link(self.path, backup, follow_symlinks=False)
        write_durably(draft, _SHEBANG + line + _RUN_BACKUP, executable=True)
        draft.replace(self.path)

    def _remove_temporary_files(self) -> None:
        """Remove what a killed `install` left."""
        for path in (draft_of(self.path), draft_of(self._wrapper), draft_of(self._record), self._wrapper):
            path.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            if os.path.samestat(_backup_of(self.path).lstat(), self.path.lstat()):
                _backup_of(self.path).unlink()

    def remove(self) -> bool:
        self._remove_temporary_files()
        path = self.installed_at
        found = path is not None and _has_line(path)
        if path and found:
            _remove_line(path)
        self._record.unlink(missing_ok=True)
        return found


def _remove_line(path: Path) -> None:
    rest = b"".join(line for line in path.read_bytes().splitlines(True) if not line.endswith(_MARK))
    if rest != _SHEBANG:
        write_durably(path, rest)
    elif os.path.lexists(_backup_of(path)):
        _backup_of(path).replace(path)
    else:
        path.unlink()


def _backup_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.before-interlock")


def _has_line(path: Path) -> bool:
    return path.is_file() and _MARK in path.read_bytes()
