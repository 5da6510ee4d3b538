"""What each audit event says to a person. An event of an earlier version may lack any key."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Any

import attrs

from interlock.audit import Event
from interlock.wording import counted, listing, one_line
from interlock_agents.log.saved import Saved

Payload = Mapping[str, Any]


class Kind(StrEnum):
    STARTED = "started"
    DENIED = "denied"
    SYNCED = "synced"
    READY = "ready"
    TESTED = "tested"
    REFUSED = "refused"
    COMMENTED = "commented"
    APPROVED = "approved"
    LANDED = "landed"
    UNDONE = "undone"
    OPENED = "opened"  # these four are of a pull request
    UPDATED = "updated"
    MERGED = "merged"
    CLOSED = "closed"
    SAVED = "saved"
    DROPPED = "dropped"
    CLEANED = "cleaned"


@attrs.frozen
class Entry:
    id: int  # of the audit event
    at: str
    name: str
    kind: Kind
    text: str  # one line, with control characters escaped
    count: int = 1  # how often it happened in a row. `at` is the last time.
    commit: str | None = None
    url: str | None = None
    evidence_path: str | None = None
    saved: tuple[Saved, ...] = ()

    def repeats(self, other: "Entry") -> bool:
        same = (self.name, self.kind, self.text) == (other.name, other.kind, other.text)
        return same and self.kind in (Kind.DENIED, Kind.READY, Kind.TESTED, Kind.REFUSED)


def _commit(event: Event) -> str | None:
    """An event of `land` has the batch's new tip too. In one of plain git, `after` is the agent's commit."""
    found = event.payload_json
    return (found.get("after") if event.event_type == "work_landed" else None) or found.get("commit")


def entry_of(event: Event) -> Entry:
    found, commit = event.payload_json, _commit(event)
    kind, text = DESCRIBERS[event.event_type]({**found, "short": (commit or "")[:7]})
    return Entry(
        event.id,
        event.occurred_at,
        event.intent_id or "",
        kind,
        one_line(text, 200),
        commit=commit,
        url=found.get("url") or None,
        evidence_path=found.get("evidence_path"),
    )


def _started(found: Payload) -> tuple[Kind, str]:
    return Kind.STARTED, found.get("task") or f"in {found.get('worktree', 'its worktree')}"


def _denied(found: Payload) -> tuple[Kind, str]:
    what = f"an edit to {listing(found['paths'])}" if "paths" in found else f"{found.get('path')}, on disk"
    return Kind.DENIED, what + (
        f", for the work of {listing(found['rivals'])}" if found.get("rivals") else ""
    )


def _synced(found: Payload) -> tuple[Kind, str]:
    holds = found.get("holds", {})
    groups = {"with": [n for n in holds if holds[n]], "without": [n for n in holds if not holds[n]]}
    text = "; ".join(f"{word} {listing(names)}" for word, names in groups.items() if names)
    return Kind.SYNCED, text or (
        "no change" if found.get("before") == found.get("after") else "with its target"
    )


def _tested(found: Payload) -> tuple[Kind, str]:
    if found.get("tests") != "passed":
        return Kind.TESTED, found.get("reason", "")  # which names the tests
    return Kind.TESTED, f"`{found.get('test_command')}` passed"


def _commented(found: Payload) -> tuple[Kind, str]:
    place = ":".join(str(found[key]) for key in ("path", "line") if found.get(key))
    return Kind.COMMENTED, f"{place}: {found.get('text')}" if place else str(found.get("text"))


def _landed(found: Payload) -> tuple[Kind, str]:
    how = f" by {found['history']}" if found.get("history") in ("rebase", "squash") else ""
    files, untested = counted(found.get("changed_files", 0), "file"), found.get("tests") != "passed"
    return Kind.LANDED, f"{files} on {found.get('target')} at {found['short']}{how}{', untested' * untested}"


def _removed(found: Payload) -> tuple[Kind, str]:
    if ref := found.get("saved_at"):
        return Kind.DROPPED, f"its work is saved at {ref}"
    return Kind.CLEANED, found.get("worktree", "")


def _request(kind: Kind, more: str = "") -> Callable[[Payload], tuple[Kind, str]]:
    def describe(found: Payload) -> tuple[Kind, str]:
        what = f"pull request #{found['number']}" if found.get("number") else f"branch {found.get('branch')}"
        return kind, f"{more}{what} {found.get('url') or ''}"

    return describe


DESCRIBERS: dict[str, Callable[[Payload], tuple[Kind, str]]] = {
    "agent_started": _started,
    "agent_enrolled": _started,
    "edit_denied": _denied,
    "edit_unadmitted": _denied,
    "agent_synced": _synced,
    "work_ready": lambda found: (Kind.READY, ""),
    "work_tested": _tested,
    "work_refused": lambda found: (Kind.REFUSED, found.get("reason", "")),
    "work_commented": _commented,
    "work_approved": lambda found: (Kind.APPROVED, ", ".join(found.get("reasons", ()))),
    "work_landed": _landed,
    "work_reached_target": lambda found: (Kind.LANDED, f"at {found['short']}, by git or a forge"),
    "work_undone": lambda found: (Kind.UNDONE, f"taken out of {found.get('target')} at {found['short']}"),
    "pull_request_opened": _request(Kind.OPENED),
    "pull_request_updated": _request(Kind.UPDATED),
    "pull_request_merged": _request(Kind.MERGED),
    "pull_request_closed": _request(Kind.CLOSED),
    "review_commits_taken": _request(Kind.SYNCED, "with a reviewer's commits on "),
    "staged_saved": lambda found: (Kind.SAVED, "what was staged, and in no file, when its work landed"),
    "agent_removed": _removed,
}
