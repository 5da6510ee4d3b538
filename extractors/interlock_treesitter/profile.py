"""A language folder: its profile, queries and merge rules."""

import tomllib
from pathlib import Path
from typing import Any

import attrs

from interlock.errors import PluginError
from interlock.syntax import NameRules

_MERGE_DEFAULTS = Path(__file__).parent / "languages" / "merge-defaults.toml"


@attrs.frozen
class Profile:
    """The content of `profile.toml`. The languages page of the manual explains each field."""

    grammar: str
    files: tuple[str, ...]
    outline: tuple[str, ...] = ()
    usage: tuple[str, ...] = ()
    too_deep: str = ""
    stand_ins: dict[str, tuple[str, ...]] = attrs.field(factory=dict)
    section_break: str = ""
    member_break: str = ""
    classes: tuple[str, ...] = ()
    wrappers: tuple[str, ...] = ()
    open_blocks: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()
    repeatable_prefix: str = ""
    plain_prefix: str = ""
    name_mark: str = ""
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
