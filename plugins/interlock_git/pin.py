"""Pinning an intent to the exact commit that its revision names."""

from pathlib import Path
from typing import Annotated, Any

from interlock import Param, Plane, operation
from interlock.errors import InvalidInput
from interlock_git.repo import open_repo


@operation(section="Intents", read_only=True, operator=True)
def pin_intent(
    plane: Plane,
    intent: Annotated[dict[str, Any], Param("The intent, as a JSON file.")],
    *,
    repo: Annotated[Path, Param("The worktree in which to resolve the revision.")] = Path(),
) -> dict[str, Any]:
    """Set an intent's `base_commit` to the commit that its `base_revision` names now."""
    revision = intent.get("base_revision")
    if not isinstance(revision, str) or not revision.strip():
        raise InvalidInput(
            "the intent has no `base_revision`", hint='Add one, such as "base_revision": "main".'
        )
    return intent | {"base_commit": open_repo(plane.cwd / repo).commit(revision.strip())}
