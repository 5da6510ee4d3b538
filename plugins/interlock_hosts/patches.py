"""The patches of `apply_patch`, whose hunks have no line numbers and are placed by their text.

The parser is looser than any host's, so that no path is missed. A rejected patch changes nothing.
"""

import re
from collections.abc import Callable, Iterator, Sequence

import attrs

from interlock_hosts.files import MAX_SEARCHED, FileReader, Json, join_path, string_at, touch
from interlock_hosts.moments import Touch

_HEADER = re.compile(r"\*\*\* (Add|Delete|Update) File: (.+)")
_MOVE, _END_OF_FILE, _END = "*** Move to: ", "*** End of File", "*** End Patch"
_CODE_WIDTH = 8  # the length of the code that `_LineFinder` gives to each distinct line

_TYPOGRAPHY = {
    "-": [*range(0x2010, 0x2016), 0x2212],
    "'": range(0x2018, 0x201C),
    '"': range(0x201C, 0x2020),
    " ": [0xA0, *range(0x2002, 0x200B), 0x202F, 0x205F, 0x3000],
}
_ASCII = {code: plain for plain, codes in _TYPOGRAPHY.items() for code in codes}
# Codex compares lines in each of these forms in turn, and takes the first match.
_FORMS: tuple[Callable[[str], str], ...] = (str, str.rstrip, str.strip, lambda s: s.strip().translate(_ASCII))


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


def parse_patch(patch: str) -> list[Section]:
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


class _LineFinder:
    """Looks for runs of lines with `str.find`, whose cost does not multiply with the length of the run."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = lines
        self.encoded: list[tuple[dict[str, str], str]] = []

    def find(self, wanted: Sequence[str], start: int) -> int:
        for number, form in enumerate(_FORMS):
            if number == len(self.encoded):
                codes: dict[str, str] = {}
                coded = [codes.setdefault(form(line), f"{len(codes):07x},") for line in self.lines]
                self.encoded.append((codes, "".join(coded)))
            codes, text = self.encoded[number]
            if (
                at := text.find("".join(codes.get(form(line), "?") for line in wanted), _CODE_WIDTH * start)
            ) >= 0:
                return at // _CODE_WIDTH
        return -1


def _place(finder: _LineFinder, hunk: _Hunk, start: int) -> tuple[int, list[str]]:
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
    finder = _LineFinder([line.removesuffix("\r") for line in source])
    result: list[str] = []
    appended: list[str] = []
    copied = start = 0
    hunks = list(_hunks(body))
    if len(hunks) * _CODE_WIDTH * len(source) > MAX_SEARCHED:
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


def apply_patch(tool_input: Json, cwd: str, reader: FileReader) -> list[Touch]:
    command = tool_input.get("command")
    words = command if isinstance(command, list) else [command, string_at(tool_input, "input")]
    texts, deleted = reader.written, set()
    for section in parse_patch("\n".join(word for word in words if isinstance(word, str))):
        source, target = join_path(cwd, section.path), join_path(cwd, section.move_to or section.path)
        if section.action == "Update":
            before = reader.read(source)
            after = None if before is None else patched(before, section.lines)
        else:
            after = "".join(f"{line[1:]}\n" for line in section.lines if line.startswith("+"))
        texts[source] = None
        deleted.add(source)
        if section.action != "Delete":
            texts[target] = after
            deleted.discard(target)
    return [Touch(path, deleted=True) if path in deleted else touch(path, texts[path]) for path in texts]
