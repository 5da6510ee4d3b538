"""A failing test, in words that do not depend on where or when it ran."""

import re
import textwrap

import attrs

MOST = 1000  # failures that are read from one run
_LINES, _WIDTH = 8, 240  # of a message
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-f]{6,}|(?<=\w@)[0-9a-f]{6,8}\b")  # of a Python or Java object


def _stable(name: str) -> str:
    return _ADDRESS.sub("…", name)


def _short(message: str) -> str:
    lines = [line.rstrip() for line in message.splitlines() if line.strip()]
    kept = [line[:_WIDTH] + "…" * (len(line) > _WIDTH) for line in lines[:_LINES]]
    return textwrap.dedent("\n".join(kept))


@attrs.frozen
class Failure:
    """A test that failed or, if its name is its file, a file that could not be imported or compiled."""

    name: str = attrs.field(converter=_stable)  # the same in every run and checkout
    file: str = ""  # from the tree's root
    message: str = attrs.field(default="", converter=_short)
