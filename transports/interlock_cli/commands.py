"""Turns a declared operation into a typer command."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from interlock.operations import Field, Verb
from interlock_cli.calling import GLOBALS, call, flag_of, is_document, shape
from interlock_cli.parsing import Command, Wrapper

Parameters = Mapping[str, tuple[Any, Any]]  # name to annotation and default


def _global_options(*, hidden: bool) -> Parameters:
    return {
        f"global_{name}": (
            Annotated[kind, typer.Option(f"--{name}", help=text, hidden=hidden)],
            False if kind is bool else None,
        )
        for name, (kind, text) in GLOBALS.items()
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


def _parameter(field: Field) -> tuple[Any, Any]:
    item, many = shape(field.type)
    kind: Any = item if item in (bool, int, float, Path) else Path if is_document(item) else str
    text = field.param.help + (" A JSON file, or - for standard input." if is_document(item) else "")
    default = None if many and not field.required else field.default
    if field.positional:
        info = typer.Argument(help=text, metavar=field.param.flag)
    else:
        flag = (" /" if default is True else "") + flag_of(field)  # typer's mark for a flag that turns off
        info = typer.Option(flag, help=text, show_default=kind is not bool)
    kind = list[kind] if many else kind
    return Annotated[kind | None if default is None else kind, info], default


def build_command(verb: Verb[..., Any]) -> Any:
    def run(ctx: typer.Context, **values: Any) -> int:
        options = {name: values[f"global_{name}"] or ctx.obj[f"global_{name}"] for name in GLOBALS}
        options["plugin"] = [*(ctx.obj["global_plugin"] or ()), *(values["global_plugin"] or ())]
        return call(verb, values, options | {"out": values.get("global_out")})

    parameters = {field.name: _parameter(field) for field in verb.fields} | dict(_global_options(hidden=True))
    if "out" not in parameters and not verb.traits.get("passthrough"):
        out = typer.Option("--out", help="Write the result to this file.")
        parameters["global_out"] = (Annotated[Path | None, out], None)
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    kind = Wrapper if verb.traits.get("passthrough") else Command
    app.command(verb.name, cls=kind, help=verb.doc)(with_parameters(run, parameters))
    return typer.main.get_command(app)
