"""Python signatures as `ast.unparse` prints their parts. The Python profile names this formatter."""

import ast
import re
import warnings
from functools import lru_cache

# Most signatures are made of parts that `ast` would print as they stand, and parsing those is wasted.
_NAME = r"[A-Za-z_]\w*+"
_PATH = rf"{_NAME}(?:\.{_NAME})*+"
_TYPE = rf"{_PATH}(?: \| {_PATH}|\[{_PATH}(?:(?:, | \| ){_PATH})*+\])*+"
_PARAMETER = re.compile(
    rf"\s*+(\*|\*{{0,2}}{_NAME})(: {_TYPE})?(?: ?= ?({_PATH}|0|[1-9]\d*+))?\s*+(?:,\s*+|\Z)", re.ASCII
)
_HEADER = re.compile(rf"({_NAME})\(([^()]*+)\)(->{_TYPE})?", re.ASCII)


def format_signature(text: str) -> str | None:
    """`name(a: int, b: str='x', *args, k=1, **kw)->Ret`, or None if this interpreter cannot parse it."""
    return _as_it_stands(text) or _by_parsing(text)


def _as_it_stands(text: str) -> str | None:
    if not (header := _HEADER.fullmatch(text)):
        return None
    inner, at, parts, positional = header[2].strip(), 0, [], True
    while found := _PARAMETER.match(inner, at):
        name, annotation, default = found.groups("")
        positional &= not name.startswith("*")
        if not (positional and name in ("self", "cls")):
            parts.append(name + annotation + (default and f"={default}"))
        at = found.end()
    return f"{header[1]}({', '.join(parts)}){header[3] or ''}" if at == len(inner) else None


@lru_cache(maxsize=2048)  # the versions of a file share most signatures
def _by_parsing(text: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # such as a bad escape in a default
            function = ast.parse(f"def {text}: pass").body[0]
        assert isinstance(function, ast.FunctionDef)
        result = f"->{ast.unparse(function.returns)}" if function.returns else ""
        return f"{function.name}({', '.join(_parameters(function.args))}){result}"
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _parameters(arguments: ast.arguments) -> list[str]:
    plain = arguments.posonlyargs + arguments.args
    defaults = [None] * (len(plain) - len(arguments.defaults)) + list(arguments.defaults)
    parts = [_one(a, d) for a, d in zip(plain, defaults, strict=True) if a.arg not in ("self", "cls")]
    if arguments.vararg or arguments.kwonlyargs:
        parts.append("*" + (_one(arguments.vararg) if arguments.vararg else ""))
    parts += map(_one, arguments.kwonlyargs, arguments.kw_defaults)
    if arguments.kwarg:
        parts.append("**" + _one(arguments.kwarg))
    return parts


def _one(argument: ast.arg, default: ast.expr | None = None) -> str:
    return ast.unparse(argument) + (f"={ast.unparse(default)}" if default else "")
