"""Where our parsing differs from typer's: long options may be shortened, and values stay as typed."""

import shlex
from itertools import islice
from typing import Any

from typer.core import TyperCommand, TyperGroup


class _AsTyped:
    """Each operation checks its own arguments, and typer's check would import pydantic on every command."""

    def coerce(self, value: Any, **_: object) -> Any:
        return value


def _prepare(command: TyperCommand | TyperGroup, ctx: Any, args: list[str]) -> list[str]:
    params: list[Any] = command.get_params(ctx)
    for param in params:
        param.get_runtime_param = _AsTyped
    options = {name: param for param in params for name in (*param.opts, *param.secondary_opts)}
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


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, _prepare(self, ctx, args))


class Wrapper(Command):
    """Ends in the words of a shell line. Several words after `--` are arguments, so they are quoted."""

    allow_interspersed_args = False

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        args = _prepare(self, ctx, args)
        if "--" in args and len(words := args[(at := args.index("--") + 1) :]) > 1:
            line = self.make_parser(ctx).parse_args(list(args))[0].get("command")
            args = [*args[:at], shlex.join(words)] if line == tuple(words) else args
        return super().parse_args(ctx, args)


class Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, _prepare(self, ctx, args))
