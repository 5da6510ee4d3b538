"""A status in a terminal."""

import shlex
import textwrap
import time
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime

import attrs

from interlock.lifecycle.records import State
from interlock.screen import current_screen
from interlock.wording import age, counted, listing
from interlock_agents.status.report import AgentWork, Declared, FileWork, Status
from interlock_merge.results import Tier
from interlock_work.tables import Activity

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"
_SIGNS = {"added": ("+", GREEN), "modified": ("~", YELLOW), "deleted": ("-", RED)}
_TIERS = {
    Tier.CONFLICT: ("conflict", RED),
    Tier.TRIAL: ("needs tests", YELLOW),
}
_ACTIVITY_STYLES = {
    Activity.WORKING: CYAN,
    Activity.NEEDS_INPUT: YELLOW,
    Activity.READY: GREEN,
    Activity.IN_REVIEW: GREEN,
    Activity.LANDED: DIM,
    Activity.REVERTED: RED,
}
_DETAIL = (8, 4, 2, 0)  # files for each agent: the first of these that fits the screen

Span = tuple[str, str]  # text and style
Line = Sequence[Span]


def _printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)


def _cells(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


def _fit(text: str, width: int, *, keep_end: bool = False) -> str:
    text = _printable(text)
    if _cells(text) > width:
        text = text[-width:] if keep_end else text[:width]
        while text and _cells(text) >= width:
            text = text[1:] if keep_end else text[:-1]
        text = "…" + text if keep_end else text + "…"
    return text if width > 0 else ""


def _column(text: str, width: int, *, keep_end: bool = False) -> str:
    text = _fit(text, width, keep_end=keep_end)
    return text + " " * (width - _cells(text) + 2)


def _widest(texts: Sequence[str], most: int) -> int:
    return min(most, max((_cells(_printable(text)) for text in texts), default=0))


def _verdict(agent: AgentWork) -> Span:
    if agent.state == State.RELEASED:
        return "given up", DIM
    if agent.can_land:
        return f"lands after {listing(agent.holds, 2)}" if agent.holds else "can land", GREEN
    if agent.needs_approval:
        return "needs approval", YELLOW
    if agent.obstacle:
        return "cannot land", RED
    return "" if agent.activity is Activity.LANDED else "no changes", DIM


def _activity(agent: AgentWork) -> Span:
    """With its age, as in `idle 3h`."""
    seconds = (
        time.time() - datetime.fromisoformat(agent.activity_since).timestamp() if agent.activity_since else 0
    )
    return f"{agent.activity.replace('_', ' ')} {age(seconds)}", _ACTIVITY_STYLES.get(agent.activity, "")


def _request(agent: AgentWork) -> Span:
    if not (request := agent.pull_request):
        return "", ""
    name = "pushed" if request.number is None else f"#{request.number}"
    return f"{name} draft" if request.draft else f"{name} auto-merge" if request.auto_merge else name, CYAN


def _size(agent: AgentWork) -> Span:
    return f"+{agent.lines_added} -{agent.lines_removed}" if agent.files else "", DIM


def _last_test(agent: AgentWork) -> Span:
    if not agent.last_test:
        return "", ""
    words = f"tests {agent.last_test.replace('_', ' ')}"
    if agent.edited_since_test:
        return f"{words} earlier", DIM
    return words, GREEN if agent.last_test == "passed" else RED


@attrs.frozen
class _Page:
    status: Status
    width: int
    detail: int
    most_agents: int | None = None  # in a crowd, so many of those that cannot land, and no others

    def _prose(self, lead: str, text: str, style: str, most: int = 3) -> Iterator[Line]:
        lines = textwrap.wrap(
            _printable(text), max(self.width - len(lead), 10), max_lines=most, placeholder="…"
        )
        for number, line in enumerate(lines):
            yield [((" " * len(lead) if number else lead) + line, style)]

    def _files(self, files: Sequence[FileWork], width: int, shared: set[str]) -> Iterator[Line]:
        ranked = sorted(files, key=lambda file: (not file.unadmitted, file.path not in shared))
        shown = ranked[: self.detail + (len(files) == self.detail + 1)] if self.detail else []
        for file in shown:
            sign, colour = _SIGNS[file.kind]
            path = _column(file.path, width, keep_end=True)
            yield [(f"  {sign} ", colour), (path, ""), (", ".join(file.symbols), CYAN)]
        if shown and (more := len(files) - len(shown)):
            yield [(f"    and {more} more files", DIM)]

    def agents(self) -> Iterator[Line]:
        agents = [agent for agent in self.status.agents if not agent.unread]
        if self.most_agents is not None:
            counts = Counter(
                "can land" if agent.can_land else _verdict(agent)[0] or "landed" for agent in agents
            )
            totals = ", ".join(f"{count} {state}" for state, count in counts.most_common())
            yield from self._prose("", f"{totals}. `interlock status | less` lists all.", BOLD)
            agents = [agent for agent in agents if agent.obstacle][: self.most_agents]
        names = _widest([agent.name for agent in agents], self.width // 4)
        cells = (_activity, _request, _verdict, _size, _last_test)
        widths = {cell: _widest([cell(agent)[0] for agent in agents], self.width // 4) for cell in cells}
        paths = _widest([file.path for agent in agents for file in agent.files], self.width // 2)
        several = len({agent.target for agent in agents}) > 1
        for agent in agents:
            request = agent.pull_request
            applies = {
                f"stacked on {request and request.base}": request and request.base != agent.target,
                "edited since its push": request and request.edited_since,
                f"into {agent.target}": several,
                "scope no longer reserved": agent.state == State.EXPIRED and agent.scope,
                f"reverted at {agent.reverted_by[:7]}": agent.reverted_by,
                "on another host": not agent.local,
                f"behind {agent.target}": agent.behind and agent.files,
            }
            notes = ", ".join(note for note in applies if applies[note])
            yield [
                (_column(agent.name, names), BOLD),
                *(
                    (_column(cell(agent)[0], width), cell(agent)[1])
                    for cell, width in widths.items()
                    if width
                ),
                (f"({notes}) " if notes else "", DIM),
                (agent.task.strip().partition("\n")[0], ""),
            ]
            shared = {overlap.path for overlap in self.status.overlaps if agent.name in overlap.agents}
            yield from self._files(agent.files, paths, shared)
            if agent.scope and self.detail and agent.state not in (State.COMPLETED, State.RELEASED):
                yield [(f"    scope: {', '.join(agent.scope)}", DIM)]
            yield from self._prose("  ! ", agent.obstacle, _verdict(agent)[1], 3 if self.detail else 1)
            if request and request.problem not in agent.obstacle:
                yield from self._prose("  ! ", f"its request could not be rebuilt: {request.problem}", RED, 2)
        if unread := sum(agent.unread for agent in self.status.agents):
            ways = "`interlock clean` removes them, and --all reads them"
            yield from self._prose("", f"{unread} more finished earlier: {ways}.", DIM)

    def overlaps(self) -> Iterator[Line]:
        """Conflicts and trials are shown. The overlaps that merge are only counted."""
        overlaps = self.status.overlaps
        ranked = sorted((o for o in overlaps if o.tier is not Tier.CERTAIN), key=lambda o: o.urgency)
        shown = ranked[: 2 * self.detail + 2]
        pairs = _widest([" + ".join(overlap.agents) for overlap in shown], self.width // 3)
        verdicts = _widest([_TIERS[overlap.tier][0] for overlap in shown], self.width)
        paths = _widest([overlap.path for overlap in shown], self.width // 3)
        for overlap in shown:
            verdict, colour = _TIERS[overlap.tier]
            yield [
                ("  " + _column(" + ".join(overlap.agents), pairs), ""),
                (_column(verdict, verdicts), colour),
                (_column(overlap.path, paths, keep_end=True), ""),
                (", ".join(overlap.symbols), CYAN),
            ]
        # Overlaps that are not known to merge are listed first, so if any listed one merges, the rest do.
        merging = len(overlaps) - len(ranked) + self.status.more_overlaps * (len(overlaps) > len(ranked))
        if more := len(overlaps) + self.status.more_overlaps - len(shown) - merging:
            yield [(f"  and {more} more", DIM)]
        if merging:
            yield [(f"  {counted(merging, 'other overlap' if shown else 'overlap')} will merge cleanly", DIM)]

    def declared(self) -> Iterator[Line]:
        labels = {
            each.intent_id: each.owner if each.claim else each.intent_id for each in self.status.declared
        }
        shown = sorted(self.status.declared, key=lambda each: not each.waits_for)[: 3 * self.detail + 2]

        def state(each: Declared) -> Span:
            others = listing([labels.get(name, name) for name in each.waits_for], 2)
            if each.state is State.BLOCKED:
                return (f"waits for {others}", RED) if others else ("can retry", YELLOW)
            if each.state is State.STALE:
                return "stale", RED
            return f"after {others}" if others else "claims" if each.claim else "holds", GREEN

        names = _widest([labels[each.intent_id] for each in shown], self.width // 4)
        states = _widest([state(each)[0] for each in shown], self.width // 3)
        for each in shown:
            name, (words, colour) = _column(labels[each.intent_id], names), state(each)
            yield [("  " + name, ""), (_column(words, states), colour), (", ".join(each.scope), "")]
        if more := len(labels) - len(shown):
            yield [(f"  and {more} more; see `interlock intents`", DIM)]

    def footer(self) -> Iterator[Line]:
        for hook in self.status.hooks:
            if not hook.active:
                subject = "The hooks are" if hook.name == "hooks" else f"The {hook.name} hook is"
                yield from self._prose("", f"{subject} {hook.detail}", RED)
        yield from self._prose("", self.status.upstream, YELLOW)
        for red in self.status.red_targets:
            tests = f": {listing(red.tests, 3)}" if red.tests else ""
            text = f"The tests fail on {red.target} itself, at {red.tip[:7]}{tests}. Only a fix can land."
            yield from self._prose("", text, RED)
        if flaky := [f"{each.name} ({counted(each.times, 'time')})" for each in self.status.flaky]:
            yield from self._prose("Flaky:  ", listing(flaky, 3), YELLOW)
        verb = "pr" if self.status.by_request else "land"
        flag, does = (" --pr", "send") if self.status.by_request else ("", "land")
        if self.status.watching:
            yield from self._prose("", f"A `run{flag}` or `watch{flag}` {does}s what is ready.", DIM)
        elif any(agent.activity is Activity.READY for agent in self.status.agents):
            text = f"No `run{flag}` or `watch{flag}` is there to {does} what is ready."
            yield from self._prose("", text, YELLOW)
        if not self.status.watching and self.status.unfinished:
            names = listing(self.status.unfinished, 3)
            text = f"Unfinished: {names}. `interlock tasks` says why. `interlock run [NAME]` carries on."
            yield from self._prose("", text, YELLOW)
        if not self.status.watching and any(agent.pull_request for agent in self.status.agents):
            yield from self._prose(
                "", "Requests are as last seen. `interlock pr` brings them up to date.", DIM
            )
        targets = {agent.name: agent.target for agent in self.status.agents}
        order = [name for name in self.status.left_to_you if name in targets]
        if order and self.status.no_test_command:
            yield from self._prose("", "`land` needs a test command. `interlock init` proposes one.", YELLOW)
        for target in dict.fromkeys(targets[name] for name in order):
            words = shlex.join(["interlock", verb, *(name for name in order if targets[name] == target)])
            room = max(self.width - 10, 10)
            lines = textwrap.wrap(words, room, break_long_words=False, break_on_hyphens=False)
            for number, line in enumerate(lines):
                yield [
                    (" " * 8 if number else "Next:   ", BOLD),
                    (f"{line} \\" if number + 1 < len(lines) else line, ""),
                ]
        yield from self._prose("", self.status.left_out, DIM)
        if not targets:
            yield from self._prose("", "No agents yet. Start one with `interlock start NAME`.", "")

    def lines(self) -> list[Line]:
        sections = [("", self.agents()), ("Overlaps", self.overlaps()), ("Declared", self.declared())]
        lines: list[Line] = []
        for title, section in [*sections, ("", self.footer())]:
            if body := list(section):
                lines += [[], [(title, BOLD)], *body] if title else [[], *body]
        return lines[1:]  # no blank line before the first section


def _paint(line: Line, width: int, *, colour: bool) -> str:
    painted = ""
    for text, style in line:
        room, width = width, width - _cells(_printable(text))
        text = _fit(text if width > 0 else text.rstrip(), room)
        painted += f"\x1b[{style}m{text}\x1b[0m" if colour and style and text else text
    return painted.rstrip()


def render(status: Status) -> bytes:
    """Bytes, to keep the colours: all other text is made printable here."""
    terminal, width, height, colour = current_screen()
    pages = [_Page(status, width, detail) for detail in _DETAIL]
    if len(status.agents) > height // 2:
        pages += [_Page(status, width, 0, most) for most in (height // 2, height // 4, 3)]
    for page in pages:
        lines = page.lines()
        if len(lines) < height or not terminal:
            break
    return "".join(_paint(line, width, colour=colour) + "\n" for line in lines).encode()
