"""Writes results, progress and errors, so that no agent's text can steer the terminal."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from textwrap import indent
from typing import Any, BinaryIO

import attrs

from interlock.codec import dump, pretty, pretty_list, pretty_lists
from interlock.files import replacing
from interlock.operations import Verb
from interlock.screen import current_screen
from interlock.wording import CONTROLS, escape_controls
from interlock_cli.views import VIEWS, outline

_CLEAR = b"\x1b[H\x1b[2J"


def _safe(text: str) -> bytes:
    shown = CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
    return shown.rstrip("\n").encode(errors="backslashreplace") + b"\n" if shown else b""


def _escaped(json_text: bytes) -> bytes:
    """JSON itself escapes only the controls below space."""
    return escape_controls(json_text.decode()).encode()


def _json(value: object) -> bytes:
    return _escaped(pretty(value))


def _write(stream: BinaryIO, data: bytes) -> None:
    stream.write(data)
    stream.flush()


def show_progress(text: str, stream: BinaryIO | None = None) -> None:
    _write(stream or sys.stderr.buffer, _safe(text))


def ask(question: str) -> bool:
    """Anything but yes is no. The question goes to standard error, so that the result can still be piped."""
    _write(sys.stderr.buffer, _safe(question).rstrip() + b" [y/N] ")
    return sys.stdin.buffer.readline().strip().lower() in (b"y", b"yes")


def report(message: str, hint: str = "", stream: BinaryIO | None = None) -> None:
    show_progress(f"error: {message}" + (f"\nhint: {hint}" if hint else ""), stream)


def _render(verb: Verb[..., Any], result: Any, *, as_json: bool, for_person: bool) -> bytes:
    view = verb.traits.get("view") or VIEWS.get(verb.name)
    if isinstance(result, str):
        return _json({"text": result}) if as_json else _safe(result)
    if isinstance(result, bytes):
        return result
    if as_json or not for_person:
        return _json(result)
    shown = view(result) if view else outline(dump(result))
    return shown if isinstance(shown, bytes) else _safe(shown)


@attrs.define
class _Footer:
    """Lines at the foot of a terminal. They do not wrap, so that it is known how many to erase."""

    lines: list[bytes] = attrs.Factory(list)

    def erase(self) -> bytes:
        return b"\r\x1b[%dA\x1b[J" % len(self.lines) if self.lines else b""

    def draw(self, new: bytes | None = None) -> bytes:
        lines = self.lines if new is None else new.splitlines(keepends=True)
        self.lines = lines[: max(1, current_screen().lines - 1)]
        return b"\x1b[?7l" + b"".join(self.lines) + b"\x1b[?7h" if self.lines else b""


def _long_lists(result: Any, *, for_person: bool) -> Iterator[bytes]:
    lists = attrs.asdict(result, recurse=False)
    if not for_person:
        yield from map(_escaped, pretty_lists(lists))
        return
    for name, items in lists.items():
        yield _safe(f"{name}:" if items else "")
        yield from (_safe(indent(outline([dump(item)]), "  ")) for item in items)


def emit(verb: Verb[..., Any], result: Any, *, as_json: bool, out: Path | None, stream: BinaryIO) -> Any:
    """Write a result, or each that an iterator yields; returns the last."""
    items = result if isinstance(result, Iterator) else [result]
    terminal = out is None and current_screen().is_terminal
    clear = _CLEAR if terminal and items is result and verb.traits.get("redraw") and not as_json else b""
    last, for_person = None, terminal or verb.traits.get("text", False)
    as_lines = as_json and items is result and not verb.traits.get("redraw")  # a stream of events
    render, footer = partial(_render, verb, as_json=as_json, for_person=for_person), _Footer()
    with replacing(out) if out else nullcontext(stream) as file:
        for last in items:
            if "live" in verb.traits and verb.traits["live"](last):
                if terminal and not as_json and os.environ.get("TERM") != "dumb":
                    file.write(footer.erase() + footer.draw(render(last)))
            elif as_lines and attrs.has(type(last)):
                file.write(escape_controls(json.dumps(dump(last))).encode() + b"\n")
            elif verb.traits.get("long_lists") and attrs.has(type(last)):
                file.writelines(_long_lists(last, for_person=for_person and not as_json))
            elif isinstance(result, list) and (as_json or not for_person):
                file.writelines(map(_escaped, chain(pretty_list(result), [b"\n"])))
            else:
                file.write(clear + footer.erase() + render(last) + footer.draw())
            file.flush()
    if out:
        _write(stream, _safe(f"Wrote {out}"))
    return last
