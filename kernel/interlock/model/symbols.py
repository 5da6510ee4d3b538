"""Matches the names in claims to definitions in code."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from interlock.model.intent import name_key

if TYPE_CHECKING:
    from interlock.syntax import Definition

_NOISE = re.compile(r"^(?:async )?(?:def )?|(?<=\() ?(?:self|cls)\b ?(?:,|(?=\)))| ?:$")


def within(qualified: str, outer: str) -> bool:
    return qualified == outer or qualified.startswith(outer + ".")


def matching(definitions: Sequence[Definition], path: str, name: str) -> list[Definition]:
    """What `name` means in one file: the closest of an exact, a shortened and a loosely spelt match."""
    module = re.sub(r"(/__init__)?\.\w+$", "", path).replace("/", ".")
    key = name_key(name)
    return (
        [d for d in definitions if d.qualified == name]
        or [d for d in definitions if f".{module}.{d.qualified}".endswith("." + name)]
        or [d for d in definitions if name_key(d.qualified) == key]
    )


def signature_key(signature: str) -> str:
    """Declared signatures compare without layout or a receiver, in whatever language they are."""
    bare = _NOISE.sub("", " ".join(signature.split())).replace('"', "'")
    return re.sub(r" (?!\w)|(?<!\w) ", "", bare).replace(",)", ")")
