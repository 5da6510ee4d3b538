"""Landing and integration: freeze work, check it, merge it, test it and record evidence."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from interlock import hookimpl, hookspec

if TYPE_CHECKING:
    from interlock import Plane
    from interlock_land.report import Landing
    from interlock_land.request import Options
    from interlock_land.watch.runs import Answer, Sending

INTERLOCK_API = 1


class Hookspecs:
    @hookspec(firstresult=True)
    def interlock_review_work(self, plane: "Plane", intent_id: str) -> str | None:
        """A reason of your own why an agent may not land. Runs just before its snapshot is taken."""

    @hookspec
    def interlock_settings_files(self, plane: "Plane") -> Sequence[str] | None:
        """More paths in a repository that hold settings, and so need approval. A folder ends in /."""

    @hookspec
    def interlock_work_failed(self, plane: "Plane", intent_id: str, reason: str) -> None:
        """An agent's latest snapshot failed its tests, and did not land."""

    @hookspec
    def interlock_work_tried(
        self, plane: "Plane", landings: "Sequence[Landing]", tip: str, lands: bool
    ) -> None:
        """What a test, or a landing if `lands`, found on `tip`. It is for the run plugin, and not public."""

    @hookspec(firstresult=True)
    def interlock_propose_commit(
        self, plane: "Plane", target: str, branch: str, commit: str, title: str, body: str
    ) -> str | None:
        """For `undo --pr`: push a tested commit to `branch`, and open or update its pull request.

        Returns the request's URL, or "" if the forge is unknown and the branch was only pushed.
        """

    @hookspec
    def interlock_test_runners(self) -> Sequence[Mapping[str, object]] | None:
        """Test runners of your own, each with the fields in docs/runners.md. Runs after each test command."""

    @hookspec(firstresult=True)
    def interlock_page(self, plane: "Plane") -> AbstractContextManager[str] | None:
        """For `--ui`: serve a page for as long as the context lasts, which gives its address."""

    @hookspec(firstresult=True)
    def interlock_follow_requests(
        self, plane: "Plane", options: "Options", how: "Sending"
    ) -> "Answer | None":
        """One round of `watch --pr`, in a process of its own. It is for the forge plugin, and not public."""


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {
        "land": "interlock_land.land:land",
        "test": "interlock_land.test_verb:run_tests",
        "ready": "interlock_land.ready:ready",
        "watch": "interlock_land.watch.verb:watch",
        "diff": "interlock_land.diff:diff",
        "failure": "interlock_land.failure:failure",
        "approve": "interlock_land.approve:approve",
        "integrate": "interlock_land.integrate:integrate",
        "keygen": "interlock_land.signing:keygen",
        "verify-evidence": "interlock_land.verify_evidence:verify_evidence",
    }
