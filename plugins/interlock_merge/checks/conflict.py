"""Why two changes cannot both be kept."""

from typing import Literal

import attrs

ConflictKind = Literal["text", "tree", "duplicate", "dangling", "signature", "migration", "lockfile"]


@attrs.frozen
class Conflict:
    kind: ConflictKind
    path: str
    line: int  # in the merged file; 0 for the file as a whole
    symbol: str
    message: str  # names both sides
    span: str = ""  # the lines with conflict markers, for a conflict of text
    related: str = ""  # the other file, for a conflict across two
