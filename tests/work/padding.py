"""Making the three versions of a merge case large, by adding the same unrelated lines to each."""

import re
from difflib import SequenceMatcher
from functools import cache

SIZE = 20_000  # bytes
FILLER = "a line that neither side changes, " * 8
_FUNCTION = "int pad{n}(void) {{\n{lines}    return {n};\n}}\n\n", "    // {text}\n"
_SCRIPT = "function pad{n}() {{\n{lines}  return {n};\n}}\n\n", "  // {text}\n"
_CLASS = "class Pad{n} {{\n{lines}    int size = {n};\n}}\n\n", "    // {text}\n"
_YAML = "pad{n}: |\n{lines}", "  {text}\n"
# By suffix: a top-level definition, and one of the lines in it.
DEFINITIONS = {
    ".py": ("def pad{n}():\n{lines}    return {n}\n\n\n", "    # {text}\n"),
    ".go": ("func pad{n}() int {{\n{lines}\treturn {n}\n}}\n\n", "\t// {text}\n"),
    ".rs": ("fn pad{n}() -> u32 {{\n{lines}    {n}\n}}\n\n", "    // {text}\n"),
    ".rb": ("def pad{n}\n{lines}  {n}\nend\n\n", "  # {text}\n"),
    ".toml": ("[pad{n}]\n{lines}size = {n}\n\n", "# {text}\n"),
    ".md": ("## Padding {n}\n\n{lines}\n", "{text}\n"),
    ".json": ('  "pad{n}": "{lines}",\n', "{text}"),
    ".kt": ("fun pad{n}(): Int {{\n{lines}    return {n}\n}}\n\n", "    // {text}\n"),
    ".css": (".pad{n} {{\n{lines}  top: 0;\n}}\n\n", "  /* {text} */\n"),
    ".sql": ("{lines}", "-- {text}\n"),
    **dict.fromkeys([".html", ".xml"], ("{lines}", "<!-- {text} -->\n")),
    **dict.fromkeys([".c", ".cpp"], _FUNCTION),
    **dict.fromkeys([".js", ".ts", ".tsx"], _SCRIPT),
    **dict.fromkeys([".java", ".cs"], _CLASS),
    **dict.fromkeys([".yaml", ".yml"], _YAML),
}
PLAIN = "{lines}", "# {text}\n"


@cache
def _repeated(block, line, newline):
    text, n = "", 0
    while len(text) < SIZE:
        text += block.format(n=n, lines="".join(line.format(text=f"{FILLER}{n}.{at}") for at in range(8)))
        n += 1
    return text.replace("\n", newline).encode()


def _newline(text):
    return "\r\n" if b"\r\n" in text else "\n"


def at_one_end(suffix, versions):
    """Definitions after the last line or, in JSON, before the first member."""

    def padded(text):
        if not text:  # both sides create the file
            return text
        newline = _newline(text)
        padding = _repeated(*DEFINITIONS.get(suffix, PLAIN), newline)
        if suffix != ".json":
            return text + newline.encode() * 2 + padding
        start = re.search(rb"[\[{](\r?\n)?", text)
        if start[0].startswith(b"["):
            padding = padding.replace(b'": "', b" ")
        if text[start.end() :].lstrip()[:1] in b"]}":
            padding = padding.rstrip().removesuffix(b",")
        return text[: start.end()] + padding + text[start.end() :]

    return tuple(map(padded, versions))


def _kept_and_changed(base, side):
    """Where each line of the base that a side keeps is in that side, and the base's lines that it changes."""
    steps = SequenceMatcher(None, base, side, autojunk=False).get_opcodes()
    kept = {at + n: to + n for kind, at, end, to, _ in steps if kind == "equal" for n in range(end - at)}
    return kept, [(at, end) for kind, at, end, _, _ in steps if kind != "equal"]


def _lines_before(suffix, above, line):
    """What may be put between two lines, or None. It is comments, unless a definition fits there."""
    indent = re.match(rb"\s*", line)[0].decode()
    if suffix == ".json":
        return (
            (indent + DEFINITIONS[suffix][0].lstrip(), "{text}") if re.match(rb'\s*"[^"]*":', line) else None
        )
    if not line.strip() or above.rstrip().endswith(b"\\"):
        return None
    starts = rb"(def|class|func|fn|pub fn|function|export|##) |\["
    if suffix in DEFINITIONS and not above.strip() and re.match(starts, line):
        return DEFINITIONS[suffix]
    comment = DEFINITIONS.get(suffix, PLAIN)[1].lstrip()
    return "{lines}", indent + (PLAIN[1] if suffix in (".yaml", ".yml") else comment)


def between_the_edits(suffix, versions):
    """With one side's edit above the padding, and the other's below. None if there is no such place."""
    base, left, right = (text.splitlines(keepends=True) for text in versions)
    (in_left, by_left), (in_right, by_right) = (_kept_and_changed(base, side) for side in (left, right))
    places = [
        (filler, at)
        for at in sorted(in_left.keys() & in_right.keys())
        if any(
            one and other and one[0][1] <= at < other[-1][0]
            for one, other in ((by_left, by_right), (by_right, by_left))
        )
        and (filler := _lines_before(suffix, base[at - 1] if at else b"", base[at]))
    ]
    if not places:
        return None
    filler, at = min(places, key=lambda place: place[0] != DEFINITIONS.get(suffix))
    return tuple(
        b"".join([*lines[:to], _repeated(*filler, _newline(b"".join(lines))), *lines[to:]])
        for lines, to in ((base, at), (left, in_left[at]), (right, in_right[at]))
    )
