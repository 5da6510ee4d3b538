"""Declares an operation once, for the library, the CLI, MCP and JSON Schema alike."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import (
    Annotated,
    Any,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    TypedDict,
    TypeVar,
    Unpack,
    get_args,
    get_origin,
    get_type_hints,
)

import attrs

from interlock.codec import check_depth, load
from interlock.errors import InvalidInput, nearest

P = ParamSpec("P")
R = TypeVar("R")


@attrs.frozen
class Param:
    """Describes a parameter, inside `Annotated`. Keyword-only parameters are the CLI's options."""

    help: str = ""
    flag: str | None = None  # the CLI's spelling, if not the name's; it turns off what defaults to True
    # "command": a true value runs commands. "env": the value names a variable. "operator": never over MCP.
    trust: Literal["command", "env", "operator"] | None = None
    caller: bool = False  # names the acting agent, so the agent's tool set fills it in itself
    rare: bool = False  # left out of the agent's tool set, to keep that small


IntentId = Annotated[str, Param("The intent.", caller=True)]


@attrs.frozen
class Field:
    name: str
    type: Any
    param: Param
    default: Any
    positional: bool

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty


class Traits(TypedDict, total=False):
    name: str  # the verb, if not the function's name with hyphens
    section: str  # where `--help` lists it
    read_only: bool
    harmless: bool  # it writes, but loses nothing and acts on this repository alone
    operator: bool  # for people at a shell, so never an MCP tool
    runs_commands: bool  # refused over MCP until commands are allowed
    for_agents: bool  # in the small tool set that a worker gets
    tool: str  # the MCP name, if not the function's
    tool_arguments: Mapping[str, Any]  # fixed over MCP
    wrap: str  # over MCP, the key that holds a result which is not an object
    empty: str  # over MCP, what to say in place of an empty result
    uri: str  # also a resource; `{name}` stands for a parameter
    refused: Callable[[Any], bool]  # whether a result means "no"
    view: Callable[[Any], str | bytes]  # for people; text is made safe for a terminal, bytes are not touched
    text: bool  # print the view when piped too, unless --json is given
    passthrough: bool  # the result is a child's exit status
    long_lists: bool  # every field of the result is a list that may not fit in memory
    redraw: bool  # when the result is an iterator, each item replaces the last on a terminal
    live: Callable[[Any], bool]  # whether an item is only for a terminal, where it stays below the others


class Verb(Generic[P, R]):
    """An operation. Call it with a plane first, as the function it wraps."""

    def __init__(self, function: Callable[Concatenate[Any, P], R], traits: Traits) -> None:
        self.function = function
        self.traits = traits
        self.name = traits.get("name") or function.__name__.rstrip("_").replace("_", "-")
        self.tool = traits.get("tool") or self.name.replace("-", "_")
        self.__doc__ = self.doc = inspect.getdoc(function) or ""

    def __call__(self, plane: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(plane, *args, **kwargs)

    @property
    def summary(self) -> str:
        """The first paragraph of the help, on one line."""
        return " ".join(self.doc.split("\n\n")[0].split())

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return get_type_hints(self.function, localns={"Plane": object}, include_extras=True)

    @property
    def result(self) -> Any:
        return self._hints["return"]

    @cached_property
    def fields(self) -> list[Field]:
        fields = []
        for parameter in list(inspect.signature(self.function).parameters.values())[1:]:
            hint = self._hints[parameter.name]
            kind, param = get_args(hint)[:2] if get_origin(hint) is Annotated else (hint, Param())
            positional = parameter.kind is not parameter.KEYWORD_ONLY
            fields.append(Field(parameter.name, kind, param, parameter.default, positional))
        return fields

    def parse(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Keyword arguments for the function, from plain data. A null stands for the default."""
        fields = {field.name: field for field in self.fields}
        if unknown := arguments.keys() - fields.keys():
            hint = nearest(min(unknown), fields) if fields else "It takes none."
            raise InvalidInput(f"{self.name} has no argument {min(unknown)!r}", hint=hint)
        check_depth(arguments, "the request")
        given = {name: value for name, value in arguments.items() if value is not None}
        for field in self.fields:
            if field.required and field.name not in given:
                raise InvalidInput(f"{self.name} needs {field.name!r}", hint=field.param.help)
        return {
            name: load(value, fields[name].type, source=name.rstrip("_")) for name, value in given.items()
        }


def operation(**traits: Unpack[Traits]) -> Callable[[Callable[Concatenate[Any, P], R]], Verb[P, R]]:
    """Declare a function as an operation: its signature is the request, and its docstring the help."""
    return lambda function: Verb(function, traits)
