"""What an agent is told of an obstacle: where it is, the other side's change, and the command to run."""

import re
import shlex
from collections.abc import Sequence

from interlock.wording import clip, listing, one_line
from interlock_git.text import is_binary, line_changes
from interlock_work import other_hosts
from interlock_work.history import merge_base
from interlock_work.obstacle_kinds import Kind, Obstacle
from interlock_work.tables import task_of
from interlock_work.work import Work, is_set_aside

SHOWN_LINES = 24


def sync_command(names: Sequence[str], *, markers: bool = False, flag: str = "--with") -> str:
    words = ["interlock", "sync", *(word for name in names for word in (flag, name))]
    return shlex.join([*words, "--markers"] if markers else words)


def _whose(rivals: Sequence[str], target: str) -> str:
    return f"the unlanded work of {listing(rivals)}" if rivals else target


def _summary(found: Sequence[Obstacle], target: str) -> str:
    """One sentence on the conflicts in one file."""
    first, symbols = found[0], list(dict.fromkeys(each.symbol for each in found if each.symbol))
    where = f"{first.path} ({listing(symbols, 3)})" if symbols else first.path
    reason = re.sub(rf"^(`.*?` at )?{re.escape(first.path)}:\d+: ", "", first.reason)  # `where` says that
    reason = one_line(reason, 240).rstrip(".")
    if all(each.kind is Kind.TRIAL for each in found):
        reason += ". Only tests can show such a merge to be right, and no test command is set"
    return f"{where} does not merge with {_whose(first.rivals, target)}: {reason}."


def _how_to_resolve(rivals: Sequence[str]) -> str:
    return f"Run `{sync_command(rivals, markers=True)}` and resolve the markers, or undo your change there."


def located(found: Obstacle) -> str:
    return clip(found.reason if found.path in found.reason else f"{found.path}: {found.reason}", 300)


def cross_file(rivals: Sequence[str], target: str, reason: str) -> str:
    step = f"Run `{sync_command(rivals)}` and fix that, or undo it."
    return f"it conflicts with {_whose(rivals, target)}: {reason}. {step}"


def explain(found: Sequence[Obstacle], target: str) -> str:
    """The first of some obstacles, and the next step, on one line."""
    first = found[0]
    if first.kind is Kind.MARKERS:
        return f"it has conflict markers in {listing([o.path for o in found if o.kind is Kind.MARKERS])}"
    if first.kind is Kind.CROSS_FILE:
        return cross_file(first.rivals, target, located(first))
    if not first.is_from_merge:
        return first.reason
    same_file = [each for each in found if each.path == first.path and each.is_from_merge]
    return f"{_summary(same_file, target)} {_how_to_resolve(first.rivals)}"


def _nearest_hunks(old: bytes, new: bytes, mine: bytes) -> str:
    """Of another's change to a file, the hunks nearest to the agent's own."""
    spans = [(start, start + removed) for start, removed, _, _ in line_changes(old, mine)] or [(1, 1)]

    def distance(hunk: tuple[int, int, int, int]) -> int:
        return min(max(start - hunk[0] - hunk[1], hunk[0] - end, 0) for start, end in spans)

    hunks = sorted(line_changes(old, new), key=distance)
    before, after = (text.decode(errors="replace").split("\n") for text in (old, new))
    lines = []
    for start, removed, at, added in (hunk for hunk in hunks[:4] if distance(hunk) == distance(hunks[0])):
        lines += [f"@@ line {at}", *("-" + x for x in before[start - 1 :][: min(removed, SHOWN_LINES // 2)])]
        lines += ["+" + line for line in after[at - 1 :][:added]]
    more = [f"… and {len(lines) - SHOWN_LINES} more lines"] if len(lines) > SHOWN_LINES else []
    return clip("\n".join("  " + clip(line.rstrip(), 160) for line in [*lines[:SHOWN_LINES], *more]), 1000)


def _their_change(work: Work, others: Sequence[Work], found: Obstacle) -> list[str]:
    path, bases = found.path, work.bases
    rival = next((each for each in others if each.name in found.rivals[:1]), None)
    if rival:
        base = merge_base(work.plane, [*bases.theirs, *bases.parents], rival.bases.ours)
        old, new = (rival.read(path, entry) for entry in (rival.entry(base, path), rival.files.get(path)))
    else:
        old, new = (work.read(path, work.entry(commit, path)) for commit in (bases.merge_base, bases.tip))
    texts = (old or b"", new or b"", work.read(path, work.files.get(path)) or b"")
    if new is None or old == new or any(map(is_binary, texts)):
        return []
    if other_hosts.is_shared(work.plane):  # a warning waits in the store
        texts = (texts[0], other_hosts.masked(work.plane, path, texts[1], texts[0]), texts[2])
    with work.plane.read() as tx:
        doing = task_of(tx, rival.agent) if rival else ""
    task = f" (its task: {clip(doing.splitlines()[0], 80)!r})" if doing else ""
    return [f"The change by {rival.name if rival else work.agent.target}{task}:", _nearest_hunks(*texts)]


def denial(
    work: Work, others: Sequence[Work], found: Sequence[Obstacle], *, markers: bool, pending: bool
) -> str:
    """For an edit that is not to be made. `pending` says that the rival's edit is not on its disk yet."""
    if not found[0].is_from_merge:
        return f"Edit not made: {found[0].reason}"
    command, rivals = sync_command(found[0].rivals, markers=markers), listing(found[0].rivals)
    resolve = ", resolve any conflict markers" if markers else ""
    step = f"Run `{command}`{resolve}, read the file again, and redo your edit on top."
    if pending:
        step = f"{rivals} is making that change right now. Try again in a moment; if this stands: {step}"
    step += f" You will then land after {rivals}." if rivals else ""
    summary = _summary(found, work.agent.target)
    return "\n".join([f"Edit not made: {summary}", *_their_change(work, others, found[0]), step])


def warning(work: Work, others: Sequence[Work], found: Sequence[Obstacle]) -> str:
    """For a change that is already on disk."""
    first = found[0]
    if not first.is_from_merge:
        return (
            f"Your change to {first.path} is not admitted: {first.reason} Until it is undone you cannot land."
        )
    ending = f"{_how_to_resolve(first.rivals)} Until then you cannot land."
    return "\n".join(
        [f"Your {_summary(found, work.agent.target)}", *_their_change(work, others, first), ending]
    )


def needs_test(trials: Sequence[Obstacle], target: str) -> str:
    first, where = trials[0], listing(list(dict.fromkeys(each.symbol or each.path for each in trials)), 3)
    return (
        f"Your change to {where} and one in {_whose(first.rivals, target)} meet in {first.path}, and only"
        " tests can show that they merge rightly. Add a test that fails without your change, or run"
        f" `{sync_command(first.rivals)}` and check the merged code. Otherwise a person must approve it."
    )


def dormant_warning(work: Work, found: Sequence[Obstacle]) -> str:
    summary, rivals = _summary(found, work.agent.target), found[0].rivals
    step = f"If that work is still wanted, run `{sync_command(rivals, markers=True)}`."
    with work.plane.read() as tx:
        why = "waits for a person" if is_set_aside(tx, rivals[0]) else "has been idle for over a week"
    return f"Your {summary} {listing(rivals)} {why}, so your edit stands. {step}"


def cross_file_warning(rivals: Sequence[str], target: str, reasons: Sequence[str]) -> str:
    lines = [f"Your work now conflicts with {_whose(rivals, target)}:", *(f"  {x}" for x in reasons[:4])]
    return "\n".join([*lines, f"Run `{sync_command(rivals)}` and fix that, or undo it."])


def reverted(work: Work) -> str:
    target, commit = work.agent.target, work.bases.reverted_by[:7]
    return (
        f"Your landed work was reverted on {target} (at {commit}). It is still in your files, and your next"
        " landing would bring it back. Find out why, then fix it or take it out."
    )
