"""Models to plain data and back. Loading is strict: nothing is coerced and no key is ignored."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import nullcontext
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
from cattrs.strategies import configure_union_passthrough

from interlock.errors import InterlockError, InvalidInput, nearest

T = TypeVar("T")
Hook = Callable[[Any, Any], Any]

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 64
MAX_PROBLEMS = 5  # named in one error
OMIT_DEFAULT = {"omit_default": True}  # field metadata: leave the field out of output while it is the default

_SCALAR_NAMES = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}
_PLAIN = frozenset((*_SCALAR_NAMES, NoneType))
_CONTAINERS = (dict, list, Mapping)


def _mismatch(wanted: str, value: object) -> ValueError:
    return ValueError(f"expected {wanted}, not {json.dumps(value, default=str)[:60]}")


def _scalar(value: Any, kind: Any) -> Any:
    if kind not in _SCALAR_NAMES:  # cattrs sends subclasses here too, and a StrEnum is one
        return _choice(kind)(value, kind)
    if type(value) is kind or (kind is str and isinstance(value, str)):
        return value
    if kind is float and type(value) is int:
        return float(value)
    if kind is int and type(value) is float and value.is_integer():  # as JSON Schema has it
        return int(value)
    raise _mismatch(_SCALAR_NAMES[kind], value)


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


class _Problems(ValueError):
    """What is wrong inside a value, as (where, what) pairs. `where` is like `.operations[0].access`."""

    def __init__(self, found: list[tuple[str, str]]) -> None:
        super().__init__(found)
        self.found = found


def _problems(error: Exception, where: str = "") -> list[tuple[str, str]]:
    if isinstance(error, _Problems):
        return [(where + inner, what) for inner, what in error.found]
    return [
        (where, f"{error.message}. {error.hint}".strip() if isinstance(error, InterlockError) else str(error))
    ]


def _load_each(items: Iterable[tuple[Any, Any]], kind: Any, hook: Hook) -> list[Any]:
    """Load (index or key, item) pairs. It stops at `MAX_PROBLEMS`, as a list may have millions."""
    loaded: list[Any] = []
    problems: list[tuple[str, str]] = []
    for at, item in items:
        try:
            loaded.append(hook(item, kind))
        except Exception as error:
            problems += _problems(error, f"[{at!r}]")
            if len(problems) >= MAX_PROBLEMS:
                break
    if problems:
        raise _Problems(problems)
    return loaded


def _mapping(kind: Any, converter: cattrs.Converter) -> Hook:
    key_type, item_type = get_args(kind)
    load_key, load_item = converter.get_structure_hook(key_type), converter.get_structure_hook(item_type)

    def hook(value: Any, _: Any) -> Any:
        if not isinstance(value, dict | Mapping):
            raise _mismatch("an object", value)
        keys = [load_key(key, key_type) for key in value]
        return dict(zip(keys, _load_each(value.items(), item_type, load_item), strict=True))

    return hook


def _sequence(kind: Any, converter: cattrs.Converter) -> Hook:
    item_type, container = get_args(kind)[0], tuple if get_origin(kind) is tuple else list
    load_item = converter.get_structure_hook(item_type)

    def hook(value: Any, _: Any) -> Any:
        if not isinstance(value, list | tuple):
            raise _mismatch("a list", value)
        return container(_load_each(enumerate(value), item_type, load_item) if value else ())

    return hook


def _model(kind: Any, converter: cattrs.Converter) -> Hook:
    """A model may define `reshape(data)`, to expand a shorthand, and `aliases()`, the keys that it takes."""
    fields = {field.name: field for field in attrs.fields(attrs.resolve_types(kind))}
    types = {name: field.type for name, field in fields.items()}
    nullable = {name for name, field in fields.items() if _takes_null(field)}
    required = [name for name, field in fields.items() if field.init and field.default is attrs.NOTHING]
    reshape = getattr(kind, "reshape", None)
    # Hooks are looked up on first use: cattrs's generated code for a model costs more than a command saves.
    hook_for = cache(lambda name: converter.get_structure_hook(types[name]))
    # Most values are scalars of the very type that their field takes, and need no hook.
    scalars = {
        name: _PLAIN.intersection(get_args(t) if isinstance(t, UnionType) else [t])
        for name, t in types.items()
    }

    def hook(value: Any, _: Any) -> Any:
        if isinstance(value, kind):
            return value
        value = reshape(value) if reshape else value
        if not isinstance(value, dict):
            raise _mismatch("an object", value)
        given, problems = {}, []
        for name, item in value.items():
            if name not in types:
                if unknown := value.keys() - types.keys() - {"$schema"}:
                    known = [*fields, *getattr(kind, "aliases", list)()]
                    raise ValueError(f"unknown field {min(unknown)!r}. {nearest(min(unknown), known)}")
            elif item is not None or name in nullable:  # elsewhere, a null stands for the default
                try:
                    given[name] = item if type(item) in scalars[name] else hook_for(name)(item, types[name])
                except Exception as error:
                    problems += _problems(error, f".{name}")
        problems += [(f".{name}", "this field is required") for name in required if name not in value]
        if problems:
            raise _Problems(problems)
        return kind(**given)

    return hook


def _takes_null(field: "attrs.Attribute[Any]") -> bool:
    return field.default is attrs.NOTHING or NoneType in get_args(field.type)


def _is_choice(kind: Any) -> bool:
    return get_origin(kind) is Literal or (isinstance(kind, type) and issubclass(kind, Enum))


def _is_mapping(kind: Any) -> bool:
    return getattr(get_origin(kind), "__name__", "") in ("dict", "Mapping") and len(get_args(kind)) == 2


def _is_sequence(kind: Any) -> bool:
    origin = get_origin(kind)
    return getattr(origin, "__name__", "") in ("list", "Sequence") or (
        origin is tuple and get_args(kind)[-1] is ...
    )


# Our hooks say where a fault is, because cattrs's detailed validation collects faults without limit.
converter = cattrs.Converter(detailed_validation=False)
configure_union_passthrough(str | int | float | bool, converter)
for _kind in _SCALAR_NAMES:
    converter.register_structure_hook(_kind, _scalar)
converter.register_structure_hook(Path, _path)
converter.register_structure_hook_factory(_is_choice, _choice)
converter.register_structure_hook_factory(_is_sequence, _sequence)
converter.register_structure_hook_factory(_is_mapping, _mapping)
converter.register_structure_hook_factory(attrs.has, _model)


@overload
def load(data: object, kind: type[T], *, source: str = "") -> T: ...
@overload
def load(data: object, kind: Any, *, source: str = "") -> Any: ...
def load(data: object, kind: Any, *, source: str = "") -> Any:
    """Build a `kind` from plain data, or say what is wrong and where."""
    try:
        return converter.structure(data, kind)
    except Exception as error:
        problems = [f"{where.lstrip('.')}: {what}" if where else what for where, what in _problems(error)]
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
        outer, level = level, []
        for value in outer:
            if type(value) not in _PLAIN and isinstance(value, _CONTAINERS):
                level += value if isinstance(value, list) else value.values()
        if not level:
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


def pretty_list(items: Iterable[object]) -> Iterator[bytes]:
    """What `pretty` gives for a list, a few items at a time, and without the last line break."""
    rest, before = iter(items), b"["
    while page := list(islice(rest, 100)):
        yield before + pretty(page)[1:-3]
        before = b","
    yield b"[]" if before == b"[" else b"\n]"


def pretty_lists(lists: Mapping[str, Iterable[object]]) -> Iterator[bytes]:
    """What `pretty` gives for an object of lists, a few items at a time."""
    for number, (name, items) in enumerate(lists.items()):
        yield b"%b\n  %b: " % (b"," if number else b"{", json.dumps(name).encode())
        yield from (part.replace(b"\n", b"\n  ") for part in pretty_list(items))
    yield b"\n}\n"


def canonical(value: object) -> bytes:
    """The one encoding that digests and signatures are taken over."""
    return _sorted_json(value).encode(errors="backslashreplace")


def digest(value: object) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def stamp(seconds: float) -> str:
    """A timestamp whose text sorts as the time does."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")
