"""Turns a declared operation into a typer command."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import attrs
import typer

from interlock.codec import load, read_json
from interlock.flags import PLANE_FLAGS, open_plane
from interlock.operations import Field, Verb
from interlock.plane import Plane
from interlock_cli.output import emit, show_progress
from interlock_cli.parsing import Command, Wrapper

Parameters = Mapping[str, tuple[Any, Any]]  # name to annotation and default

REFUSED = 2
_GLOBALS = PLANE_FLAGS | {"json": (bool, "Print JSON, even on a terminal.")}


def _global_options(*, hidden: bool) -> Parameters:
    return {
        f"global_{name}": (
            Annotated[kind, typer.Option(f"--{name}", help=text, hidden=hidden)],
            False if kind is bool else None,
        )
        for name, (kind, text) in _GLOBALS.items()
    }


GLOBAL_OPTIONS = _global_options(hidden=False)


def with_parameters(function: Callable[..., Any], parameters: Parameters) -> Callable[..., Any]:
    """Give `function(ctx, **values)` the signature that typer reads."""
    everything = {"ctx": (typer.Context, inspect.Parameter.empty), **parameters}
    signature = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        for name, (annotation, default) in everything.items()
    ]
    function.__signature__ = inspect.Signature(signature)  # type: ignore[attr-defined]
    function.__annotations__ = {name: annotation for name, (annotation, _) in everything.items()}
    return function


def _shape(kind: Any) -> tuple[Any, bool]:
    """The type of one value, and whether there may be many."""
    if get_origin(kind) in (Union, UnionType):
        kind = next(argument for argument in get_args(kind) if argument is not NoneType)
    return (get_args(kind)[0], True) if get_origin(kind) in (list, tuple, Sequence) else (kind, False)


def _is_document(kind: Any) -> bool:
    return attrs.has(kind) or get_origin(kind) in (dict, Mapping)


def flag_of(field: Field) -> str:
    return field.param.flag or ("--no-" if field.default is True else "--") + field.name.rstrip("_").replace(
        "_", "-"
    )


def _parameter(field: Field) -> tuple[Any, Any]:
    item, many = _shape(field.type)
    kind: Any = item if item in (bool, int, float, Path) else Path if _is_document(item) else str
    text = field.param.help + (" A JSON file, or - for standard input." if _is_document(item) else "")
    default = None if many and not field.required else field.default
    if field.positional:
        info = typer.Argument(help=text, metavar=field.param.flag)
    else:
        flag = (" /" if default is True else "") + flag_of(field)  # typer's mark for a flag that turns off
        info = typer.Option(flag, help=text, show_default=kind is not bool)
    kind = list[kind] if many else kind
    return Annotated[kind | None if default is None else kind, info], default


def _standard_input(ctx: typer.Context) -> Path:
    """As a file. `/dev/stdin` cannot be opened on a socket, which is what Node gives its children."""
    from shutil import copyfileobj
    from tempfile import TemporaryDirectory

    path = Path(ctx.with_resource(TemporaryDirectory()), "standard input")
    with path.open("wb") as file:
        copyfileobj(sys.stdin.buffer, file)
    return path


def _argument(ctx: typer.Context, field: Field, value: Any) -> Any:
    item, many = _shape(field.type)

    def one(word: Any) -> Any:
        if item in (int, float) and isinstance(word, str):
            with suppress(ValueError):  # else the operation says what it expected
                return item(word)
        if word is None or not (item is Path or _is_document(item)):
            return word
        if item is not Path:
            return load(
                read_json(sys.stdin.buffer if str(word) == "-" else Path(word)), item, source=str(word)
            )
        if str(word) == "-":
            return Path("/dev/stdout") if field.name == "out" else _standard_input(ctx)
        return Path(word)

    return ([one(word) for word in value or ()] or None) if many else one(value)


def _open_plane(before: Mapping[str, Any], after: Mapping[str, Any]) -> Plane:
    flags = {name: after[f"global_{name}"] or before[f"global_{name}"] for name in PLANE_FLAGS}
    flags["plugin"] = [*(before["global_plugin"] or ()), *(after["global_plugin"] or ())]
    return open_plane(flags).reporting(show_progress)


def build_command(verb: Verb[..., Any]) -> Any:
    def run(ctx: typer.Context, **values: Any) -> int:
        arguments = verb.parse(
            {field.name: _argument(ctx, field, values[field.name]) for field in verb.fields}
        )
        with _open_plane(ctx.obj, values) as plane:
            result = verb(plane, **arguments)
            if verb.traits.get("passthrough"):
                return int(result)
            as_json = values["global_json"] or ctx.obj["global_json"]
            out = values.get("global_out")
            last = emit(verb, result, as_json=as_json, out=Path(out) if out and str(out) != "-" else None)
        return REFUSED if "refused" in verb.traits and verb.traits["refused"](last) else 0

    parameters = {field.name: _parameter(field) for field in verb.fields} | dict(_global_options(hidden=True))
    if "out" not in parameters and not verb.traits.get("passthrough"):
        out = typer.Option("--out", help="Write the result to this file.")
        parameters["global_out"] = (Annotated[Path | None, out], None)
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    kind = Wrapper if verb.traits.get("passthrough") else Command
    app.command(verb.name, cls=kind, help=verb.doc)(with_parameters(run, parameters))
    return typer.main.get_command(app)
