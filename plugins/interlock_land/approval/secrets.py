"""Credentials that work would put on the target."""

import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from interlock.codec import digest
from interlock.wording import listing
from interlock_git.history import additions, message_of
from interlock_git.remote import git_settings, is_public, secrets_in
from interlock_git.text import is_binary
from interlock_land.approval.changes import OwnChanges
from interlock_land.reasons import Question, Reason
from interlock_secrets.archives import unpack
from interlock_secrets.private_files import is_private_file
from interlock_work.agents import dependants

_PLAIN_WORD = re.compile(rb"[a-z_-]{1,16}\d{0,4}")  # as in postgres://user:password@localhost


def _place(own: OwnChanges, path: str, content: bytes, known: list[bytes]) -> str | None:
    """Where a version of a file has a secret that the `known` versions lack, as PATH or PATH:LINE."""
    if not known and content.strip() and is_private_file(path) and not is_public(own.plane, path):
        return path
    for secret in secrets_in(own.plane, path, content, known):
        if not (_PLAIN_WORD.fullmatch(secret) or _was_there(own, secret)):
            return _where(path, content, secret.split(b"\n")[0])
    return None


def _where(path: str, content: bytes, line: bytes) -> str:
    if not (archive := unpack(content)).is_whole:
        return f"{path} (or may do: it is too large to search, or damaged)"
    if inner := next((name for name, data in archive.files if line in data), ""):
        return f"{path} (its file {inner})"
    number = content.count(b"\n", 0, max(content.find(line), 0)) + 1
    return path if archive.files or is_binary(content) else f"{path}:{number}"


def _was_there(own: OwnChanges, secret: bytes) -> bool:
    """Whether the work only moves or reformats it."""
    return any(secret in (own.read(each.path, each.old) or b"") for each in own.files if each.old)


def _in_files(own: OwnChanges) -> Iterator[tuple[str, str]]:
    before = {each.old.oid for each in own.files if each.old}  # a renamed file adds nothing
    for each in own.files:
        if each.new and each.new.regular and each.new.oid not in before:
            known = [own.read(each.path, each.old) or b""] if each.old else []
            if place := _place(own, each.path, own.read(each.path, each.new) or b"", known):
                yield each.path, place


def _in_commit(own: OwnChanges, commit: str, in_files: Collection[str]) -> Iterator[tuple[str, str]]:
    """A commit lands with all its files, even those that a later commit deletes. Its message has no path."""
    checked = {(each.path, each.new) for each in own.files if each.path not in in_files}
    for path, entry, content, known in additions(own.repo, commit):
        if commit not in own.commits:  # the target has what a squash took of it
            known += filter(None, [own.repo.read(own.bases.tip, path)])
        if (path, entry) not in checked and (place := _place(own, path, content, known)):
            yield path, f"{place} (in the commit {commit[:7]})"
    if _place(own, "", message_of(own.repo, commit), []):
        yield "", f"the message of the commit {commit[:7]}"


def _how_to_recall(own: OwnChanges, commits: Collection[str]) -> str:
    """A commit that was lent lands with the work for as long as anybody holds it."""
    with own.plane.read() as tx:
        held = {each.name: each.holds[own.name] for each in dependants(tx, own.name)}
    holders = [
        name
        for name, loan in sorted(held.items())
        if own.repo.has_object(loan) and any(own.repo.is_ancestor(each, loan) for each in commits)
    ]
    back_out = shlex.join(["interlock", "sync", "--without", own.name])
    return f" As it was borrowed, {listing(holders)} must run `{back_out}`." if holders else ""


def _no_secret_file(own: OwnChanges) -> Path:
    """The scanner may have to start, so work that has no secret is remembered."""
    key = digest([own.content, sorted(own.history), git_settings(own.plane).public])
    return own.repo.state_dir / "results" / f"{key[:40]}.no-secret"


def secret_question(own: OwnChanges) -> Question | None:
    """The secrets themselves are never shown."""
    if (clean := _no_secret_file(own)).exists():
        return None
    in_files = dict(_in_files(own))
    by_commit = {c: found for c in sorted(own.history) if (found := dict(_in_commit(own, c, in_files)))}
    places = {path: place for found in by_commit.values() for path, place in found.items()}
    if not (places := places | in_files):
        with suppress(OSError):
            clean.parent.mkdir(parents=True, exist_ok=True)
            clean.touch()
        return None
    hint = "Take it out, or have git ignore the file."
    if by_commit:
        hint = f"Take it out, and rewrite each commit that has it.{_how_to_recall(own, by_commit)}"
    hint += " If it is only a sample, a person can add the path to `public` under [git] in .interlock.toml."
    why = f"it adds a secret in {listing(sorted(places.values()))}"
    return Question(Reason.SECRET, tuple(sorted(filter(None, places))), why, hint=hint)
