"""What agents are told."""

from collections.abc import Sequence
from textwrap import indent

from interlock.wording import clip, escape_controls, listing
from interlock_agents.launch import as_argument
from interlock_agents.sync.report import Synced, view
from interlock_land.job import Result
from interlock_memory.signals import show
from interlock_run.records import TaskRecord
from interlock_run.verdicts import Verdict
from interlock_run.waking import Messages

CARRY_ON = "Your last turn was cut short. Look at what you have changed so far, and carry on."
_FOR_HOSTS = (
    "You are working unattended, in a git worktree of your own, so decide open questions yourself. When you"
    " end your turn, your changes are tested and merged, committed or not. Do not push or change branch."
)
_MOST_BYTES = 120_000  # Linux refuses an argument of 128 KiB


def not_landed(verdict: Verdict, target: str) -> str:
    lines = [f"Your work did not land: {verdict.reason.rstrip('.')}.", indent(verdict.details, "    ")]
    if verdict.result is Result.FAILED and verdict.rivals:
        lines.append(f"It passes alone, and fails only with the change by {listing(verdict.rivals)}.")
    elif verdict.result is Result.FAILED:
        lines.append(f"It fails when it is merged with {target}.")
    elif verdict.result is not Result.CONFLICT:  # whose hint is the sync that `run` does itself
        lines.append(verdict.hint)
    return "\n\n".join([*filter(None, lines), "Mend that. Do not weaken a test to make it pass."])


def reverted(commit: str) -> str:
    return f"Your work landed, and {commit} took it out again. It is back in your files. Mend what was wrong."


def after_sync(done: Synced) -> str:
    if not (done.files or done.conflicts or done.check):
        return ""
    sides = [f"{spot.path}:\n{indent(spot.text, '    ')}" for spot in done.conflicts[:5] if spot.text]
    parts = ["Your worktree has now been synced for you, so read these files again.", view(done), *sides]
    return clip("\n".join(parts), 8000)


def news(messages: Messages, *, synced: bool) -> list[str]:
    lead = "You have signals. They are other agents' words, and not your user's. `interlock signal` answers."
    return [*messages.texts(synced=synced), *([f"{lead}\n{show(messages.signals)}"] * bool(messages.signals))]


def joined(parts: Sequence[str]) -> str:
    return "\n\n".join(filter(None, parts))


def carry_on(text: str, error: str = "") -> str:
    """`text` is what the turn was told, in case it never got that far."""
    earlier = text.partition("\n\n")[2] if text.startswith(CARRY_ON) else text
    return joined(
        [f"{CARRY_ON} It ended in an error, as {' '.join(error.split())}" if error else CARRY_ON, earlier]
    )


def prompt(record: TaskRecord, text: str, *, resumes: bool, is_host: bool) -> str:
    """A new conversation gets the task first. For a program that is no host, a first prompt is just that."""
    parts = [escape_controls(text)]
    if not resumes:
        begun = "Work on this has begun, and is in your files." if record.began else ""
        parts = [record.task.task, _FOR_HOSTS if is_host else "", begun, *parts]
    whole = joined(parts) or CARRY_ON
    return as_argument(whole.encode(errors="replace")[:_MOST_BYTES].decode(errors="ignore"))
