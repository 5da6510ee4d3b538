"""JSON Schemas, derived from the models."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import attrs

from interlock.codec import dump
from interlock.operations import Field

Schema = dict[str, Any]

_SCALARS: dict[Any, str] = {
    str: "string",
    bytes: "string",
    Path: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    NoneType: "null",
}


def _model(kind: Any) -> Schema:
    """A model with a `reshape` shorthand may define `widen(schema)`, to describe that too."""
    fields = attrs.fields(attrs.resolve_types(kind))
    schema: Schema = {
        "type": "object",
        "properties": {field.name: type_schema(field.type) for field in fields},
        "required": [field.name for field in fields if field.default is attrs.NOTHING],
    }
    if vars(kind).get("__doc__"):
        schema["description"] = inspect.cleandoc(kind.__doc__).split("\n\n")[0]
    return kind.widen(schema) if hasattr(kind, "widen") else schema


def type_schema(kind: Any) -> Schema:
    """A self-contained schema: no references, which not every MCP host follows."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin in _SCALARS:
        return {"type": _SCALARS[origin]}
    if origin in (Union, UnionType):
        return {"anyOf": [type_schema(argument) for argument in arguments]}
    if origin is Literal or (isinstance(kind, type) and issubclass(kind, Enum)):
        values = list(arguments) or [member.value for member in kind]
        return {"enum": values} | ({"type": "string"} if all(isinstance(v, str) for v in values) else {})
    if origin is Iterator:
        return type_schema(arguments[0])
    if origin is tuple and arguments[-1] is not ...:
        return {"type": "array", "prefixItems": [type_schema(argument) for argument in arguments]}
    if origin in (list, tuple, set, frozenset, Sequence):
        return {"type": "array", "items": type_schema(arguments[0])}
    if origin in (dict, Mapping):
        values_schema = type_schema(arguments[1]) if arguments else {}
        return {"type": "object"} | ({"additionalProperties": values_schema} if values_schema else {})
    return _model(kind) if attrs.has(kind) else {}


def request_schema(fields: Iterable[Field]) -> Schema:
    properties, required = {}, []
    for field in fields:
        schema = type_schema(field.type)
        if field.default is None and len(options := schema.get("anyOf", ())) == 2:
            schema = next(option for option in options if option != {"type": "null"})
        if field.param.help:
            schema["description"] = field.param.help
        if field.required:
            required.append(field.name)
        elif field.default is not None:
            schema["default"] = dump(field.default)
        properties[field.name] = schema
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
