"""Codex's `apply_patch` format, whose hunks are placed by their text and have no line numbers.

Parsing is looser than Codex's, so that no path goes unseen. A patch that Codex rejects changes nothing.
"""

import re
from collections.abc import Callable, Iterator, Sequence

import attrs

from interlock_agents.hosts.files import MAX_SEARCHED

_HEADER = re.compile(r"\*\*\* (Add|Delete|Update) File: (.+)")
_MOVE, _END_OF_FILE, _END = "*** Move to: ", "*** End of File", "*** End Patch"
_CODE = 8  # characters that stand for one line

_TYPOGRAPHY = {
    "-": [*range(0x2010, 0x2016), 0x2212],
    "'": range(0x2018, 0x201C),
    '"': range(0x201C, 0x2020),
    " ": [0xA0, *range(0x2002, 0x200B), 0x202F, 0x205F, 0x3000],
}
_PLAIN = {code: plain for plain, codes in _TYPOGRAPHY.items() for code in codes}
# Codex takes the first place that matches under the strictest of these.
_LENSES: tuple[Callable[[str], str], ...] = (
    str,
    str.rstrip,
    str.strip,
    lambda line: line.strip().translate(_PLAIN),
)


@attrs.define
class Section:
    action: str  # Add, Delete or Update
    path: str
    move_to: str | None = None
    lines: list[str] = attrs.Factory(list)


@attrs.define
class _Hunk:
    anchor: str = ""
    lines: list[str] = attrs.Factory(list)  # each begins with a space, + or -
    at_end: bool = False


def parse(patch: str) -> list[Section]:
    sections: list[Section] = []
    current = None
    for raw in patch.split("\n"):
        line = raw.removesuffix("\r")
        # Inside an update, an indented marker is a line of context.
        marker = line.rstrip() if current and current.action == "Update" else line.strip()
        if header := _HEADER.fullmatch(marker):
            sections.append(current := Section(header[1], header[2]))
        elif marker == _END:
            current = None
        elif current and marker.startswith(_MOVE) and not current.lines:
            current.move_to = marker.removeprefix(_MOVE)
        elif current:
            current.lines.append(line)
    return sections


def _hunks(lines: Sequence[str]) -> Iterator[_Hunk]:
    hunk = _Hunk()
    for line in lines:
        if line.startswith("@@"):
            yield hunk
            hunk = _Hunk(line[3:])
        elif line.rstrip() == _END_OF_FILE:
            hunk.at_end = True
        elif line or not hunk.at_end:
            hunk.lines.append(line or " ")
    yield hunk


class _Finder:
    """Looks for runs of lines with `str.find`, whose cost does not multiply with the length of the run."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = lines
        self.views: list[tuple[dict[str, str], str]] = []

    def find(self, wanted: Sequence[str], start: int) -> int:
        for number, lens in enumerate(_LENSES):
            if number == len(self.views):
                codes: dict[str, str] = {}
                coded = [codes.setdefault(lens(line), f"{len(codes):07x},") for line in self.lines]
                self.views.append((codes, "".join(coded)))
            codes, text = self.views[number]
            if (at := text.find("".join(codes.get(lens(line), "?") for line in wanted), _CODE * start)) >= 0:
                return at // _CODE
        return -1


def _place(finder: _Finder, hunk: _Hunk, start: int) -> tuple[int, list[str]]:
    """Where a hunk applies. A blank line at its end may be only the gap before the next."""
    for lines in (hunk.lines, hunk.lines[:-1]) if hunk.lines[-1] == " " else (hunk.lines,):
        old = [line[1:] for line in lines if line[0] != "+"]
        at = finder.find(old, max(start, len(finder.lines) - len(old)) if hunk.at_end else start)
        if at >= 0:
            return at, lines
    return -1, []


def patched(text: str, body: Sequence[str]) -> str | None:
    """The file after an Update section, or None if that does not apply or is too costly to place."""
    ending = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
    source = (text if text.endswith("\n") else text + ending).split("\n")[:-1] if text else []
    finder = _Finder([line.removesuffix("\r") for line in source])
    result: list[str] = []
    appended: list[str] = []
    copied = start = 0
    hunks = list(_hunks(body))
    if len(hunks) * _CODE * len(source) > MAX_SEARCHED:
        return None
    for hunk in hunks:
        if hunk.anchor and not (start := finder.find([hunk.anchor], start) + 1):
            return None
        if any(line[0] not in " +-" for line in hunk.lines):
            return None
        if all(line[0] == "+" for line in hunk.lines):  # with no context, it goes at the end, anchor or not
            appended += [line[1:] + ending for line in hunk.lines]
            continue
        start, lines = _place(finder, hunk, start)
        if start < 0:
            return None
        result += [line + "\n" for line in source[copied:start]]
        for line in lines:
            if line[0] != "-":
                result.append(line[1:] + ending if line[0] == "+" else source[start] + "\n")
            start += line[0] != "+"
        copied = start
    return "".join([*result, *(line + "\n" for line in source[copied:]), *appended])
