"""Lines of code as HTML. Whatever a lexer does, every character of the line is shown."""

import posixpath
import re
import time
from collections.abc import Sequence
from functools import cache, lru_cache
from html import escape
from typing import Any

from markupsafe import Markup
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename

from interlock.wording import CONTROLS

MAX_LINE = 1000  # characters; a lexer's patterns can take very long on more
MAX_SECONDS = 2.0
# With the controls: what has no width, and so could hide a difference, and bytes that are not UTF-8.
_UNSEEN = re.compile(
    f"{CONTROLS.pattern}|[\xad\u061c\u200b-\u200f\u2060-\u2064\ufeff\ud800-\udfff\U000e0000-\U000e007f]"
)
_CLASSES = {
    token.Comment: "c",
    token.Comment.Preproc: "k",
    token.String: "s",
    token.Number: "n",
    token.Keyword: "k",
    token.Keyword.Constant: "n",
    token.Keyword.Type: "t",
    token.Operator.Word: "k",
    token.Name.Function: "f",
    token.Name.Decorator: "f",
    token.Name.Attribute: "f",
    token.Name.Class: "t",
    token.Name.Exception: "t",
    token.Name.Builtin: "n",
    token.Name.Tag: "k",
    token.Generic.Heading: "k",
    token.Generic.Subheading: "k",
}


@cache
def _class_of(kind: Any) -> str:
    return "" if kind is None else _CLASSES.get(kind) or _class_of(kind.parent)


@lru_cache(maxsize=256)
def _lexer(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found() if found else None


def _spell(found: re.Match[str]) -> str:
    code = ord(found[0])
    name = f"0x{code - 0xDC00:02X}" if 0xDC80 <= code <= 0xDCFF else "CR" if code == 13 else f"U+{code:04X}"
    return f'<span class="unseen">{name}</span>'


def _coloured(lexer: Lexer, text: str) -> str | None:
    parts, seen, deadline = [], [], time.thread_time() + MAX_SECONDS
    for _, kind, value in lexer.get_tokens_unprocessed(text):
        seen.append(value)
        shown = escape(value, quote=False)
        if name := _class_of(kind):
            start = f'<span class="{name}">'
            shown = start + shown.replace("\n", f"</span>\n{start}") + "</span>"
        parts.append(shown)
        if not len(seen) % 256 and time.thread_time() > deadline:
            return None
    return "".join(parts) if "".join(seen) == text else None


def highlighted(path: str, lines: Sequence[str]) -> list[Markup]:
    if not lines:
        return []
    name, text, html = posixpath.basename(path), "".join(f"{line}\n" for line in lines), None
    suffix = posixpath.splitext(name)[1]
    lexer = _lexer(f"any{suffix}" if suffix else name) if name else None  # by suffix, as finding one is slow
    if lexer and max(map(len, lines)) <= MAX_LINE:
        html = _coloured(lexer, text)
    html = _UNSEEN.sub(_spell, html or escape(text, quote=False))
    return [Markup(line) for line in html.split("\n")[: len(lines)]]
