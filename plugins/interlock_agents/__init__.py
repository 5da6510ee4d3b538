"""Agents at work: their worktrees, their edits, and the hosts that run them.

A host's hook becomes an `events.Event`, and `admission.gate.decide` answers it. Start reading there.

hosts/      each coding agent's hook protocol, to and from events
admission/  the decision on an edit: catch up with the disk, rule, record, word the answer
impact/     what follows an admitted edit: changed signatures, conflicts across files, failed tests
merging/    trial merges with the target and other agents' work, by file or by tree
state/      the tables, enrolment, leases, queued news, and work on other hosts
status/     `interlock status`
sync/       `interlock sync`
upkeep/     `init`, `clean`, `doctor` and `uninstall`

The other modules serve `start`, `hold` and `check-commit`.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from interlock import hookimpl, hookspec

if TYPE_CHECKING:
    from interlock import Plane
    from interlock.lifecycle.dependencies import Edge
    from interlock.store import Tx

INTERLOCK_API = 1


class Hookspecs:
    @hookspec
    def interlock_news(self, plane: "Plane", intent_id: str, paths: Sequence[str]) -> Sequence[str] | None:
        """Short lines for an agent's next hook reply or tool result; `paths` are the files it just edited.

        Runs outside any transaction on every such call, so it must be quick, and say each thing once.
        """


@hookimpl
def interlock_operations() -> dict[str, str]:
    return {
        "init": "interlock_agents.upkeep.init:init",
        "start": "interlock_agents.start:start",
        "status": "interlock_agents.status.verb:status",
        "sync": "interlock_agents.sync.verb:sync",
        "hold": "interlock_agents.hold:hold",
        "clean": "interlock_agents.upkeep.clean:clean",
        "doctor": "interlock_agents.upkeep.doctor:doctor",
        "uninstall": "interlock_agents.upkeep.init:uninstall",
        "equip": "interlock_agents.upkeep.equip:equip",
        "check-commit": "interlock_agents.precommit:check_commit",
        "hook": "interlock_agents.hosts.hook:hook",
    }


@hookimpl
def interlock_current_intent(plane: "Plane") -> str | None:
    from interlock_agents.state.enrolment import current_intent

    return current_intent(plane)


@hookimpl
def interlock_dependencies(tx: "Tx", intent_ids: Sequence[str]) -> "list[Edge]":
    from interlock_agents.sync.edges import edges_from

    return edges_from(tx, intent_ids)


@hookimpl
def interlock_tasks(tx: "Tx", intent_ids: Sequence[str]) -> dict[str, str]:
    from interlock_agents.state.tables import ERRANDS

    return {errand.agent: errand.text for errand in ERRANDS.get_many(tx, [(name,) for name in intent_ids])}


@hookimpl
def interlock_promoted(tx: "Tx", intent_id: str, version: int) -> None:
    from interlock_agents.state.tables import carry_over

    carry_over(tx, intent_id, version)


@hookimpl(tryfirst=True)
def interlock_news(plane: "Plane", intent_id: str) -> list[str]:
    from interlock_agents.state.news import deliver

    return deliver(plane, intent_id)


@hookimpl
def interlock_refresh_edits(
    plane: "Plane", intent_ids: Sequence[str], patterns: Sequence[str], partly: Sequence[str]
) -> None:
    from interlock_agents.admission.open_edits import refresh_edits

    refresh_edits(plane, intent_ids, patterns, partly)


@hookimpl
def interlock_admit_edit(plane: "Plane", intent_id: str, files: Mapping[str, bytes | None]) -> str | None:
    from interlock_agents.admission.for_plugins import admit_for

    return admit_for(plane, intent_id, files)


@hookimpl
def interlock_review_work(plane: "Plane", intent_id: str) -> str | None:
    from interlock_agents.admission.for_plugins import review

    return review(plane, intent_id)


@hookimpl
def interlock_work_failed(plane: "Plane", intent_id: str, reason: str) -> None:
    from interlock_agents.impact.failed_tests import note_failure

    note_failure(plane, intent_id, reason)


@hookimpl
def interlock_work_from_afar(plane: "Plane", intent_id: str) -> tuple[str, str]:
    from interlock_agents.state.other_hosts import work_from_afar

    return work_from_afar(plane, intent_id)
