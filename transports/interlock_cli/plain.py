"""Reads a plainly spelt command without typer, whose import is a fifth of a short command.

Help, completion, shortened options and every usage error are left to typer.
"""

from collections.abc import Sequence
from typing import Any

from interlock.host import Host
from interlock.operations import Verb
from interlock_cli.calling import GLOBALS, flag_of, shape

Values = dict[str, Any]
Options = dict[str, tuple[Values, str, Any]]  # by flag: where its value goes, under what name, and its type


def _take_option(words: list[str], known: Options) -> bool:
    """Move the option that `words` starts with to its place, if it is a known one in good form."""
    flag, equals, value = words.pop(0).partition("=")
    if flag not in known:
        return False
    values, name, kind = known[flag]
    item, many = shape(kind)
    if item is bool:
        values[name] = True
        return not equals
    value = value if equals or not words else words.pop(0)
    values[name] = [*(values.get(name) or ()), value] if many else value
    return bool(value)


def read_plainly(host: Host, argv: Sequence[str]) -> tuple[Verb[..., Any], Values, Values] | None:
    """The arguments for `call`, or None if typer must read this."""
    words, values = list(argv), Values()
    options: Values = {name: False if kind is bool else None for name, (kind, _) in GLOBALS.items()}
    known: Options = {f"--{name}": (options, name, kind) for name, (kind, _) in GLOBALS.items()}
    while words and words[0].startswith("-"):
        if not _take_option(words, known):
            return None
    if not words or words[0] not in host.verbs:
        return None
    verb = host.verb(words.pop(0))
    named = [field for field in verb.fields if not field.positional and field.default is not True]
    known = {"--out": (options, "out", str)} | {flag_of(f): (values, f.name, f.type) for f in named} | known
    waiting = [field for field in verb.fields if field.positional]
    if verb.traits.get("passthrough") or any(shape(field.type)[1] for field in waiting[:-1]):
        return None
    while words:
        if waiting and (words[0] == "-" or not words[0].startswith("-")):
            if shape(waiting[0].type)[1]:
                values.setdefault(waiting[0].name, []).append(words.pop(0))
            else:
                values[waiting.pop(0).name] = words.pop(0)
        elif not _take_option(words, known):
            return None
    return None if any(f.required and f.name not in values for f in verb.fields) else (verb, values, options)
