"""Calls an operation with the words that were typed for it."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import attrs

from interlock.codec import load, read_json
from interlock.launch import PLANE_FLAGS, open_plane
from interlock.operations import Field, Verb
from interlock.settings import Assembly
from interlock_cli.output import emit, show_progress

REFUSED = 2
GLOBALS = PLANE_FLAGS | {"json": (bool, "Print JSON, even on a terminal.")}


def shape(kind: Any) -> tuple[Any, bool]:
    """The type of one value, and whether there may be many."""
    if get_origin(kind) in (Union, UnionType):
        kind = next(argument for argument in get_args(kind) if argument is not NoneType)
    return (get_args(kind)[0], True) if get_origin(kind) in (list, tuple, Sequence) else (kind, False)


def is_document(kind: Any) -> bool:
    return attrs.has(kind) or get_origin(kind) in (dict, Mapping)


def flag_of(field: Field) -> str:
    return field.param.flag or ("--no-" if field.default is True else "--") + field.name.rstrip("_").replace(
        "_", "-"
    )


def _standard_input(stack: ExitStack) -> Path:
    """As a file. `/dev/stdin` cannot be opened on a socket, which is what Node gives its children."""
    from shutil import copyfileobj
    from tempfile import TemporaryDirectory

    path = Path(stack.enter_context(TemporaryDirectory()), "standard input")
    with path.open("wb") as file:
        copyfileobj(sys.stdin.buffer, file)
    return path


def _argument(stack: ExitStack, field: Field, value: Any) -> Any:
    item, many = shape(field.type)

    def one(word: Any) -> Any:
        if item in (int, float) and isinstance(word, str):
            with suppress(ValueError):  # else the operation says what it expected
                return item(word)
        if word is None or not (item is Path or is_document(item)):
            return word
        if item is not Path:
            return load(
                read_json(sys.stdin.buffer if str(word) == "-" else Path(word)), item, source=str(word)
            )
        if str(word) == "-":
            return Path("/dev/stdout") if field.name == "out" else _standard_input(stack)
        return Path(word)

    return ([one(word) for word in value or ()] or None) if many else one(value)


def call(
    verb: Verb[..., Any],
    values: Mapping[str, Any],
    options: Mapping[str, Any],
    assembly: Assembly | None = None,
) -> int:
    """`values` are by field, and `options` are the global ones and `out`. Returns the exit status."""
    with ExitStack() as stack:
        arguments = verb.parse({f.name: _argument(stack, f, values.get(f.name)) for f in verb.fields})
        plane = stack.enter_context(open_plane(options, assembly).reporting(show_progress))
        result = verb(plane, **arguments)
        if verb.traits.get("passthrough"):
            return int(result)
        out = Path(options.get("out") or "-")
        last = emit(verb, result, as_json=options["json"], out=None if str(out) == "-" else out)
    return REFUSED if "refused" in verb.traits and verb.traits["refused"](last) else 0
