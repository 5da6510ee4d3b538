"""The real parsers of languages whose grammars here are lenient. A `merge.toml` names its validator."""

import tomllib
import warnings


def python(source: bytes) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, "", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error.msg
    except (ValueError, RecursionError, MemoryError):
        return "the compiler cannot read it"
    return None


def toml(source: bytes) -> str | None:
    try:
        tomllib.loads(source.decode(errors="replace"))
    except (ValueError, RecursionError) as error:
        return str(error).partition(" (at ")[0]
    return None
