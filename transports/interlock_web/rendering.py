"""The templates, in which all text stays text."""

import json
import time
from datetime import datetime
from hashlib import sha256
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from starlette.responses import HTMLResponse

from interlock.wording import COLOURS, age, clip, counted, escape_controls, listing
from interlock_web import drawing, patches

_FIRST_WORDS = ("it", "its", "the", "there", "this", "no", "nothing", "cannot", "after", "one", "both")


def _visible(value: Any) -> Any:
    """For every value that a template prints. A control could reorder the text around it."""
    return (
        escape_controls(value.replace("\r\n", "\n"))
        if isinstance(value, str) and not isinstance(value, Markup)
        else value
    )


def _prose(text: str) -> Markup:
    """Interlock's messages put commands between backticks."""
    parts = _visible(text).split("`")
    if len(parts) % 2 == 0:
        return escape(_visible(text))
    return Markup().join(Markup("<code>%s</code>") % part if n % 2 else part for n, part in enumerate(parts))


def _sentence(text: str) -> Markup:
    """Only some words get a capital, since a message may start with a name or a path."""
    text = text[0].upper() + text[1:] if text.partition(" ")[0] in _FIRST_WORDS else text
    return _prose(text if text.endswith((".", "?", "…")) or not text else f"{text}.")


def _output(text: str) -> str:
    """A program's output, without its colours."""
    return COLOURS.sub("", text).strip("\n")


def _age(stamp: str) -> str:
    return age(time.time() - datetime.fromisoformat(stamp).timestamp())


def local_time(stamp: str, form: str) -> str:
    return datetime.fromisoformat(stamp).astimezone().strftime(form)


def _key(*parts: object) -> str:
    """For an element's id, by which it keeps its place in an update."""
    return sha256(ascii(parts).encode()).hexdigest()[:12]


def _link(page: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{page}?{urlencode(given, errors='surrogateescape')}"


_TEMPLATES = Environment(
    loader=PackageLoader("interlock_web"),
    autoescape=True,
    finalize=_visible,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "age": _age,
    "clip": clip,
    "counted": counted,
    "json": json.dumps,
    "key": _key,
    "listing": listing,
    "local": local_time,
    "output": _output,
    "prose": _prose,
    "sentence": _sentence,
}
_TEMPLATES.tests["web_address"] = lambda url: bool(url) and url.startswith(("https://", "http://"))
_TEMPLATES.globals |= {"link": _link, "drawing": drawing, "patches": patches}


def render(template: str, values: dict[str, Any], status: int = 200) -> HTMLResponse:
    html = _TEMPLATES.get_template(template).render(values)
    return HTMLResponse(html.encode(errors="backslashreplace"), status)
