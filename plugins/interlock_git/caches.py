"""Tells caches and installed packages, which a tool can make again, from data."""

import os
from contextlib import suppress
from pathlib import Path

_NAMES = frozenset({"__pycache__", "node_modules", ".DS_Store", ".eslintcache", ".coverage"})
_SUFFIXES = (".pyc", ".egg-info", ".tsbuildinfo")
_TAG = b"Signature: 8a477f597d28d172789f06886806bc55"  # of the Cache Directory Tagging Specification


def is_cache(path: Path) -> bool:
    if path.name in _NAMES or path.suffix in _SUFFIXES or os.path.exists(path / "pyvenv.cfg"):
        return True
    with suppress(OSError):
        return (path / "CACHEDIR.TAG").read_bytes().startswith(_TAG)
    return False
