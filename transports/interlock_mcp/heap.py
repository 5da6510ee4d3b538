"""Keeps a long-lived process near the size of what it holds. glibc would stay at the sum of its peaks."""

import ctypes
import gc

_M_ARENA_MAX = -8

_libc = ctypes.CDLL(None)
_GLIBC = hasattr(_libc, "malloc_trim")


def share_one() -> None:
    """Call before any thread starts. Else each gets a heap whose free end is never given back."""
    if _GLIBC:
        _libc.mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    gc.collect()
    if _GLIBC:
        _libc.malloc_trim(0)
