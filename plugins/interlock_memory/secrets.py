"""Finds and masks credentials."""

from collections.abc import Iterable

from interlock_memory import passwords
from interlock_memory.scanner import scan

MASK = b"[secret]"


def _merged(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def find_secrets(text: str) -> list[str]:
    """The credentials of known services in source text."""
    raw = text.encode(errors="replace")
    spans = _merged((start, end) for start, end, visible in scan(raw) if visible)
    return [raw[start:end].decode(errors="ignore") for start, end in spans]


def mask(text: str) -> str:
    """A note with anything that looks like a credential replaced."""
    raw = text.encode(errors="replace")
    found, spans = scan(raw), list(passwords.spans(raw))
    if spans or any(visible for _, _, visible in found):
        spans += [(start, end) for start, end, _ in found]
    for start, end in reversed(_merged(spans)):
        raw = raw[:start] + MASK + raw[end:]
    return raw.decode(errors="replace")
