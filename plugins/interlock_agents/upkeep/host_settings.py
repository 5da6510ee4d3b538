"""Interlock's hooks and MCP server in a host's settings files."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from interlock.errors import InvalidInput
from interlock_agents.upkeep.drafts import Drafts
from interlock_agents.upkeep.jsontext import Address, JsonText
from interlock_hosts.adapter import EXIT_1, PRINT_WARNING, Adapter, Hook
from interlock_hosts.files import Json
from interlock_hosts.programs import SERVER, SERVER_ARGS

_ENDINGS = [shlex.split(ending) for ending in ("", EXIT_1, PRINT_WARNING)]
_SCRIPT_HEADER = (
    "// `interlock init` writes this file, and replaces any change.\nconst HOOK = {};\nconst SERVER = {};\n\n"
)
_SCRIPT_VALUES = re.compile(r'^const HOOK = (".*interlock-hook.*");\nconst SERVER = (.*);$', re.MULTILINE)
_FIX_HINT = "Correct it, and try again. Nothing was changed."


@lru_cache(maxsize=64)
def _words(command: str) -> list[str]:
    return shlex.split(command)


def _is_our_command(command: object) -> bool:
    with suppress(ValueError):
        program, _, *rest = _words(command) if isinstance(command, str) else []
        return os.path.basename(program) == "interlock-hook" and rest in _ENDINGS
    return False


def _is_our_server(entry: Any, options: Json) -> bool:
    """An entry to which the user has added arguments or variables is the user's, and is left alone."""
    if not (isinstance(entry, dict) and os.path.basename(str(entry.get("command"))) == "interlock-mcp"):
        return False
    plain = {"command": entry["command"], "args": SERVER_ARGS}
    return entry in (plain, plain | options)


class Handler(NamedTuple):
    """One of Interlock's hooks, as found in a settings file."""

    event: str
    matcher: str | None
    command: str
    address: Address

    @property
    def program(self) -> str:
        return shlex.split(self.command)[0]


def _container_at(document: JsonText, address: Address, kind: type) -> Any:
    """The object or list at an address, or an empty one."""
    found = _container_at(document, address[:-1], dict).get(address[-1], kind()) if address else document.data
    if not isinstance(found, kind):
        where = ".".join(map(str, address)) or "the top level"
        shape = "an object" if kind is dict else "a list"
        raise InvalidInput(f"in {document.source}, {where} is not {shape}", hint=_FIX_HINT)
    return found


def _handlers(document: JsonText) -> Iterator[Handler]:
    for event, groups in _container_at(document, ("hooks",), dict).items():
        for number, group in enumerate(groups if isinstance(groups, list) else ()):
            inner = group.get("hooks") if isinstance(group, dict) else None
            for place, handler in enumerate(inner if isinstance(inner, list) else [group]):
                if isinstance(handler, dict) and _is_our_command(handler.get("command")):
                    shared = ("hooks", place) if isinstance(inner, list) and len(inner) > 1 else ()
                    yield Handler(
                        event, group.get("matcher"), handler["command"], ("hooks", event, number, *shared)
                    )


def _add(document: JsonText, address: Address, value: Any) -> None:
    """Append a list's items or an object's members at an address, making what is missing on the way."""
    _container_at(document, address, type(value))
    if address and address[-1] not in _container_at(document, address[:-1], dict):
        _add(document, address[:-1], {address[-1]: value})
    elif isinstance(value, dict):
        for key, member in value.items():
            document.append(address, member, key)
    else:
        document.append(address, *value)


class HostSettings:
    """One host's settings in one checkout."""

    def __init__(self, drafts: Drafts, root: Path, adapter: Adapter) -> None:
        self.drafts, self.root, self.adapter = drafts, root, adapter

    def _json(self, name: str) -> JsonText:
        path = self.root / name
        return JsonText(self.drafts.read(path), str(path), comments=self.adapter.allows_comments)

    def _store(self, name: str, document: JsonText) -> None:
        empty = document.data in ({}, {"version": 1, "hooks": {}}) and not document.commented
        self.drafts.edit(self.root / name, lambda _: "" if empty else document.text)

    @property
    def hook_file(self) -> str:
        files = self.adapter.hook_files
        return next(iter([name for name in files if any(_handlers(self._json(name)))]), files[0])

    def handlers(self) -> list[Handler]:
        return list(_handlers(self._json(self.hook_file)))

    def hooks_disabled(self) -> bool:
        return any(self.adapter.hooks_disabled(self._json(name).data) for name in self.adapter.hook_files)

    def missing_hooks(self) -> set[Hook]:
        return set(self.adapter.hooks) - {(handler.event, handler.matcher) for handler in self.handlers()}

    def add_hooks(self, command: str) -> None:
        name, adapter = self.hook_file, self.adapter
        document = self._json(name)
        wanted = [(event, matcher, command) for event, matcher in adapter.hooks]
        for handler in reversed(list(_handlers(document))):
            if handler[:3] in wanted:
                wanted.remove(handler[:3])
            else:
                document.remove(handler.address)
        if adapter.flat_hooks and "version" not in document.data:
            _add(document, (), {"version": 1})
        for event, matcher, _ in wanted:
            run = {"command": command, "timeout": adapter.timeout}
            entry: dict[str, Any] = run if adapter.flat_hooks else {"hooks": [{"type": "command", **run}]}
            _add(document, ("hooks", event), [{"matcher": matcher, **entry} if matcher else entry])
        self._store(name, document)

    def remove_hooks(self, name: str) -> None:
        document = self._json(name)
        if not (ours := list(_handlers(document))):
            return
        while handler := next(_handlers(document), None):
            document.remove(handler.address)
        for event in dict.fromkeys(handler.event for handler in ours):
            if not document.data["hooks"][event]:
                document.remove(("hooks", event))
        # Cursor rejects a file without the key.
        if not document.data["hooks"] and not self.adapter.flat_hooks:
            document.remove(("hooks",))
        self._store(name, document)

    def server(self) -> Any:
        """The MCP entry named `interlock`, whoever wrote it."""
        name = self.adapter.mcp_file
        if name.endswith(".json"):
            return _container_at(self._json(name), ("mcpServers",), dict).get(SERVER)
        path = self.root / name
        servers = parse_toml(self.drafts.read(path), path).unwrap().get("mcp_servers", {})
        if not isinstance(servers, dict):
            raise InvalidInput(f"in {path}, mcp_servers is not a table", hint=_FIX_HINT)
        return servers.get(SERVER)

    def is_server_outdated(self) -> bool:
        found, options = self.server(), self.adapter.mcp_options
        return _is_our_server(found, options) and not options.keys() <= found.keys()

    def set_server(self, entry: Json | None) -> None:
        """Register the MCP server or, with None, remove it."""
        name, found = self.adapter.mcp_file, self.server()
        if found == entry or not (found is None or _is_our_server(found, self.adapter.mcp_options)):
            return
        if name.endswith(".toml"):
            self.drafts.edit(self.root / name, lambda text: _with_server(text, self.root / name, entry))
            return
        document = self._json(name)
        if found:
            document.remove(("mcpServers", SERVER))
        if entry:
            _add(document, ("mcpServers",), {SERVER: entry})
        elif not document.data["mcpServers"] and (len(document.data) == 1 or name != ".mcp.json"):
            document.remove(("mcpServers",))
        self._store(name, document)


class _ScriptSettings(HostSettings):
    """For a host that loads code. The whole file is Interlock's."""

    @property
    def hook_file(self) -> str:
        return self.adapter.hook_files[0]

    def _values(self) -> tuple[str | None, Any]:
        path = self.root / self.hook_file
        if not (text := self.drafts.read(path)):
            return None, None
        with suppress(ValueError):
            if found := _SCRIPT_VALUES.search(text):
                return json.loads(found[1]), json.loads(found[2])
        raise InvalidInput(f"{path} was not written by Interlock", hint="Rename it, and try again.")

    def _write(self, command: str | None, server: Any) -> None:
        assert self.adapter.script
        text = _SCRIPT_HEADER.format(json.dumps(command), json.dumps(server)) + self.adapter.script()
        self.drafts.edit(self.root / self.hook_file, lambda _: text if command else "")

    def handlers(self) -> list[Handler]:
        command = self._values()[0]
        return [Handler(*hook, command, ()) for hook in self.adapter.hooks] if command else []

    def hooks_disabled(self) -> bool:
        return False

    def add_hooks(self, command: str) -> None:
        self._write(command, self.server())

    def remove_hooks(self, name: str) -> None:
        if self.handlers():
            self._write(None, None)

    def server(self) -> Any:
        return self._values()[1]

    def set_server(self, entry: Json | None) -> None:
        self._write(self._values()[0], entry)


def settings_of(drafts: Drafts, root: Path, adapter: Adapter) -> HostSettings:
    return (_ScriptSettings if adapter.script else HostSettings)(drafts, root, adapter)


def parse_toml(text: str, path: Path) -> Any:
    import tomlkit

    try:
        return tomlkit.parse(text)
    except (tomlkit.exceptions.TOMLKitError, ValueError, RecursionError) as error:
        raise InvalidInput(f"{path} is not valid TOML: {error}", hint=_FIX_HINT) from None


def _with_server(text: str, path: Path, entry: Any) -> str:
    """Edits the text directly where it can, because tomlkit would move blank lines and comments."""
    import tomlkit

    document = parse_toml(text, path)
    servers = document.setdefault("mcp_servers", tomlkit.table(is_super_table=True))
    found = servers[SERVER].unwrap() if SERVER in servers else None
    old, new = (tomlkit.dumps({"mcp_servers": {SERVER: each}}) if each else "" for each in (found, entry))
    if old and old in text:
        return text.replace(old, new) if new else text.replace("\n" + old, "").replace(old, "")
    if not old:
        with suppress(tomllib.TOMLDecodeError):  # `mcp_servers` is an inline table
            tomllib.loads(longer := f"{text}\n{new}" if text else new)
            return longer
    if entry:
        servers[SERVER] = entry
    else:
        del servers[SERVER]
    return str(document.as_string())
