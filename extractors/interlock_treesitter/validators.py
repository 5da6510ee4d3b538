"""The real parsers of languages whose grammars here are lenient. A `merge.toml` names its validator."""

import re
import tomllib
import warnings
from collections.abc import Sequence

_DEFINITION = re.compile(rb"\n\n(?=def |async def |class |@)")
_LINK = re.compile(rb"(?m)^---|#.*|[-:,\[] *(?<=[ \[,])([&*])([\w-]+)(?=[\s,\]}])")
_LABEL = re.compile(rb"(?ms)^ {,3}```.*?^ {,3}```|^ {,3}\[([^][\n]+)\]: *([^\n]*)")


def python(source: bytes, sides: Sequence[bytes] = ()) -> str | None:
    """Compiling is slow, so first try without the definitions that are the same as in a side."""
    known = {part for side in sides for part in _DEFINITION.split(side)}
    first, *rest = _DEFINITION.split(source)
    return _compile(b"\n\n".join([first, *(part for part in rest if part not in known)])) and _compile(source)


def _compile(source: bytes) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error.msg
    except (ValueError, RecursionError, MemoryError):
        return "the compiler cannot read it"
    return None


def toml(source: bytes, sides: Sequence[bytes] = ()) -> str | None:
    try:
        tomllib.loads(source.decode(errors="replace"))
    except (ValueError, RecursionError) as error:
        return str(error).partition(" (at ")[0]
    return None


def yaml(source: bytes, sides: Sequence[bytes] = ()) -> str | None:
    """Only anchors are checked. A second one of a name is legal, but takes over the first one's aliases."""
    anchors: set[bytes] = set()
    for link in _LINK.finditer(source) if b"&" in source or b"*" in source else ():
        name = (link[2] or b"").decode()
        if link[0] == b"---":
            anchors.clear()
        elif link[1] == b"*" and link[2] not in anchors:
            return f"no anchor `{name}` stands above its alias"
        elif link[1] == b"&":
            if link[2] in anchors:
                return f"two anchors are named `{name}`"
            anchors.add(link[2])
    return None


def markdown(source: bytes, sides: Sequence[bytes] = ()) -> str | None:
    """Only link and footnote labels are checked. Of two with one name, the first answers for both."""
    targets: dict[bytes, bytes] = {}
    for label, target in _LABEL.findall(source) if b"]:" in source else ():
        if label and label != b"//" and targets.setdefault(label.lower(), target.strip()) != target.strip():
            return f"the label `{label.decode(errors='replace')}` has two targets"
    return None
