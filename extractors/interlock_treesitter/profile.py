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
    """The content of `profile.toml`. The languages page of the manual explains each field."""

    grammar: str
    files: tuple[str, ...]
    outline: tuple[str, ...] = ()
    usage: tuple[str, ...] = ()
    too_deep: str = ""
    stand_ins: dict[str, tuple[str, ...]] = attrs.field(factory=dict)
    node_types: dict[str, dict[str, str]] = attrs.field(factory=dict)
    node_groups: dict[str, str] = attrs.field(factory=dict)
    script_language: str = ""
    script_pattern: str = ""
    section_break: str = ""
    member_break: str = ""
    classes: tuple[str, ...] = ()
    wrappers: tuple[str, ...] = ()
    open_blocks: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()
    trailers: tuple[str, ...] = ()
    repeatable_prefix: str = ""
    plain_prefix: str = ""
    name_mark: str = ""
    respellings: dict[str, str] = attrs.field(factory=dict)
    private_name: str = ""
    private_by_default: bool = False
    overloads: bool = False
    separate_kinds: tuple[str, ...] = ()
    shared_kinds: tuple[str, ...] = ()
    unshared_file: str = ""
    module_alias: str = ""
    self_names: tuple[str, ...] = ()
    super_names: tuple[str, ...] = ()
    signature_templates: tuple[str, ...] = ()
    signature_spacing: str = ""
    declarators: tuple[str, ...] = ()
    result_qualifiers: tuple[str, ...] = ()
    signature_formatter: str = ""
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
