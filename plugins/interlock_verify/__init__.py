"""Checks real changes against what their intent declared, and says how to repair them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from interlock import hookimpl, hookspec

if TYPE_CHECKING:
    from interlock import Plane

INTERLOCK_API = 1


class Hookspecs:
    @hookspec(firstresult=True)
    def interlock_own_work(self, plane: "Plane", intent_id: str) -> tuple[str, str] | None:
        """A new snapshot of the agent in the plane's worktree, and the commit where its own work starts.

        None if that intent is not an agent of yours in that worktree.
        """


@hookimpl
def interlock_operations() -> dict[str, str]:
    verbs = ("collect-git", "verify-git", "verify-manifest", "verify-batch")
    return {
        **{verb: f"interlock_verify.verbs:{verb.replace('-', '_')}" for verb in verbs},
        "repair-manifest": "interlock_verify.repair:repair_manifest",
        "verify-merge": "interlock_verify.claimed_names:verify_merge",
    }


@hookimpl
def interlock_audit(plane: "Plane") -> Mapping[str, Sequence[Any]]:
    from interlock_verify.verifier import past_reports

    return {"verification_reports": past_reports(plane)}
