"""Three-way merges by structure, and the checks for conflicts that git cannot see."""

from interlock import hookimpl

INTERLOCK_API = 1


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {"merge": "interlock_merge.command:merge", "merge-driver": "interlock_merge.driver:merge_driver"}
