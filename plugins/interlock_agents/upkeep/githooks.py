"""Our line in git's own hooks, beside whatever else is there."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from interlock.errors import WrongState
from interlock.files import draft_of, write_durably
from interlock_agents.upkeep.entries import executable
from interlock_git.repo import Repo

PRE_COMMIT, POST_CHECKOUT = "pre-commit", "post-checkout"

_MARK = b"  # added by `interlock init`\n"
_SHEBANG = b"#!/bin/sh\n"
_SHELL = re.compile(rb"#!.*[/ ](ba|da|z|k)?sh\b.*\n")
_LINES = {
    # Only a refusal stops the commit: a fault of ours, or a missing executable, does not.
    PRE_COMMIT: '{} check-commit --index "${{GIT_INDEX_FILE:-}}" || [ $? -ne 2 ] || exit 1',
    # A new worktree comes from the commit that is all zeros.
    POST_CHECKOUT: 'case "${{1:-x}}" in *[!0]*) ;; *) {} equip >/dev/null || true ;; esac',
}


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
        return self.path if _has_ours(self.path) else next(iter(recorded), None)

    @property
    def active(self) -> bool:
        return _has_ours(self.path) and (self.husky or os.access(self.path, os.X_OK))

    def install(self) -> bool:
        """Whether anything changed."""
        line = os.fsencode(_LINES[self.name].format(shlex.quote(executable("interlock")))) + _MARK
        if self.active and line in self.path.read_bytes():
            return False
        self.remove()
        theirs = self.path.read_bytes() if self.path.is_file() else b""
        shebang = _SHELL.match(theirs)
        runs_as_shell = self.husky or (shebang and os.access(self.path, os.X_OK))
        if os.path.lexists(self.path) and (self.path.is_symlink() or not runs_as_shell):
            self._wrap(line)
        else:
            at = shebang.end() if shebang else 0  # first, as their script may end in `exec` or `exit`
            script = theirs[:at] + line + theirs[at:] if theirs else _SHEBANG + line
            write_durably(self.path, script, executable=True)
        write_durably(self._record, os.fsencode(os.path.relpath(self.path, self.repo.root)))
        return True

    def _wrap(self, line: bytes) -> None:
        """Put a script of ours in front of one that cannot take our line. Theirs runs at every moment."""
        aside, draft = _aside(self.path), self._wrapper
        if os.path.lexists(aside):
            raise WrongState(f"{aside} holds an earlier hook", hint="Move it away, and try again.")
        os.link(self.path, aside, follow_symlinks=False)
        call = f'kept="${{0%/*}}/{aside.name}"; [ ! -x "$kept" ] || exec "$kept" "$@"'
        write_durably(draft, _SHEBANG + line + call.encode() + _MARK, executable=True)
        draft.replace(self.path)

    def _sweep(self) -> None:
        """Remove what a killed `install` left."""
        for litter in (draft_of(self.path), draft_of(self._wrapper), draft_of(self._record), self._wrapper):
            litter.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            if os.path.samestat(_aside(self.path).lstat(), self.path.lstat()):
                _aside(self.path).unlink()

    def remove(self) -> bool:
        self._sweep()
        path = self.installed_at
        found = path is not None and _has_ours(path)
        if path and found:
            _take_out(path)
        self._record.unlink(missing_ok=True)
        return found


def _take_out(path: Path) -> None:
    rest = b"".join(line for line in path.read_bytes().splitlines(True) if not line.endswith(_MARK))
    if rest != _SHEBANG:
        write_durably(path, rest)
    elif os.path.lexists(_aside(path)):
        _aside(path).replace(path)
    else:
        path.unlink()


def _aside(path: Path) -> Path:
    return path.with_name(f"{path.name}.before-interlock")


def _has_ours(path: Path) -> bool:
    return path.is_file() and _MARK in path.read_bytes()
