"""Models to plain data and back. Loading is strict: nothing is coerced and no key is ignored."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from enum import Enum
from functools import cache
from pathlib import Path
from types import NoneType
from typing import Any, BinaryIO, Literal, TypeVar, get_args, get_origin, overload

import attrs
import cattrs
from cattrs.cols import homogenous_tuple_structure_factory, list_structure_factory
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn
from cattrs.strategies import configure_union_passthrough

from interlock.errors import InterlockError, InvalidInput, nearest

T = TypeVar("T")
Hook = Callable[[Any, Any], Any]

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 64
OMIT_DEFAULT = {"omit_default": True}  # field metadata: leave the field out of output while it is the default

_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


def _mismatch(wanted: str, value: object) -> ValueError:
    return ValueError(f"expected {wanted}, not {json.dumps(value, default=str)[:60]}")


def _scalar(value: Any, kind: Any) -> Any:
    if kind not in _WORDS:  # cattrs sends subclasses here too, and a StrEnum is one
        return _choice(kind)(value, kind)
    if type(value) is kind or (kind is str and isinstance(value, str)):
        return value
    if kind is float and type(value) is int:
        return float(value)
    if kind is int and type(value) is float and value.is_integer():  # as JSON Schema has it
        return int(value)
    raise _mismatch(_WORDS[kind], value)


@cache
def _choice(kind: Any) -> Hook:
    options = {v: v for v in get_args(kind)} or {member.value: member for member in kind}

    def hook(value: Any, _: Any) -> Any:
        for form in (value, value.strip().lower()) if isinstance(value, str) else (value,):
            if isinstance(form, str | int | NoneType) and form in options:
                return options[form]
        raise ValueError(f"{value!r} is not allowed. {nearest(str(value), map(str, options))}")

    return hook


def _sequence(kind: Any, converter: cattrs.Converter) -> Hook:
    factory = homogenous_tuple_structure_factory if get_origin(kind) is tuple else list_structure_factory
    inner = factory(kind, converter)

    def hook(value: Any, _: Any) -> Any:
        if not isinstance(value, list | tuple):
            raise _mismatch("a list", value)
        return inner(value, kind)

    return hook


def _model(kind: Any, converter: cattrs.Converter) -> Hook:
    """A model may define `reshape(data)`, to expand a shorthand, and `aliases()`, the keys that it takes."""
    fields = {field.name: field for field in attrs.fields(attrs.resolve_types(kind))}
    nullable = {name for name, field in fields.items() if _takes_null(field)}
    explaining: Any = converter.detailed_validation and make_dict_structure_fn(kind, converter)
    reshape = getattr(kind, "reshape", None)
    # Found as fields are met: generating code for a whole model costs more than a command's use of it.
    reader = cache(lambda name: converter.get_structure_hook(fields[name].type))

    def hook(value: Any, _: Any) -> Any:
        if isinstance(value, kind):
            return value
        value = reshape(value) if reshape else value
        if not isinstance(value, dict):
            raise _mismatch("an object", value)
        if unknown := value.keys() - fields.keys() - {"$schema"}:
            known = [*fields, *getattr(kind, "aliases", list)()]
            raise ValueError(f"unknown field {min(unknown)!r}. {nearest(min(unknown), known)}")
        # Elsewhere, a null stands for the default.
        given = [(k, v) for k, v in value.items() if k != "$schema" and (v is not None or k in nullable)]
        if explaining:
            return explaining(dict(given), kind)
        return kind(**{k: reader(k)(v, fields[k].type) for k, v in given})

    return hook


def _takes_null(field: "attrs.Attribute[Any]") -> bool:
    return field.default is attrs.NOTHING or NoneType in get_args(field.type)


def _plain_model(kind: Any, converter: cattrs.Converter) -> Callable[[Any], Any]:
    omitted: dict[str, Any] = {
        field.name: cattrs.override(omit_if_default=True)
        for field in attrs.fields(kind)
        if field.metadata.get("omit_default")
    }
    return make_dict_unstructure_fn(kind, converter, **omitted)


def _is_choice(kind: Any) -> bool:
    return get_origin(kind) is Literal or (isinstance(kind, type) and issubclass(kind, Enum))


def _is_sequence(kind: Any) -> bool:
    origin = get_origin(kind)
    return getattr(origin, "__name__", "") in ("list", "Sequence") or (
        origin is tuple and get_args(kind)[-1] is ...
    )


@cache
def _converter(*, detailed: bool) -> cattrs.Converter:
    overrides: Any = {tuple: list, set: sorted, frozenset: sorted}
    made = cattrs.Converter(unstruct_collection_overrides=overrides, detailed_validation=detailed)
    configure_union_passthrough(str | int | float | bool, made)
    for kind in _WORDS:
        made.register_structure_hook(kind, _scalar)
    made.register_structure_hook_factory(_is_choice, _choice)
    made.register_structure_hook_factory(_is_sequence, _sequence)
    made.register_structure_hook_factory(attrs.has, _model)
    made.register_unstructure_hook_factory(attrs.has, _plain_model)
    made.register_unstructure_hook(bytes, lambda raw: raw.decode(errors="surrogateescape"))
    return made


converter = _converter(detailed=False)  # quicker to compile and to run, but it cannot say where a fault is


def _explain(error: BaseException, _: Any) -> str:
    if isinstance(error, KeyError):
        return "this field is required"
    if isinstance(error, InterlockError):
        return f"{error.message}. {error.hint}".strip()
    return "expected an object" if isinstance(error, AttributeError) else str(error)


@overload
def load(data: object, kind: type[T], *, source: str = "") -> T: ...
@overload
def load(data: object, kind: Any, *, source: str = "") -> Any: ...
def load(data: object, kind: Any, *, source: str = "") -> Any:
    """Build a `kind` from plain data, or say what is wrong and where."""
    with suppress(Exception):
        return converter.structure(data, kind)
    try:
        return _converter(detailed=True).structure(data, kind)
    except (cattrs.BaseValidationError, ValueError, TypeError, AttributeError) as error:
        found = (line.rpartition(" @ $") for line in cattrs.transform_error(error, format_exception=_explain))
        problems = [f"{where.lstrip('.')}: {what}" if where else what for what, _, where in found]
        message = f"{source or 'invalid input'}: {'; '.join(problems[:5])}"
        raise InvalidInput(
            message, hint="Correct it and try again; `interlock schema` lists the fields."
        ) from None


def dump(value: object) -> Any:
    """Plain data that `json` can write."""
    return converter.unstructure(value)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} appears twice")
        found[key] = value
    return found


def _finite(word: str) -> float:
    if not math.isfinite(number := float(word)):
        raise ValueError(f"{word[:30]} is not a finite number")
    return number


def check_depth(data: object, source: str) -> None:
    level = [data]
    for _ in range(MAX_DEPTH):
        nested = (v.values() if isinstance(v, Mapping) else v for v in level if isinstance(v, Mapping | list))
        if not (level := [child for children in nested for child in children]):
            return
    raise InvalidInput(f"{source} nests deeper than {MAX_DEPTH} levels", hint="Flatten it.")


def parse_json(raw: bytes | str, source: str) -> Any:
    """JSON as people save it: any UTF encoding, with or without a BOM."""
    try:
        data = json.loads(raw, object_pairs_hook=_unique, parse_constant=_finite, parse_float=_finite)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{source} is not valid JSON: {error}", hint="Correct it and try again.") from None
    check_depth(data, source)
    return data


def read_json(source: Path | BinaryIO) -> Any:
    path = source if isinstance(source, Path) else source.name
    try:
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}", hint="Check the path.") from None
    if len(raw) > MAX_BYTES:
        raise InvalidInput(f"{path} is larger than {MAX_BYTES >> 20} MiB", hint="Split it.")
    return parse_json(raw, str(path))


def pretty(value: object) -> bytes:
    """JSON for files and pipes. A file name that is not UTF-8 is written with JSON's own escapes."""
    return json.dumps(dump(value), indent=2, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def canonical(value: object) -> bytes:
    """The one encoding that digests and signatures are taken over."""
    text = json.dumps(dump(value), sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return text.encode(errors="backslashreplace")


def digest(value: object) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def stamp(seconds: float) -> str:
    """A timestamp whose text sorts as the time does."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")
