"""What an agent is told of a conflict: where it is, the other side's change, and the command to run."""

from collections.abc import Sequence

from interlock.wording import clip, listing
from interlock_agents.merging.conflicts import Clash
from interlock_agents.state.news import sync_command
from interlock_agents.state.tables import VERSIONS, task_of
from interlock_agents.state.work import Unreadable, Work, producers
from interlock_git.text import is_binary, line_changes
from interlock_land.agents import AGENTS
from interlock_merge.results import Place, Tier

SHOWN_LINES = 24


def _their_change(work: Work, clash: Clash) -> str:
    try:
        old, new, base, mine = (
            work.read(e) or b"" for e in (*clash.theirs, clash.mine.base, clash.mine.entry)
        )
    except Unreadable:
        return ""
    if old == new or clash.theirs[1] is None or any(map(is_binary, (old, new, base, mine))):
        return ""
    spans = [(start, start + removed) for start, removed, _, _ in line_changes(old or base, mine)] or [(1, 1)]

    def distance(hunk: tuple[int, int, int, int]) -> int:
        return min(max(start - hunk[0] - hunk[1], hunk[0] - end, 0) for start, end in spans)

    hunks = sorted(line_changes(old, new), key=distance)
    before, after = (text.decode(errors="replace").split("\n") for text in (old, new))
    lines = []
    for start, removed, at, added in (hunk for hunk in hunks[:4] if distance(hunk) == distance(hunks[0])):
        lines += [
            f"@@ line {at}",
            *("-" + line for line in before[start - 1 :][: min(removed, SHOWN_LINES // 2)]),
        ]
        lines += ["+" + line for line in after[at - 1 :][:added]]
    more = [f"… and {len(lines) - SHOWN_LINES} more lines"] * (len(lines) > SHOWN_LINES)
    return clip("\n".join("  " + clip(line.rstrip(), 160) for line in [*lines[:SHOWN_LINES], *more]), 1000)


def where(path: str, places: Sequence[Place]) -> str:
    symbols = list(dict.fromkeys(place.symbol for place in places if place.symbol))
    return f"{path} ({listing(symbols, 3)})" if symbols else path


def summary(work: Work, clash: Clash) -> str:
    others = f"the unlanded work of {listing(clash.rivals)}" if clash.rivals else work.agent.target
    reason = clip(" ".join(clash.places[0].reason.split()), 240).rstrip(".")
    if all(place.tier is Tier.TRIAL for place in clash.places):
        reason += ". Only tests can show such a merge to be right, and no test command is set"
    return f"{where(clash.path, clash.places)} does not merge with {others}: {reason}."


def _shown(work: Work, clash: Clash) -> list[str]:
    if not (change := _their_change(work, clash)):
        return []
    with work.plane.read() as tx:
        rival = AGENTS.get(tx, clash.rivals[0]) if clash.rivals else None
        doing = task_of(tx, rival) if rival else ""
    task = f" (its task: {clip(doing.splitlines()[0], 80)!r})" if doing else ""
    return [f"The change by {clash.rivals[0] if clash.rivals else work.agent.target}{task}:", change]


def _unadmitted_work(work: Work, names: Sequence[str]) -> bool:
    with work.plane.read() as tx:
        rows = (row for agent in producers(tx, names) for row in VERSIONS.find(tx, "unsettled", agent.name))
        return any(row.problem for row in rows)


def denial(work: Work, clash: Clash, *, already: bool) -> str:
    """`already` says that the file conflicts even without this edit."""
    # Admitted work always merges, so only unadmitted work, a producer's too, can make a plain sync refuse.
    markers = already or _unadmitted_work(work, [work.name, *clash.rivals])
    command, rivals = sync_command(clash.rivals, markers=markers), listing(clash.rivals)
    resolve = ", resolve any conflict markers" * markers
    step = f"Run `{command}`{resolve}, read the file again, and redo your edit on top."
    if clash.pending:
        step = f"{rivals} is making that change right now. Try again in a moment; if this stands: {step}"
    after = f" You will then land after {rivals}." * bool(rivals)
    return "\n".join([f"Edit not made: {summary(work, clash)}", *_shown(work, clash), step + after])


def way_out(clash: Clash) -> str:
    command = sync_command(clash.rivals, markers=True)
    return f"Run `{command}` and resolve the markers, or undo your change there."


def warning(work: Work, clash: Clash) -> str:
    ending = f"{way_out(clash)} Until then you cannot land."
    return "\n".join([f"Your {summary(work, clash)}", *_shown(work, clash), ending])
