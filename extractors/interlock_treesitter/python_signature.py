"""Python signatures as `ast.unparse` prints their parts. The Python profile names this formatter."""

import ast
import warnings
from functools import lru_cache


@lru_cache(maxsize=2048)  # the versions of a file share most signatures
def format_signature(text: str) -> str | None:
    """`name(a: int, b: str='x', *args, k=1, **kw)->Ret`, or None if this interpreter cannot parse it."""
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
