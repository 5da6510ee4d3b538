"""Finds and masks credentials, with Kingfisher's rules. Only its offline scanner is used."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

MASK = "[secret]"
# Rules of our own that suit notes, but would raise false alarms on the fixtures in source code.
_LOOSE = "interlock."


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    return Scanner(Rules([Path(__file__).with_name("secrets.yml")]))


def _spans(raw: bytes, *, loose: bool) -> list[tuple[int, int]]:
    # The scanner would take text with NULs for UTF-16, and then count its offsets in that.
    findings = _scanner().scan(raw.replace(b"\0", b" "))
    shown = [found for found in findings if found.visible]
    if loose and shown:
        shown = findings  # the hidden ones are the other halves of paired credentials
    places = (found.location for found in shown if loose or not found.rule_id.startswith(_LOOSE))
    merged: list[tuple[int, int]] = []
    for start, end in sorted((place["start_offset"], place["end_offset"]) for place in places):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def find_secrets(text: str) -> list[str]:
    """The credentials of known services in source text."""
    raw = text.encode(errors="replace")
    return [raw[start:end].decode(errors="ignore") for start, end in _spans(raw, loose=False)]


def mask(text: str) -> str:
    """A note with anything that looks like a credential replaced."""
    raw = text.encode(errors="replace")
    for start, end in reversed(_spans(raw, loose=True)):
        raw = raw[:start] + MASK.encode() + raw[end:]
    return raw.decode(errors="replace")
