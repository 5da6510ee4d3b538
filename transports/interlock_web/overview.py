"""Lays the results of `status` and `tasks` out as one row for each agent."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs

_TONES = {
    "working": "busy",
    "queued": "busy",
    "needs_input": "warn",
    "needs_approval": "warn",
    "ready": "good",
    "in_review": "good",
    "landed": "done",
    **dict.fromkeys(
        ("reverted", "failed", "blocked", "timed_out", "over_budget", "unavailable", "error"), "bad"
    ),
}
_INPUT = "It waits in its own window, at a permission prompt or a question."


class Need(NamedTuple):
    """Why an agent needs a person."""

    title: str
    why: str
    tone: str


@attrs.frozen
class Row:
    name: str
    work: Any  # from `status`; None for a task that has no worktree
    task: Any  # from `tasks`; None for an agent that `run` never had

    @property
    def text(self) -> str:
        return str((self.work and self.work.task) or (self.task and self.task.task) or "").strip()

    @property
    def after(self) -> list[str]:
        """Those whose work it has borrowed, and those whose tasks come before its own."""
        return [
            *dict.fromkeys([*(self.work.holds if self.work else ()), *(self.task.after if self.task else ())])
        ]

    @property
    def has_landed(self) -> bool:
        return bool((self.work.activity if self.work else self.task.state) == "landed")

    @property
    def _goes_by_task(self) -> bool:
        """What `run` says stands while it looks after the agent, and until the person has dealt with it."""
        if not (self.work and self.task):
            return self.work is None
        is_newer = self.work.activity in ("landed", "reverted", "needs_input")
        return not is_newer and (self.task.live or self.task.since >= self.work.activity_since)

    @property
    def state(self) -> str:
        if self._goes_by_task:
            return str(self.task.state)
        if self.work.state == "released":
            return "given_up"
        is_asking = self.work.questions and self.work.activity in ("idle", "ready")
        return "needs_approval" if is_asking else str(self.work.activity)

    @property
    def since(self) -> str:
        return str(self.task.since if self._goes_by_task else self.work.activity_since)

    @property
    def tone(self) -> str:
        return _TONES.get(self.state, "quiet")

    @property
    def can_stop(self) -> bool:
        return bool(self.task and self.task.live and self.task.state in ("waiting", "working", "queued"))

    @property
    def need(self) -> Need | None:
        work, task = self.work, self.task if self._goes_by_task else None
        if self.state in ("working", "landed", "given_up"):
            return None
        if self.state == "needs_input":
            return Need("Waits for your answer", _INPUT, "warn")
        if work and work.questions:
            return Need("Needs approval", "; ".join(work.questions.values()), "warn")
        if task and task.needs_person and task.state != "needs_approval":
            return Need(self.state.replace("_", " ").capitalize(), task.reason, "bad")
        if not work or (task and task.live):
            return None
        if self.state == "reverted":
            return Need(
                "Was taken out", f"`{work.reverted_by[:7]}` took its work out of {work.target}", "bad"
            )
        if work.obstacle and not work.obstacle.startswith("it waits for"):
            return Need("Cannot land", work.obstacle, "bad")
        problem = work.pull_request and work.pull_request.problem
        return Need("Its pull request is stuck", problem, "bad") if problem else None


def rows_of(status: Any, tasks: Sequence[Any]) -> list[Row]:
    """By name, so that no row moves when a state changes."""
    works, by_name = {each.name: each for each in status.agents}, {each.name: each for each in tasks}
    return [Row(name, works.get(name), by_name.get(name)) for name in sorted(works.keys() | by_name.keys())]


def queue_of(status: Any) -> list[Sequence[str]]:
    """The order of landing. A request comes after the one that it is stacked on."""
    requests = {each.name: each.pull_request for each in status.agents if each.pull_request}
    below = {each.branch: each.base for each in requests.values()}

    def height(group: Sequence[str]) -> int:
        branch, count = requests[group[0]].branch if group[0] in requests else "", 0
        while branch in below and count < len(below):
            branch, count = below[branch], count + 1
        return count or len(below) + 1

    return sorted(status.order, key=height)


def undoable(entries: Sequence[Any]) -> dict[str, int]:
    """By name, the entry of the log beside which Undo is offered. `undo` itself says whether it can."""
    last = {each.name: each for each in entries if each.kind in ("landed", "merged", "undone")}
    return {name: each.id for name, each in last.items() if each.kind != "undone"}
