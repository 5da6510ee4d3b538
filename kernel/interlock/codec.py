"""Models to plain data and back. Loading is strict: nothing is coerced and no key is ignored."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from enum import Enum
from functools import cache
from itertools import islice
from operator import attrgetter
from pathlib import Path, PurePath
from types import NoneType, UnionType
from typing import Any, BinaryIO, Literal, TypeVar, get_args, get_origin, overload

import attrs
import cattrs
from cattrs.cols import homogenous_tuple_structure_factory, list_structure_factory, mapping_structure_factory
from cattrs.gen import make_dict_structure_fn
from cattrs.strategies import configure_union_passthrough

from interlock.errors import InterlockError, InvalidInput, nearest

T = TypeVar("T")
Hook = Callable[[Any, Any], Any]

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 64
MAX_PROBLEMS = 5  # named in one error
OMIT_DEFAULT = {"omit_default": True}  # field metadata: leave the field out of output while it is the default

_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}
_PLAIN = frozenset((*_WORDS, NoneType))
_BOXES = (dict, list, Mapping)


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


def _path(value: Any, _: Any) -> Path:
    if not isinstance(value, str | PurePath) or "\0" in str(value):
        raise _mismatch("a path", value)
    return Path(value)


@cache
def _choice(kind: Any) -> Hook:
    options = {v: v for v in get_args(kind)} or {member.value: member for member in kind}

    def hook(value: Any, _: Any) -> Any:
        for form in (value, value.strip().lower()) if isinstance(value, str) else (value,):
            if isinstance(form, str | int | NoneType) and form in options:
                return options[form]
        raise ValueError(f"{value!r} is not allowed. {nearest(str(value), map(str, options))}")

    return hook


def _first_faults(items: Iterable[tuple[T, Any]], kind: Any) -> list[T]:
    """The places of the first few items that are no `kind`. Explaining all could take gigabytes."""

    def faulty(item: Any) -> bool:
        with suppress(Exception):
            converter.structure(item, kind)
            return False
        return True

    return list(islice((place for place, item in items if faulty(item)), MAX_PROBLEMS))


def _explaining_mapping(kind: Any, converter: cattrs.Converter) -> Hook:
    inner: Hook = mapping_structure_factory(kind, converter)

    def hook(value: Any, _: Any) -> Any:
        faults = _first_faults(value.items(), get_args(kind)[1])
        return inner({key: value[key] for key in faults} or value, kind)

    return hook


def _sequence(kind: Any, converter: cattrs.Converter) -> Hook:
    factory = homogenous_tuple_structure_factory if get_origin(kind) is tuple else list_structure_factory
    inner = factory(kind, converter)

    def hook(value: Any, _: Any) -> Any:
        if not isinstance(value, list | tuple):
            raise _mismatch("a list", value)
        if converter.detailed_validation and (faults := _first_faults(enumerate(value), get_args(kind)[0])):
            value = value[: faults[-1] + 1]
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
    types = {name: field.type for name, field in fields.items()}
    # Most values are scalars of the very type that their field takes, and need no reader.
    ready = {
        name: _PLAIN.intersection(get_args(t) if isinstance(t, UnionType) else [t])
        for name, t in types.items()
    }

    def hook(value: Any, _: Any) -> Any:
        if isinstance(value, kind):
            return value
        value = reshape(value) if reshape else value
        if not isinstance(value, dict):
            raise _mismatch("an object", value)
        given = {}
        for name, item in value.items():
            if name not in types:
                if unknown := value.keys() - types.keys() - {"$schema"}:
                    known = [*fields, *getattr(kind, "aliases", list)()]
                    raise ValueError(f"unknown field {min(unknown)!r}. {nearest(min(unknown), known)}")
            elif item is not None or name in nullable:  # elsewhere, a null stands for the default
                as_is = explaining or type(item) in ready[name]
                given[name] = item if as_is else reader(name)(item, types[name])
        return explaining(given, kind) if explaining else kind(**given)

    return hook


def _takes_null(field: "attrs.Attribute[Any]") -> bool:
    return field.default is attrs.NOTHING or NoneType in get_args(field.type)


def _is_choice(kind: Any) -> bool:
    return get_origin(kind) is Literal or (isinstance(kind, type) and issubclass(kind, Enum))


def _is_mapping(kind: Any) -> bool:
    return getattr(get_origin(kind), "__name__", "") in ("dict", "Mapping")


def _is_sequence(kind: Any) -> bool:
    origin = get_origin(kind)
    return getattr(origin, "__name__", "") in ("list", "Sequence") or (
        origin is tuple and get_args(kind)[-1] is ...
    )


@cache
def _converter(*, detailed: bool) -> cattrs.Converter:
    made = cattrs.Converter(detailed_validation=detailed)
    configure_union_passthrough(str | int | float | bool, made)
    for kind in _WORDS:
        made.register_structure_hook(kind, _scalar)
    made.register_structure_hook(Path, _path)
    made.register_structure_hook_factory(_is_choice, _choice)
    made.register_structure_hook_factory(_is_sequence, _sequence)
    made.register_structure_hook_factory(attrs.has, _model)
    if detailed:
        made.register_structure_hook_factory(_is_mapping, _explaining_mapping)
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
        message = f"{source or 'invalid input'}: {'; '.join(problems[:MAX_PROBLEMS])}"
        raise InvalidInput(
            message, hint="Correct it and try again; `interlock schema` lists the fields."
        ) from None


def _models_in(kind: Any) -> list[Any]:
    return [kind] if attrs.has(kind) else [model for part in get_args(kind) for model in _models_in(part)]


def narrowed(value: Any, model: Any) -> Any:
    """Without the fields that a subclass adds, as they could not be loaded as a `model`."""
    if isinstance(value, model):
        return _unwrapper(model)(value)
    if isinstance(value, dict):
        return {key: narrowed(item, model) for key, item in value.items()}
    return [narrowed(item, model) for item in value] if isinstance(value, list | tuple) else value


def _fields_of(kind: Any) -> Callable[[Any], Any]:
    fields = [field for field in attrs.fields(attrs.resolve_types(kind)) if field.init]
    nested = [(field.name, found[0]) for field in fields if len(found := _models_in(field.type)) == 1]
    names = [field.name for field in fields]
    values = attrgetter(*names, "__class__", "__class__")  # a tuple, however few the fields
    defaults: list[tuple[str, Any]] = [(f.name, f.default) for f in fields if f.metadata.get("omit_default")]
    omitted = [(name, d.factory() if hasattr(d, "factory") else d) for name, d in defaults]

    def unwrap(model: object) -> dict[str, Any]:
        data = dict(zip(names, values(model), strict=False))
        for name, declared in nested:
            if declared.__subclasses__():
                data[name] = narrowed(data[name], declared)
        for name, default in omitted:
            if getattr(model, name) == default:
                del data[name]
        return data

    return unwrap


_UNWRAPPERS: dict[Any, Callable[[Any], Any]] = {
    Enum: attrgetter("value"),
    Mapping: dict,
    bytes: lambda raw: raw.decode(errors="surrogateescape"),
    Set: lambda items: sorted(map(dump, items)),
    str | PurePath: str,
    Sequence: list,
}


@cache
def _unwrapper(kind: Any) -> Callable[[Any], Any]:
    if attrs.has(kind):
        return _fields_of(kind)
    for family, unwrap in _UNWRAPPERS.items():
        if issubclass(kind, family):
            return unwrap
    raise TypeError(f"a {kind.__name__} cannot be written as JSON")


def _unwrap(value: Any) -> Any:
    """The outermost layer of a value as plain data."""
    return _unwrapper(value.__class__)(value)


def dump(value: object) -> Any:
    """Plain data that `json` can write."""
    data: Any = value if type(value) in _PLAIN else _unwrap(value)
    if type(data) is dict:
        return {dump(key): dump(item) for key, item in data.items()}
    return [dump(item) for item in data] if type(data) is list else data


def encoder(**options: Any) -> Callable[[object], str]:
    """Writes what `dump` would give as compact JSON, several times faster, by making no copy first."""
    return json.JSONEncoder(separators=(",", ":"), default=_unwrap, check_circular=False, **options).encode


_sorted_json = encoder(sort_keys=True, ensure_ascii=False)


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
        boxes = [v for v in level if type(v) not in _PLAIN and isinstance(v, _BOXES)]
        if not (level := [child for v in boxes for child in (v if isinstance(v, list) else v.values())]):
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
    return _sorted_json(value).encode(errors="backslashreplace")


def digest(value: object) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def stamp(seconds: float) -> str:
    """A timestamp whose text sorts as the time does."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")
