"""The git remote through which clones on several hosts exchange work. Unused until settings name it."""

import codecs
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import attrs

from interlock import Plane
from interlock.errors import InterlockError, InvalidInput, nearest
from interlock.model import globs
from interlock.wording import listing
from interlock_git.branches import moving_lock
from interlock_git.history import additions
from interlock_git.process import GitError, error_text, run
from interlock_git.refs import NAMESPACE, list_refs, set_ref
from interlock_git.repo import Repo
from interlock_git.text import is_binary
from interlock_secrets.archives import unpack
from interlock_secrets.private_files import is_private_file
from interlock_secrets.scanner import find_secrets

MIRROR = NAMESPACE + "remote/"  # our copies of the remote's refs/interlock/
_CONNECTION_HINT = "Check the connection and try again."
_TEXT = re.compile(rb"[\t\n\r -~]{20,}")
_CONTEXT_LINES = 3
_SHARED = ("snapshots", "loans")
_STALL_TIMEOUT = ("http.lowSpeedLimit=1", "http.lowSpeedTime=20")


@attrs.frozen
class GitSettings:
    """The `[git]` table of the settings."""

    remote: str | None = None
    public: tuple[str, ...] = ()  # globs of files whose keys and tokens are samples, not secrets


class ContainsSecret(InterlockError):
    code = "holds-secret"

    def __init__(self, what: str, path: str) -> None:
        hint = (
            "Take it out, or have git ignore the file, and rewrite any commit that has it."
            " If it is only a sample, add the path to `public` under [git] in .interlock.toml."
        )
        super().__init__(f"{what} adds a secret to {path}, so it stays on its host", hint=hint)


class PushRejected(GitError):
    def __init__(self, message: str, *, by_remote: bool) -> None:
        super().__init__(message, hint="Fix that and try again.")
        self.by_remote = by_remote  # and not by a local hook, or for want of a connection


@attrs.frozen
class Unpushed:
    """A move of a local branch that was made for the pre-push hook, and stands only if the push does."""

    branch: str
    old: str
    new: str

    @staticmethod
    def file(repo: Repo) -> Path:
        return repo.state_dir / "pushing.json"

    @classmethod
    def read(cls, repo: Repo) -> "Unpushed | None":
        with suppress(FileNotFoundError):
            return cls(**json.loads(cls.file(repo).read_bytes()))
        return None


def git_settings(plane: Plane) -> GitSettings:
    return plane.settings.section("git", GitSettings)


def is_public(plane: Plane, path: str) -> bool:
    """Whether the settings call the secrets in a file samples."""
    return any(globs.covers(each, path) for each in git_settings(plane).public)


def held_back(plane: Plane, path: str, content: bytes, known: Sequence[bytes]) -> list[bytes]:
    """What must not leave this host unasked: a file's new secrets, or all of a new file such as `.env`."""
    if is_private_file(path) and content.strip() and not any(known) and not is_public(plane, path):
        return [content]
    return secrets_in(plane, path, content, known)


def _lines(content: bytes) -> list[bytes]:
    """Of a binary file, such as a database, those of the text within it."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16", errors="replace").encode()
    return (b"\n".join(_TEXT.findall(content)) if is_binary(content) else content).split(b"\n")


def secrets_in(plane: Plane, path: str, content: bytes, known: Sequence[bytes]) -> list[bytes]:
    """The secrets in a file that none of its `known` versions has. All of an archive not searched whole."""
    if (archive := unpack(content)).is_whole and not archive.files:
        return _secrets_in_text(plane, path, content, known)
    if content in known or is_public(plane, path):
        return []
    if not archive.is_whole:
        return [content]
    before = {data for version in known for _, data in unpack(version).files}
    fresh = [(name, data) for name, data in archive.files if data not in before]
    private = [data for name, data in fresh if is_private_file(name) and data.strip()]
    text = b"\n".join(line for _, data in fresh for line in _lines(data))
    outside = _secrets_in_text(plane, path, content, known)  # such as a script in front of a zip
    return private or [*outside, *_secrets_in_text(plane, path, text, list(before))]


def _secrets_in_text(plane: Plane, path: str, content: bytes, known: Sequence[bytes]) -> list[bytes]:
    old, lines = {line for version in known for line in _lines(version)}, _lines(content)
    fresh = [at for at, line in enumerate(lines) if line.strip() and line not in old]
    if not fresh or is_public(plane, path):
        return []
    # With the lines around, as a key that replaces another keeps its `-----BEGIN` line.
    near = {at + step for at in fresh for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
    text = b"\n".join(line for at, line in enumerate(lines) if at in near).decode(errors="replace")
    found, before = [secret.encode() for secret in find_secrets(text)], b"\n".join(old)
    return [secret for secret in found if any(part.strip() not in before for part in secret.split(b"\n"))]


@attrs.frozen
class Remote:
    plane: Plane
    repo: Repo
    name: str

    def _require(self) -> None:
        known = self.repo.text("remote").split("\n")
        if self.name not in known:  # a URL from a committed file must not decide where work is sent
            hint = nearest(self.name, known) if any(known) else "Add it with `git remote add`."
            raise InvalidInput(f"this clone has no remote {self.name!r}", hint=hint)

    def urls(self) -> list[str]:
        """As `insteadOf` rewrites it, and then as it is configured."""
        self._require()
        rewritten = self.repo.text("remote", "get-url", "--", self.name)
        return list(dict.fromkeys(filter(None, [rewritten, self.repo.config(f"remote.{self.name}.url")])))

    def _run(
        self, command: str, options: Sequence[str], refspecs: Sequence[str], lock: int | None = None
    ) -> str | None:
        """Git's error message, or None if it succeeded."""
        self._require()
        words = (command, "--quiet", "--no-recurse-submodules", *options, "--end-of-options", self.name)
        done = run(self.repo.main_root, *words, *refspecs, config=_STALL_TIMEOUT, ok=(0, 1, 128), lock=lock)
        said = done.stdout.decode(errors="replace")  # by a hook
        return f"{said}\n{error_text(done)}".strip() if done.returncode else None

    def tracking(self, branch: str) -> str:
        return f"refs/remotes/{self.name}/{branch}"

    def mirror(self, ref: str) -> str:
        return MIRROR + ref.removeprefix(NAMESPACE)

    def fetch(self, *branches: str) -> None:
        """Everyone's shared work, and the branches whose names start with any of these."""
        refspecs = [f"+{NAMESPACE}{kind}/*:{MIRROR}{kind}/*" for kind in _SHARED]
        # As a pattern, a branch that the remote lacks is no error.
        refspecs += [f"+refs/heads/{branch}*:{self.tracking(branch)}*" for branch in branches]
        options = ("--prune", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--refmap=")
        # Two fetches at once can compete for a ref's lock; the second try then has nothing left to do.
        if self._run("fetch", options, refspecs) and (problem := self._run("fetch", options, refspecs)):
            message = f"cannot fetch from {self.name}: {problem}"
            raise GitError(message, hint=_CONNECTION_HINT, folder=self.repo.common_dir)

    def lacks(self, *commits: str) -> list[str]:
        """The commits that the remote is not known to have."""
        pushed = ("--not", f"--remotes={self.name}", f"--glob={MIRROR}*")
        return self.repo.text("rev-list", *commits, *pushed).split()

    def check(self, commit: str, what: str, *, approved: bool = False) -> None:
        """Raise ContainsSecret unless every commit that a push would send is free of new secrets.

        Work that is `approved` may add a file such as `.env`, as a person has been asked about that.
        """
        find = secrets_in if approved else held_back
        for each in self.lacks(commit):
            for path, _, content, known in additions(self.repo, each):
                if find(self.plane, path, content, known):
                    raise ContainsSecret(what, path)

    def share(self, ref: str, commit: str, what: str) -> None:
        """Put a commit at one of the remote's refs/interlock/."""
        mirror = self.mirror(ref)
        if self.repo.resolve(mirror) == commit:
            return
        self.check(commit, what)
        if problem := self._run("push", ("--no-verify", "--no-follow-tags"), [f"+{commit}:{ref}"]):
            raise GitError(f"cannot push to {self.name}: {problem}", hint=_CONNECTION_HINT)
        set_ref(self.repo, mirror, commit)

    def withdraw(self, ref: str, landed: str) -> None:
        """Delete a shared ref, or those under it. One built on commits that `landed` lacks stays."""
        for mirror, commit in list_refs(self.repo, self.mirror(ref)).items():
            theirs = NAMESPACE + mirror.removeprefix(MIRROR)
            parents = self.repo.parents(commit)
            if all(self.repo.is_ancestor(parent, landed) for parent in parents):
                self._run("push", ("--no-verify", f"--force-with-lease={theirs}:{commit}"), [f":{theirs}"])
                set_ref(self.repo, mirror, None)

    def swap_branch(self, branch: str, old: str | None, new: str) -> bool:
        """Move the remote's branch only if it is still at `old`, and say whether it now contains `new`."""
        return self.swap_branches({branch: (old, new)})

    def swap_branches(self, moves: Mapping[str, tuple[str | None, str | None]]) -> bool:
        """The same for several, all or none. Each has its old and new commit, and None is no branch.

        The caller has run `check`.
        """
        leases = (f"--force-with-lease=refs/heads/{branch}:{old or ''}" for branch, (old, _) in moves.items())
        options = (*leases, "--no-follow-tags", *(["--atomic"] if len(moves) > 1 else []))
        refspecs = [f"{new or ''}:refs/heads/{branch}" for branch, (_, new) in moves.items()]
        with moving_lock(self.repo) as lock:
            problem = self._run("push", options, refspecs, lock)
        if not problem:
            for branch, (_, new) in moves.items():
                set_ref(self.repo, self.tracking(branch), new)
            return True
        self.fetch(*moves)  # the push may have got through, and only its answer been lost
        now = {branch: self.repo.resolve(self.tracking(branch)) for branch in moves}
        if all(now[branch] == old for branch, (old, _) in moves.items()):
            message = f"{self.name} would not move {listing(list(moves))}: {problem}"
            raise PushRejected(message, by_remote="[remote rejected]" in problem)
        return all(
            self.repo.is_ancestor(new, tip) if new and tip else new == tip
            for (_, new), tip in zip(moves.values(), now.values(), strict=True)
        )


def remote_of(plane: Plane, repo: Repo) -> Remote | None:
    name = git_settings(plane).remote
    return Remote(plane, repo, name) if name else None
