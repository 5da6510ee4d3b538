"""Questions about a branch's past: its commits, its reflog and its upstream."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from interlock_git.process import split_nul
from interlock_git.repo import Repo
from interlock_git.trees import Entry, commit_tree, diff, empty_tree

COMMIT_REASON = "interlock commit"  # starts the reflog message of a commit that we make on a branch
_REFLOG_LINE = re.compile(r"\w+ (\w+) [^\t]*[ {](\d+) [-+]\d+}?(?:\t(.*))?", re.DOTALL)
_NEW_COMMIT = re.compile(
    rf"^(commit|cherry-pick(?!: fast-forward)|revert|{COMMIT_REASON})"
    r"|\((pick|reword|squash|fixup|continue)\): (?!fast-forward)|: Merge made"
)


@lru_cache(maxsize=256)  # so that the agents' ranges share one copy of a large commit
def _commit_and_paths(record: bytes) -> tuple[str, frozenset[str]]:
    commit, *paths = split_nul(record + b"\0")
    return commit, frozenset(filter(None, [*(path.removeprefix("\n") for path in paths[:1]), *paths[1:]]))


@lru_cache(maxsize=32)
def changed_paths(repo: Repo, base: str, tip: str) -> tuple[tuple[str, frozenset[str]], ...]:
    """Each first-parent commit of `tip` that `base` lacks, oldest first, with the paths that it changes."""
    if base == tip:
        return ()
    options = ("--first-parent", "--diff-merges=first-parent", "--reverse", "--no-show-signature")
    listing = ("--format=%x00%H", "--name-only", "-z", "--no-renames", "--ignore-submodules=none")
    output = repo.run("log", *options, *listing, "--end-of-options", tip, f"^{base}", "--").stdout
    return tuple(map(_commit_and_paths, (b"\0" + output).split(b"\0\0")[1:]))


class Move(NamedTuple):
    """One entry of a reflog."""

    old: str  # empty for the first
    new: str
    message: str
    time: int  # in seconds since the epoch


def reflog(repo: Repo, ref: str = "HEAD") -> list[Move]:
    """Oldest first. `ref` is HEAD, or a full name such as refs/heads/main."""
    if repo.reftable:
        options = ("--walk-reflogs", "--no-show-signature", "--date=raw", "--format=0 %H %gd%x09%gs")
        log = repo.text("log", *options, ref, "--")
        lines = log.split("\n")[::-1]
    else:
        file = (repo.git_dir if ref == "HEAD" else repo.common_dir) / "logs" / ref
        lines = os.fsdecode(file.read_bytes()).split("\n") if file.is_file() else []
    entries = [(m[1], m[3] or "", int(m[2])) for line in lines if (m := _REFLOG_LINE.fullmatch(line))]
    return [Move(before[0], *entry) for before, entry in pairwise([("", "", 0), *entries])]


def commits_made_in(repo: Repo, ref: str = "HEAD") -> dict[str, str | None]:
    """The commits made in this worktree or on a branch, each with the one that it amended, if any."""
    return {
        move.new: move.old if move.message.startswith("commit (amend)") else None
        for move in reflog(repo, ref)
        if _NEW_COMMIT.search(move.message)
    }


class Place(NamedTuple):
    name: str  # a branch, or whatever else `git checkout` was given
    commit: str


def switches(repo: Repo, first: str | None, since: float = 0) -> list[tuple[Place, Place]]:
    """From where and to where each `git checkout` or `git switch` moved HEAD, oldest first.

    With no reflog, all that shows is whether HEAD still builds on the branch that it was on `first`.
    """
    if log := reflog(repo):
        return [
            (Place(names[1], move.old), Place(names[2], move.new))
            for move in log[1:]
            if move.time > since and (names := re.match(r"checkout: moving from (\S+) to (.+)", move.message))
        ]
    head, tip = repo.commit("HEAD"), first and repo.resolve(f"refs/heads/{first}")
    left = first and tip and not repo.is_ancestor(tip, head)
    return [(Place(str(first), str(tip)), Place("HEAD", head))] if left else []


def additions(repo: Repo, commit: str) -> Iterator[tuple[str, Entry, bytes, list[bytes]]]:
    """Each file that differs from all a commit's parents: its path, entry and content, and their versions."""
    starts = repo.parents(commit) or [empty_tree(repo)]
    sides = [{delta.path: delta for delta in diff(repo, start, commit)} for start in starts]
    for path, delta in sides[0].items():
        if delta.new and delta.new.regular and all(path in side for side in sides):
            olds = [entry.oid for side in sides if (entry := side[path].old) and entry.regular]
            blobs = repo.blobs([delta.new.oid, *olds])
            yield path, delta.new, blobs[delta.new.oid], [blobs[oid] for oid in olds]


def behind_upstream(repo: Repo, branch: str) -> tuple[str, int]:
    """A branch's upstream, and how many of its commits the branch lacked at the last fetch."""
    fields = "--format=%(refname) %(upstream:short) %(upstream:track,nobracket)"
    listed = repo.text("for-each-ref", fields, "--", f"refs/heads/{branch}")
    found = re.search(rf"^refs/heads/{re.escape(branch)} (\S+) .*behind (\d+)$", listed, re.MULTILINE)
    return (found[1], int(found[2])) if found else ("", 0)


def commit_time(repo: Repo, commit: str) -> float:
    (found,) = repo.objects([commit])
    stamp = found and re.search(rb"^committer .* (\d+) \S+$", found.content, re.MULTILINE)
    return float(stamp[1]) if stamp else 0


def message_of(repo: Repo, commit: str) -> bytes:
    (found,) = repo.objects([commit])
    return found.content.partition(b"\n\n")[2] if found else b""


def commits_in_order(repo: Repo, tips: Sequence[str], without: Sequence[str]) -> list[str]:
    """The commits that any of `tips` has and all of `without` lack, parents first. All are given by id."""
    request = "".join(f"{name}\n" for name in (*tips, *(f"^{each}" for each in without))).encode()
    return repo.run("rev-list", "--topo-order", "--reverse", "--stdin", stdin=request).stdout.decode().split()


def _header(repo: Repo, commit: str, key: str) -> str:
    (found,) = repo.objects([commit])
    lines = os.fsdecode(found.content.partition(b"\n\n")[0] if found else b"").split("\n")
    return next((line.removeprefix(f"{key} ") for line in lines if line.startswith(f"{key} ")), "")


class Author(NamedTuple):
    name: str
    email: str
    date: str


def author_of(repo: Repo, commit: str) -> Author:
    name, _, rest = _header(repo, commit, "author").partition("<")
    email, _, date = rest.partition(">")
    return Author(name.strip() or "unknown", email, date.strip())


def copy_commit(repo: Repo, commit: str, tree: str, parents: Sequence[str], *, sign: bool = False) -> str:
    """The same message, author and author date on another tree and parents."""
    name, email, date = author_of(repo, commit)
    author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date and f"@{date}"}
    message, encoding = message_of(repo, commit), _header(repo, commit, "encoding") or "UTF-8"
    return commit_tree(repo, tree, parents, message, sign=sign, author=author, encoding=encoding)
