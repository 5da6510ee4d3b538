"""The options that every executable takes, and the plane that they choose."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from interlock.plane import Plane
from interlock.settings import Assembly

PLANE_FLAGS: dict[str, tuple[Any, str]] = {
    "db": (str | None, "The store: a path or URL. Defaults to INTERLOCK_DB, then the shared store."),
    "plugin": (list[str] | None, "Enable a plugin by name, or disable one with no:NAME. Repeatable."),
    "lexicon": (Path | None, "Resolve names through this lexicon."),
    "semantic": (bool, "Fail unless the lexicon loads."),
    "exploratory": (bool, "Admit intents that are not pinned to a commit."),
}


def open_plane(flags: Mapping[str, Any], assembly: Assembly | None = None) -> Plane:
    return Plane(
        flags["db"],
        plugins=flags["plugin"] or (),
        lexicon=flags["lexicon"],
        semantic=flags["semantic"],
        governance="exploratory" if flags["exploratory"] else "governed",
        assembly=assembly,
    )
