"""Tests that stand in a source file: Rust's test modules, and the examples in documentation."""

import posixpath
import re

import attrs

from interlock import Plane
from interlock.syntax import Definition
from interlock_merge.results import Tier


@attrs.frozen
class _Syntax:
    example: bytes  # a pattern for the whole lines of documentation that hold an example
    attribute: bytes = b""  # a pattern for what marks a definition as a test
    always_has: tuple[bytes, ...] = ()  # a file with none of these has no tests


_BY_SUFFIX = {
    ".py": _Syntax(
        rb"(?ms)^[ \t]*[rRuU]?(\"\"\"|''')(?:(?!\1).)*>>> (?:(?!\1).)*\1[ \t\r]*\n", always_has=(b">>> ",)
    ),
    ".rs": _Syntax(
        rb"(?m)^[ \t]*//[/!] ?```.*\n(?:[ \t]*//[/!].*\n)*?[ \t]*//[/!] ?```[ \t\r]*\n",
        rb"(?:\s*(?://.*|#\[.*\]))*?\s*#\[(?:cfg\((?:all\()?test\b|(?:\w+::)*test\b)",
        (b"test", b"```"),
    ),
}


@attrs.frozen
class _Test:
    lines: range  # from 0
    documents: str = ""  # the definition that an example belongs to


def _find(plane: Plane, path: str, content: bytes) -> list[_Test]:
    syntax = _BY_SUFFIX.get(posixpath.splitext(path)[1])
    if not (syntax and any(each in content for each in syntax.always_has)):
        return []
    extractor, lines = plane.extractor(path), content.split(b"\n")
    definitions = extractor.outline(content).definitions if extractor else ()
    found = [
        _Test(range(each.start_line - 1, each.end_line))
        for each in definitions
        if syntax.attribute
        and re.match(syntax.attribute, b"\n".join(lines[each.start_line - 1 : each.end_line]))
    ]
    for example in re.finditer(syntax.example, content):
        first = content.count(b"\n", 0, example.start())
        owners = around(definitions, first + 1)
        found.append(
            _Test(range(first, first + example[0].count(b"\n")), owners[-1].qualified if owners else "")
        )
    return found


def around(definitions: tuple[Definition, ...], line: int) -> list[Definition]:
    """The definitions that hold a line, outermost first."""
    return [each for each in definitions if each.start_line <= line <= each.end_line]


def _without(content: bytes, tests: list[_Test]) -> bytes:
    dropped = {line for test in tests for line in test.lines}
    return b"\n".join(line for at, line in enumerate(content.split(b"\n")) if at not in dropped)


def can_hold_tests(path: str) -> bool:
    return posixpath.splitext(path)[1] in _BY_SUFFIX


def without_tests(plane: Plane, path: str, content: bytes) -> bytes:
    return _without(content, _find(plane, path, content))


def tests_in(plane: Plane, path: str, content: bytes) -> list[bytes]:
    """The text of each test that is not inside another."""
    lines, found = content.split(b"\n"), [test.lines for test in _find(plane, path, content)]
    outer = [one for one in found if not any(one != other and one.start in other[1:] for other in found)]
    return [b"\n".join([*lines[each.start : each.stop], b""]) for each in outer]


def with_tests(plane: Plane, path: str, *, code: bytes, tests: bytes) -> bytes:
    """The code of one version of a file, with the tests of another. An example goes with its definition."""
    if sorted(tests_in(plane, path, code)) == sorted(tests_in(plane, path, tests)):
        return code
    from interlock_merge.files import merge_file  # slow to load, and most landings need none

    extractor, found = plane.extractor(path), _find(plane, path, tests)
    defined = {"", *(each.qualified for each in (extractor.outline(code).definitions if extractor else ()))}
    wanted = _without(tests, [test for test in found if test.documents not in defined])
    merged = merge_file(plane, path, _without(tests, found), wanted, without_tests(plane, path, code))
    return code if merged.tier is Tier.CONFLICT else merged.content
