"""Writes docs/reference.md from the declared operations."""

from pathlib import Path

from interlock import Plane, dump
from interlock.operations import Field, Verb
from interlock_cli.commands import flag_of

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
HEAD = """\
# Reference

<!-- Written by scripts/reference.py. Change the operation's docstring, and run that. -->

Each operation is a command, a method of `Plane` (with `_` for `-`) and, unless it is for operators only,
an MCP tool. There, `--dry-run` is `dry_run`, unless another name follows in brackets. `interlock schema VERB`
prints the JSON Schemas of its request and result.

Exit status 0 is done, 2 refused and 1 an error. The everyday commands print text; the others print JSON
when piped. `--json` forces JSON, `--out FILE` writes the result there, and `-` in place of a file is
standard input. `--db`, `--plugin`, `--lexicon`, `--semantic` and `--exploratory` go on either side of the
verb. `interlock --install-completion` sets up your shell.
"""


def row(field: Field) -> str:
    word = field.name.upper() if field.positional else flag_of(field)
    shown = not field.required and field.default not in (None, "", ()) and not isinstance(field.default, bool)
    default = f" Default: `{dump(field.default)}`." if shown else ""
    is_same = word.rpartition(" ")[2].lstrip("-").replace("-", "_").lower() == field.name
    name = f"`{word}`" if is_same else f"`{word}` (`{field.name}`)"
    return f"- {name}: {field.param.help}{default}".rstrip(": ")


def entry(verb: Verb) -> str:
    lines = [f"### {verb.name}", "", verb.doc]
    if not verb.traits.get("operator"):
        notes = [f"MCP tool `{verb.tool}`"]
        notes += ["in the agent's set"] * verb.traits.get("for_agents", False)
        notes += ["needs `--allow-commands`"] * verb.traits.get("runs_commands", False)
        notes += [f"resource `{verb.traits['uri']}`"] if "uri" in verb.traits else []
        lines += ["", "; ".join(notes) + "."]
    if verb.fields:
        lines += ["", *map(row, verb.fields)]
    return "\n".join(lines) + "\n"


def page() -> str:
    sections: dict[str, list[str]] = {"Everyday": []}
    for verb in Plane.open(":memory:").host.all_verbs():
        sections.setdefault(verb.traits.get("section", "Other"), []).append(entry(verb))
    parts = [
        part for name in sorted(sections, key="Upkeep".__eq__) for part in (f"## {name}\n", *sections[name])
    ]
    return "\n".join([HEAD, *parts])


if __name__ == "__main__":
    PAGE.write_text(page())
