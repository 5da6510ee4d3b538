"""Random programs and edits to them. Every name is unique, so a test can tell where each came from."""

import copy
import json
import re
from itertools import count

import attrs


@attrs.define
class Statement:
    """A call, or with a body a block: `def` at the top, `if` below."""

    name: str
    arguments: list[str]
    body: list["Statement"] | None = None
    comment: str | None = None
    spread: bool = False  # one argument to a line

    def walk(self):
        yield self
        for inner in self.body or ():
            yield from inner.walk()


class Author:
    def __init__(self, random, prefix):
        self.random = random
        self._names = (f"{prefix}{n}" for n in count())

    def name(self):
        return next(self._names)

    def statement(self, depth):
        arguments = [self.name() for _ in range(self.random.randrange(1, 4))]
        is_block = depth == 0 or (depth < 3 and self.random.random() < 0.3)
        body = [self.statement(depth + 1) for _ in range(self.random.randrange(1, 4))] if is_block else None
        comment = self.name() if self.random.random() < 0.2 else None
        return Statement(self.name(), arguments, body, comment, self.random.random() < 0.2)

    def program(self):
        return Statement("", [], [self.statement(0) for _ in range(self.random.randrange(1, 4))])

    def edited(self, program):
        program = copy.deepcopy(program)
        for _ in range(self.random.randrange(1, 4)):
            block = self.random.choice([each for each in program.walk() if each.body])
            self._edit(block.body, is_top=block is program)
        return program

    def _edit(self, body, is_top):
        random = self.random
        at = random.randrange(len(body))
        target = body[at]
        match random.choice(
            ["add", "add", "extend", "extend", "drop", "cut", "rename", "wrap", "move", "style", "note"]
        ):
            case "add":
                body.insert(random.randrange(len(body) + 1), self.statement(0 if is_top else 2))
            case "extend":
                target.arguments.append(self.name())
            case "drop" if len(body) > 1:
                del body[at]
            case "cut" if len(target.arguments) > 1:
                del target.arguments[random.randrange(len(target.arguments))]
            case "rename":
                target.arguments[random.randrange(len(target.arguments))] = self.name()
            case "wrap" if not is_top:
                body[at : at + 2] = [Statement(self.name(), [self.name()], body[at : at + 2])]
            case "move":
                body.insert(random.randrange(len(body)), body.pop(at))
            case "style":
                target.spread = not target.spread
            case "note":
                target.comment = self.name()


@attrs.frozen
class Syntax:
    comment: str
    function: str
    condition: str
    closing: str = "}"
    end: str = ""
    preamble: str = ""
    trailing: str = ","
    parameter: str = "%s"

    def render(self, program):
        return self.preamble + "\n".join("".join(self._lines(each, "")) for each in program.body)

    def _lines(self, statement, indent):
        names = [name if indent else self.parameter % name for name in statement.arguments]
        inside = ", ".join(names)
        if statement.spread:
            inside = ",".join(f"\n{indent}    {name}" for name in names)
            inside += f"{self.trailing}\n{indent}"
        call = f"{statement.name}({inside})"
        if statement.comment:
            yield f"{indent}{self.comment} {statement.comment}\n"
        if statement.body is None:
            yield f"{indent}{call}{self.end}\n"
            return
        yield f"{indent}{(self.condition if indent else self.function) % call}\n"
        for inner in statement.body:
            yield from self._lines(inner, indent + "    ")
        if self.closing:
            yield f"{indent}{self.closing}\n"


def _data(statement):
    nested = {inner.name: _data(inner) for inner in statement.body or ()}
    return nested | {"values": statement.arguments}


def _yaml(statement, indent=""):
    lines = "".join(
        f"{indent}# {inner.comment}\n" * bool(inner.comment)
        + f"{indent}{inner.name}:\n{_yaml(inner, indent + '  ')}"
        for inner in statement.body or ()
    )
    return lines + f"{indent}values: [{', '.join(statement.arguments)}]\n"


def _markup(statement, indent=""):
    text = ""
    for inner in statement.body or ():
        attributes = "".join(f' {name}=""' for name in inner.arguments)
        text += f"{indent}<!-- {inner.comment} -->\n" * bool(inner.comment)
        text += (
            f'{indent}<div id="{inner.name}"{attributes}>\n{_markup(inner, indent + "  ")}{indent}</div>\n'
        )
    return text


def _blocks(statement, comment, opening, values, comment_end="", indent=""):
    text = ""
    for inner in statement.body or ():
        text += f"{indent}{comment} {inner.comment}{comment_end}\n" * bool(inner.comment)
        text += f"{indent}{opening % inner.name}\n{indent}  {values % ', '.join(inner.arguments)}\n"
        text += _blocks(inner, comment, opening, values, comment_end, indent + "  ") + f"{indent}}}\n"
    return text


RENDERERS = {
    "py": Syntax("#", "def %s:", "if %s:", closing="").render,
    "ts": Syntax("//", "function %s {", "if (%s) {", end=";").render,
    "go": Syntax("//", "func %s {", "if %s {", preamble="package main\n\n").render,
    "rb": Syntax("#", "def %s", "if %s", closing="end", trailing="").render,
    "kt": Syntax("//", "fun %s {", "if (%s) {", parameter="%s: Int").render,
    "swift": Syntax("//", "func %s {", "if %s {", trailing="", parameter="%s: Int").render,
    "scala": Syntax("//", "def %s = {", "if (%s) {", parameter="%s: Int").render,
    "dart": Syntax("//", "void %s {", "if (%s) {", end=";").render,
    "php": Syntax("//", "function %s {", "if (%s) {", end=";", preamble="<?php\n\n", parameter="$%s").render,
    "ex": Syntax("#", "def %s do", "if %s do", closing="end", trailing="").render,
    "xml": lambda program: f"<top>\n{_markup(program, '  ')}</top>\n",
    "html": _markup,
    "tf": lambda program: re.sub(
        r"(?m)^(\w+) = ", r'module "\1" ', _blocks(program, "#", "%s = {", "values = [%s]")
    ),
    "css": lambda program: _blocks(program, "/*", ".%s {", "values: %s;", " */"),
    "json": lambda program: json.dumps(_data(program), indent=2) + "\n",
    "yaml": _yaml,
}
