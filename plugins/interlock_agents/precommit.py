"""The check that git runs before a commit, for people and for agents without hooks."""

from pathlib import Path
from typing import Annotated

import attrs

from interlock import Param, Plane, operation
from interlock_agents.events import Event, Moment, Touch
from interlock_git.index import staged_paths
from interlock_git.repo import repo_of
from interlock_hosts.files import MAX_FILE_BYTES


@attrs.frozen
class CommitVerdict:
    denial: str | None


def _view(verdict: CommitVerdict) -> str:
    return f"{verdict.denial}\nTo commit all the same: git commit --no-verify" if verdict.denial else ""


def _as_on_disk(path: Path) -> Touch:
    if not path.exists():
        return Touch(str(path), deleted=True)
    return Touch(str(path), path.read_bytes() if path.stat().st_size <= MAX_FILE_BYTES else None)


@operation(section="Upkeep", operator=True, text=True, view=_view, refused=lambda v: v.denial is not None)
def check_commit(
    plane: Plane, *, index: Annotated[str, Param("The index that git is committing, if not the usual.")] = ""
) -> CommitVerdict:
    """Refuse staged changes that conflict with other agents' work or claims. See `init --pre-commit`."""
    from interlock_agents.decide import decide

    repo = repo_of(plane)
    # The disk is what lands, whatever part of a file is staged.
    paths = (repo.root / name for name in sorted(staged_paths(repo, index)))
    files = tuple(_as_on_disk(path) for path in paths if not path.is_symlink() and not path.is_dir())
    event = Event(Moment.BEFORE_EDIT, str(repo.root), files, host="git", can_tell=False)
    denial = decide(plane, event).denial if files else None
    return CommitVerdict(denial and denial.replace("Edit not made", "Commit not made", 1))
