"""The `diff` operation."""

import os
import sys
from typing import Annotated

import attrs

from interlock import Param, Plane, operation
from interlock.errors import InvalidInput
from interlock.wording import counted
from interlock_git.left_out import LeftOut
from interlock_git.patches import FileChange, file_changes, readable_patch
from interlock_git.repo import repo_of
from interlock_land.sources import find_source, own_change
from interlock_work.enrolment import is_main_checkout


@attrs.frozen
class Diff:
    name: str
    target: str
    base: str  # the commit that the patch applies to
    commit: str  # the snapshot of the work
    files: tuple[FileChange, ...]
    left_out: tuple[LeftOut, ...]
    patch: str | None  # None with `stat`


def _stat(change: Diff) -> str:
    def name(path: str) -> str:
        return path if path.isprintable() else ascii(path)

    rows = [
        (
            each.change,
            "binary" if each.added is None else f"+{each.added} -{each.removed}",
            " -> ".join(map(name, filter(None, [each.renamed_from, each.path]))),
        )
        for each in change.files
    ]
    width = max((len(lines) for _, lines, _ in rows), default=0)
    added, removed = (sum(getattr(f, side) or 0 for f in change.files) for side in ("added", "removed"))
    total = f"{counted(len(rows), 'file')}, +{added} -{removed}"
    return "\n".join(
        [
            *(f"{kind:9} {lines:>{width}}  {path}" for kind, lines, path in rows),
            *(f"left out  {name(each.path)} ({each.reason})" for each in change.left_out),
            total if rows else f"{change.name} has no change of its own that {change.target} lacks.",
        ]
    )


def _view(change: Diff) -> str | bytes:
    """A pipe gets the exact bytes, which `git apply` needs. A terminal gets text, which is made safe."""
    if change.patch is None:
        return _stat(change)
    return (change.patch or _stat(change)) if sys.stdout.isatty() else os.fsencode(change.patch)


@operation(section="Everyday", text=True, view=_view, read_only=True, for_agents=True)
def diff(
    plane: Plane,
    name: Annotated[str | None, Param("An agent, branch or worktree. Default: this worktree.")] = None,
    *,
    stat: Annotated[bool, Param("List the files instead, and what is left out.")] = False,
    into: Annotated[str | None, Param("The branch to compare with, as for land.", rare=True)] = None,
) -> Diff:
    """Show the change that `land` would take, as a patch: new files in, borrowed and landed work out."""
    repo = repo_of(plane)
    if name is None and is_main_checkout(repo):
        hint = "Name an agent, a branch or a worktree. `interlock status` lists the agents."
        raise InvalidInput("this is the main checkout, not an agent's worktree", hint=hint)
    source = find_source(plane, repo, str(repo.root) if name is None else name, into)
    target = source.lands_on(repo, into)
    snapshot, bases = own_change(plane, repo, source, target)
    base = bases.own_base
    files = tuple(file_changes(repo, base, snapshot.tree))
    patch = None if stat else os.fsdecode(readable_patch(repo, base, snapshot.tree))
    return Diff(source.name, target, base, snapshot.commit, files, snapshot.left_out, patch)
