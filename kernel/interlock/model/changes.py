"""What really happened to a file, in terms that claims can be held against."""

from typing import Literal

import attrs


@attrs.frozen
class Hunk:
    start: int  # the first base line removed, or the base line that follows an insertion
    removed: int
    added: int
    # The innermost definition around each changed, non-blank line, on either side; "" is the top level.
    symbols: tuple[str, ...] = ()


@attrs.frozen
class Change:
    """One file against a base commit. With no hunks (binary, mode, unparsable), all of it has changed."""

    path: str
    base_commit: str
    kind: Literal["added", "modified", "deleted"] = "modified"
    hunks: tuple[Hunk, ...] = ()
