"""Tells caches and installed packages, which a tool can make again, from data."""

import os
from contextlib import suppress
from pathlib import Path

_NAMES = frozenset({"__pycache__", "node_modules", ".DS_Store", ".eslintcache", ".coverage"})
_NAMES |= {".gradle", ".hypothesis", ".nox", ".parcel-cache", ".tox", ".turbo"}
_SUFFIXES = (".pyc", ".egg-info", ".tsbuildinfo")
_TAG = b"Signature: 8a477f597d28d172789f06886806bc55"  # of the Cache Directory Tagging Specification
_IN_A_VENV = frozenset(
    {"bin", "etc", "include", "lib", "lib64", "man", "share", "pyvenv.cfg", "CACHEDIR.TAG"}
)


def is_cache(path: Path) -> bool:
    if path.name in _NAMES or path.suffix in _SUFFIXES or os.path.exists(path / "pyvenv.cfg"):
        return True
    with suppress(OSError):
        return (path / "CACHEDIR.TAG").read_bytes().startswith(_TAG)
    return False


def strays(cache: Path) -> list[str]:
    """The names in a folder of packages that no installer put there."""
    if cache.is_symlink() or not cache.is_dir():
        return []
    names = sorted(name for name in os.listdir(cache) if not name.startswith((".", "@")))
    if (cache / "pyvenv.cfg").exists():
        return [name for name in names if name not in _IN_A_VENV]
    if cache.name == "node_modules":
        return [name for name in names if not os.path.exists(cache / name / "package.json")]
    return []
