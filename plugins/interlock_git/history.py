"""Questions about a branch's past: its commits, its reflog and its upstream."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from interlock_git.process import split_nul
from interlock_git.repo import Repo

COMMIT_REASON = "interlock commit"  # starts the reflog message of a commit that we make on a branch
_NEW_COMMIT = re.compile(
    rf"^(commit|cherry-pick(?!: fast-forward)|revert|{COMMIT_REASON})"
    r"|\((pick|reword|squash|fixup|continue)\): (?!fast-forward)|: Merge made"
)


@lru_cache(maxsize=32)
def changed_paths(repo: Repo, base: str, tip: str) -> tuple[tuple[str, frozenset[str]], ...]:
    """Each first-parent commit of `tip` that `base` lacks, oldest first, with the paths that it changes."""
    if base == tip:
        return ()
    options = ("--first-parent", "--diff-merges=first-parent", "--reverse", "--no-show-signature")
    listing = ("--format=%x00%H", "--name-only", "-z", "--no-renames", "--ignore-submodules=none")
    output = repo.run("log", *options, *listing, "--end-of-options", tip, f"^{base}", "--").stdout
    commits = (split_nul(record + b"\0") for record in (b"\0" + output).split(b"\0\0")[1:])
    return tuple(
        (commit, frozenset(filter(None, [*(path.removeprefix("\n") for path in paths[:1]), *paths[1:]])))
        for commit, *paths in commits
    )


def _reflog(repo: Repo) -> list[tuple[str, str]]:
    """Each commit that HEAD has been moved to, oldest first, with git's message."""
    if repo.reftable:
        log = repo.text("log", "--walk-reflogs", "--no-show-signature", "--format=0 %H %x09%gs", "HEAD", "--")
        lines = log.split("\n")[::-1]
    else:
        file = repo.git_dir / "logs" / "HEAD"
        lines = os.fsdecode(file.read_bytes()).split("\n") if file.exists() else []
    return [(line.split(" ")[1], line.partition("\t")[2]) for line in lines if " " in line]


def commits_made_in(repo: Repo) -> dict[str, str | None]:
    """The commits that were made in this worktree, each with the one that it amended, if any."""
    return {
        commit: before if message.startswith("commit (amend)") else None
        for (before, _), (commit, message) in pairwise([("", ""), *_reflog(repo)])
        if _NEW_COMMIT.search(message)
    }


class Place(NamedTuple):
    name: str  # a branch, or whatever else `git checkout` was given
    commit: str


def switches(repo: Repo, first: str | None) -> list[tuple[Place, Place]]:
    """From where and to where each `git checkout` or `git switch` moved HEAD, oldest first.

    With no reflog, all that shows is whether HEAD still builds on the branch that it was on `first`.
    """
    if log := _reflog(repo):
        return [
            (Place(names[1], before), Place(names[2], commit))
            for (before, _), (commit, message) in pairwise(log)
            if (names := re.match(r"checkout: moving from (\S+) to (.+)", message))
        ]
    head, tip = repo.commit("HEAD"), first and repo.resolve(f"refs/heads/{first}")
    left = first and tip and not repo.is_ancestor(tip, head)
    return [(Place(str(first), str(tip)), Place("HEAD", head))] if left else []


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


def copy_commit(repo: Repo, commit: str, tree: str, parents: Sequence[str]) -> str:
    """The same message, author and dates on another tree and parents. A signature is left out."""
    (found,) = repo.objects([commit])
    assert found
    header, _, message = found.content.partition(b"\n\n")
    kept = re.findall(rb"^(?:author|committer|encoding) .*\n", header + b"\n", re.MULTILINE)
    start = "".join([f"tree {tree}\n", *(f"parent {parent}\n" for parent in parents)]).encode()
    content = b"".join([start, *kept, b"\n", message])
    return repo.run("hash-object", "-t", "commit", "-w", "--stdin", stdin=content).stdout.decode().strip()
