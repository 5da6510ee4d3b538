"""Small pieces of text for people and models, so that every plugin says them alike."""

import re
from collections.abc import Sequence

# What would steer a terminal, or reorder or break a line unseen. Tabs and line feeds are not among them.
CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
COLOURS = re.compile(r"\x1b\[[\d;]*[A-Za-z]")  # and the like, in a program's output
_UNITS = {"d": 86400, "h": 3600, "m": 60}


def escape_controls(text: str) -> str:
    """With each control as JSON would escape it, so that JSON stays JSON."""
    return CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 2] + " …"


def one_line(text: str, limit: int | None = None) -> str:
    """With single spaces, and no controls."""
    line = escape_controls(" ".join(text.split()))
    return line if limit is None else clip(line, limit)


def age(seconds: float) -> str:
    return next((f"{seconds // size:.0f}{unit}" for unit, size in _UNITS.items() if seconds >= size), "<1m")


def listing(names: Sequence[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def capped(count: int, cap: int | None) -> str:
    """A count that stopped at `cap` is shown as `20+`."""
    return f"{count}+" if cap is not None and count >= cap else str(count)


def counted(count: int, noun: str, cap: int | None = None) -> str:
    return f"{capped(count, cap)} {noun}{'' if count == 1 else 's'}"
