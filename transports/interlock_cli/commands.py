"""Turns a declared operation into a click command."""

import os
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import attrs
import click

from interlock.codec import dump, load, read_json
from interlock.launch import PLANE_FLAGS, open_plane
from interlock.operations import Field, Verb
from interlock_cli.output import ask, emit, show_progress

REFUSED = 2
GLOBALS = PLANE_FLAGS | {"json": (bool, "Print JSON, even on a terminal.")}

# Operations check their own arguments, so click converts nothing. This type only lets a shell complete paths.
_PATH = click.Path(readable=False)
_METAVARS = {int: "INTEGER", float: "FLOAT"}


def shape(kind: Any) -> tuple[Any, bool]:
    """The type of one value, and whether there may be many."""
    if get_origin(kind) in (Union, UnionType):
        kind = next(argument for argument in get_args(kind) if argument is not NoneType)
    return (get_args(kind)[0], True) if get_origin(kind) in (list, tuple, Sequence) else (kind, False)


def is_document(kind: Any) -> bool:
    return attrs.has(kind) or get_origin(kind) in (dict, Mapping)


def flag_of(field: Field) -> str:
    prefix = "--no-" if field.default is True else "--"
    return field.param.flag or prefix + field.name.rstrip("_").replace("_", "-")


def _input_file(stack: ExitStack, word: str) -> Path:
    """For `-`, a copy. `/dev/stdin` cannot be opened on a socket, which is what Node gives its children."""
    if word != "-":
        return Path(word)
    from shutil import copyfileobj
    from tempfile import TemporaryDirectory

    path = Path(stack.enter_context(TemporaryDirectory()), "standard input")
    with path.open("wb") as file:
        copyfileobj(sys.stdin.buffer, file)
    return path


def _argument(field: Field, value: Any, input_file: Callable[[str], Path]) -> Any:
    """The plain data that the typed words stand for. None leaves the operation's default."""
    item, many = shape(field.type)
    if item is bool and not field.positional:
        return (field.default is not True) if value else None

    def one(word: Any) -> Any:
        if item in (int, float) and isinstance(word, str):
            with suppress(ValueError):  # else the operation says what it expected
                return item(word)
        if word is None or not (item is Path or is_document(item)):
            return word
        if item is not Path:
            return load(read_json(input_file(word)), item, source=word)
        return Path("/dev/stdout") if (field.name, word) == ("out", "-") else input_file(word)

    return ([one(word) for word in value or ()] or None) if many else one(value)


def _option(flag: str, name: str, kind: Any, **more: Any) -> click.Option:
    item, many = shape(kind)
    names = [*flag.split(", "), name]  # as in "-m, --message"
    if item is bool:
        return click.Option(names, is_flag=True, **more)
    is_path = item is Path or is_document(item)
    return click.Option(
        names, type=_PATH if is_path else str, metavar=_METAVARS.get(item), multiple=many, **more
    )


def global_options(*, hidden: bool) -> list[click.Parameter]:
    return [
        _option(f"--{name}", f"global_{name}", kind, help=text, hidden=hidden)
        for name, (kind, text) in GLOBALS.items()
    ]


def _help(field: Field) -> str:
    item, many = shape(field.type)
    text = field.param.help + (" A JSON file, or - for standard input." if is_document(item) else "")
    has_default = not (field.required or many or item is bool or field.default in (None, ""))
    return f"{text}  [default: {dump(field.default)}]" if has_default else text


def _parameter(field: Field) -> click.Parameter:
    if not field.positional:
        return _option(flag_of(field), field.name, field.type, help=_help(field), required=field.required)
    item, many = shape(field.type)
    name = field.param.flag or field.name.rstrip("_").upper()
    return click.Argument(
        [field.name],
        type=_PATH if item is Path or is_document(item) else str,
        nargs=-1 if many else 1,
        required=field.required,
        metavar=(name if field.required else f"[{name}]") + "..." * many,
        help=_help(field),
    )


def expand_flags(command: click.Command, ctx: click.Context, args: list[str]) -> list[str]:
    """Spell out each shortened long option, such as `--explor`, which click would refuse."""
    options = {name: p for p in command.get_params(ctx) if isinstance(p, click.Option) for name in p.opts}
    expanded: list[str] = []
    rest = iter(args)
    for word in rest:
        if word == "--" or not (command.allow_interspersed_args or word.startswith("-")):
            return [*expanded, word, *rest]
        name, equals, value = word.partition("=")
        matches = [full for full in options if full.startswith(name)] if name.startswith("--") else []
        name = matches[0] if len(matches) == 1 else name
        expanded.append(name + equals + value)
        if name in matches and not equals and not options[name].is_flag:
            expanded += islice(rest, 1)
    return expanded


class VerbCommand(click.Command):
    """Runs one operation, and returns the exit status. `ctx.obj` is the assembly that the launcher loaded."""

    def __init__(self, verb: Verb[..., Any]) -> None:
        self.verb = verb
        # A passthrough operation ends in the words of a shell line, whose flags are not ours.
        self.passthrough = bool(verb.traits.get("passthrough"))
        self.allow_interspersed_args = not self.passthrough
        params = [*map(_parameter, verb.fields), *global_options(hidden=True)]
        if not self.passthrough and all(field.name != "out" for field in verb.fields):
            params.append(_option("--out", "global_out", Path, help="Write the result to this file."))
        super().__init__(verb.name, params=params, help=verb.doc)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = expand_flags(self, ctx, args)
        after_dashes = args[args.index("--") + 1 :] if "--" in args else []
        rest = super().parse_args(ctx, args)
        # Several words after `--` are a program's arguments, so they are quoted into one shell line.
        if self.passthrough and len(after_dashes) > 1 and ctx.params.get("command") == tuple(after_dashes):
            ctx.params["command"] = (shlex.join(after_dashes),)
        return rest

    def arguments(self, values: Mapping[str, Any], input_file: Callable[[str], Path]) -> dict[str, Any]:
        return {field.name: _argument(field, values[field.name], input_file) for field in self.verb.fields}

    def status_of(self, result: Any) -> int:
        return REFUSED if "refused" in self.verb.traits and self.verb.traits["refused"](result) else 0

    def invoke(self, ctx: click.Context) -> int:
        verb, values, before = self.verb, ctx.params, ctx.find_root().params
        flags = {name: values[f"global_{name}"] or before[f"global_{name}"] for name in GLOBALS}
        with ExitStack() as stack:
            arguments = verb.parse(self.arguments(values, partial(_input_file, stack)))
            plane = stack.enter_context(open_plane(flags, ctx.obj).reporting(show_progress))
            plane.ask = ask if os.isatty(0) and os.isatty(2) else None
            result = verb(plane, **arguments)
            if self.passthrough:
                return int(result)
            out = values.get("global_out") or "-"
            file = None if out == "-" else Path(out)
            last = emit(verb, result, as_json=flags["json"], out=file, stream=sys.stdout.buffer)
        return self.status_of(last)
