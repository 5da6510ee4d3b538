"""Where a view's text will be shown. A server renders for its caller's terminal, and not for its own."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, Self


class Screen(NamedTuple):
    is_terminal: bool = False
    columns: int = 120
    lines: int = 50
    colour: bool = False

    @classmethod
    def of(cls, size: tuple[int, int] | None, environ: Mapping[str, str]) -> Self:
        """`size` is the terminal's columns and lines, or None for a pipe or a file."""
        asked = [environ.get(name, "") for name in ("COLUMNS", "LINES")]
        choices = zip(asked, size or (0, 0), cls()[1:3], strict=True)
        columns, lines = (
            (word.isdecimal() and int(word)) or found or usual for word, found, usual in choices
        )
        colour = size is not None and not environ.get("NO_COLOR") and environ.get("TERM") != "dumb"
        return cls(size is not None, int(columns), int(lines), colour)


_callers: ContextVar[Screen | None] = ContextVar("screen", default=None)


def current_screen() -> Screen:
    return _callers.get() or Screen.of(os.get_terminal_size(1) if os.isatty(1) else None, os.environ)


@contextmanager
def showing_on(screen: Screen) -> Iterator[None]:
    token = _callers.set(screen)
    try:
        yield
    finally:
        _callers.reset(token)
