"""A language folder: its profile, queries and merge rules."""

import re
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs

from interlock.errors import PluginError
from interlock.syntax import NameRules
from interlock_treesitter.reshaping import Shapes

_MERGE_DEFAULTS = Path(__file__).parent / "languages" / "merge-defaults.toml"


@attrs.frozen(slots=False)
class Profile:
    """The content of `profile.toml`.

    With `extends = "../other"`, that language's fields and `merge.toml` are the defaults.
    """

    grammar: str  # `module:function` that gives it
    files: tuple[str, ...]  # suffixes and whole file names, in any letter case
    outline: tuple[str, ...] = ()  # query files; outline.py lists their captures
    usage: tuple[str, ...] = ()  # likewise, in usage.py; without any, references are not checked
    too_deep: str = ""  # source that matches is not parsed
    # For valid code that the grammar rejects: by a character, patterns whose first group the parser sees
    # overwritten with it.
    stand_ins: dict[str, tuple[str, ...]] = attrs.field(factory=dict)
    # By a node type, new types for the nodes whose text starts with a pattern. For merge.toml and `prefixes`.
    node_types: dict[str, dict[str, str]] = attrs.field(factory=dict)
    # New nodes for merge.toml. Each is a pattern over the types of siblings, each type followed by a space.
    # Its group, if it has one, is the run to join.
    node_groups: dict[str, str] = attrs.field(factory=dict)
    script_language: str = ""  # for a component, the folder of the language that gives its names
    script_pattern: str = ""  # its first group is a script

    section_break: str = ""  # ends where a file may be split, so that each part parses as it does in the file
    member_break: str = ""  # ends at the start of a line where an indented class body may be split
    classes: tuple[str, ...] = ()  # node types that `member_break` may split; the body is their last child
    statement_break: str = ""  # likewise for the body of a very long function at the top level
    functions: tuple[str, ...] = ()

    wrappers: tuple[str, ...] = ()  # node types that belong to the definition that they enclose,
    prefixes: tuple[str, ...] = ()  # precede,
    trailers: tuple[str, ...] = ()  # or follow
    open_blocks: tuple[str, ...] = ()  # node types that do not keep equal names apart, as a namespace's body
    repeatable_prefix: str = ""  # decorators and modifiers under which a name may be defined again
    plain_prefix: str = ""  # decorators that leave a function's parameters as written
    name_mark: str = ""  # a prefix to drop from names
    respellings: dict[str, str] = attrs.field(factory=dict)  # patterns to replace in names and modules
    private_name: str = ""  # a pattern
    private_by_default: bool = False  # so `@public` is needed
    overloads: bool = False  # parameter types tell functions apart
    separate_kinds: tuple[str, ...] = ()  # kinds with a name space of their own
    shared_kinds: tuple[str, ...] = ()  # kinds that are unique in their folder's package,
    unshared_file: str = ""  # unless the source matches this
    module_alias: str = ""  # its first group is the name that importing a whole module binds
    self_names: tuple[str, ...] = ()  # receivers that mean this object,
    super_names: tuple[str, ...] = ()  # and its base class

    # Source around `%s` that makes a pasted signature parse. `NoResult_` stands for a missing result type.
    signature_templates: tuple[str, ...] = ()
    signature_spacing: str = ""  # matches the pairs of tokens that keep a space
    declarators: tuple[str, ...] = ()  # in C's family, node types between a function's name and declaration,
    result_qualifiers: tuple[str, ...] = ()  # and before its result type
    signature_formatter: str = ""  # `module:function` that spells a signature
    names: NameRules = attrs.field(factory=NameRules)

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.node_types, self.node_groups)

    def respelt(self, name: str) -> str:
        for pattern, replacement in self.respellings.items():
            name = re.sub(pattern, replacement, name)
        return name


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise PluginError(f"cannot read {file}: {error}", hint="Fix the language's folder.") from error


def read_profile(folder: Path) -> dict[str, Any]:
    """The raw profile over the one that it extends, with the paths of its queries made absolute."""
    own = read_toml(folder / "profile.toml")
    for key in own.keys() & {"outline", "usage"}:
        own[key] = [str(folder / name) for name in own[key]]
    if "extends" not in own:
        return own
    parent = read_profile(folder / own.pop("extends"))
    return parent | own | {"names": parent.get("names", {}) | own.get("names", {})}


def read_merge_rules(folder: Path) -> dict[str, Any]:
    """The folder's `merge.toml`, else that of the language it extends, else only the defaults."""
    if (folder / "merge.toml").exists():
        return read_toml(_MERGE_DEFAULTS) | read_toml(folder / "merge.toml")
    parent = read_toml(folder / "profile.toml").get("extends")
    return read_merge_rules(folder / parent) if parent else read_toml(_MERGE_DEFAULTS)
