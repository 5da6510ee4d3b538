"""Recognising a shell command by which an agent would wave its own work through."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from interlock import Plane
from interlock_git.repo import Repo
from interlock_land.approval.waivers import ASK_TO_UNDO, FOR_A_PERSON, NOT_AS_THE_USER, waiving_flag
from interlock_work.agents import agent_at

_HERE_DOCUMENT = re.compile(r"(<<-?\s*['\"]?(\w+)['\"]?[^\n]*\n).*?(^[ \t]*\2$|\Z)", re.DOTALL | re.MULTILINE)
_RUNS_NEXT_WORD = re.compile(r"-\w*c|--command|eval")  # as in `bash -lc '...'`
_ONLY_PRINT = ("echo", "printf", "grep", "rg", "git")
_GUARDED = ("approve", "land", "pr", "test", "watch", "init", "undo", "ui", "run", "say", "comment")
_SEPARATORS = "();|&`\n"
_MAX_COMMAND = 100_000
_MAX_DEPTH = 4
_UNDO = "interlock undo"


def _commands(text: str, depth: int = 0) -> Iterator[list[str]]:
    """The words of each simple command."""
    lexer = shlex.shlex(text.replace("\\\n", ""), posix=True, punctuation_chars=_SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    tokens: list[str] = []
    with suppress(ValueError):  # an unclosed quote: the words before it still count
        tokens.extend(lexer)
    for separates, group in groupby(tokens, lambda token: bool(token) and not token.strip(_SEPARATORS)):
        if not separates and (words := list(group))[0] not in _ONLY_PRINT:
            yield words
            for flag, word in zip(words, words[1:] if depth < _MAX_DEPTH else (), strict=False):
                yield from _commands(word, depth + 1) if _RUNS_NEXT_WORD.fullmatch(flag) else ()


def _value(words: Sequence[str], flag: str, shortest: int) -> str | None:
    """What follows a flag, which may be shortened as on the command line. None if it is not given."""
    for word, following in zip(words, [*words[1:], ""], strict=True):
        name, equals, value = word.partition("=")
        if len(name) >= shortest and flag.startswith(name):
            return (value if equals else following) or name
    return None


def _waiver(plane: Plane, words: list[str], own: Sequence[Repo]) -> str | None:
    programs = [posixpath.basename(word) for word in words]
    rest = words[programs.index("interlock") + 1 :] if "interlock" in programs else []
    verb = next((word for word in rest if word in plane.host.verbs), None)
    if verb not in _GUARDED or not {"-h", "--help"}.isdisjoint(rest):
        return None
    if verb in ("approve", "ui", "say", "comment"):
        return f"interlock {verb}"
    if verb in ("watch", "run") and _value(rest, "--ui", 3):  # the page can approve
        return f"{verb} --ui"
    if verb == "init":  # it would rewrite the main checkout's settings
        return next((f"init {flag}" for flag in ("--test", "--setup") if _value(rest, flag, 5)), None)
    if verb == "undo" and "--dry-run" not in rest:
        with plane.read() as tx:
            if not any(agent.name in rest for each in own if (agent := agent_at(tx, each.root))):
                return _UNDO
    rest = [word for word in rest if word != "--all"]  # a flag of its own, not a short `--allow`
    test, no_test, allow = _value(rest, "--test", 4), _value(rest, "--no-test", 3), _value(rest, "--allow", 4)
    return waiving_flag(plane.settings, test=test, no_test=bool(no_test), allow=[allow] if allow else [])


def self_approval(plane: Plane, command: str, own: Sequence[Repo]) -> str | None:
    """Why an agent may not run a command, if so. Like all hooks, this stops a mistake and not an attacker."""
    if "interlock" not in command:
        return None
    commands = _commands(_HERE_DOCUMENT.sub(r"\1", command[:_MAX_COMMAND]))
    what = next(filter(None, (_waiver(plane, words, own) for words in commands)), None)
    if what == _UNDO:
        return f"`{what}` of another's work is for a person. {ASK_TO_UNDO}"
    if what in ("interlock say", "interlock comment"):
        return f"`{what}` is for a person. {NOT_AS_THE_USER}"
    return what and f"`{what}` is for a person. {FOR_A_PERSON}"
