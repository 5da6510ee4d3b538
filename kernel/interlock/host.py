"""Finds, selects and loads plugins."""

import sys
from collections.abc import Iterable, Sequence
from functools import cache, reduce
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import pluggy

from interlock import hookspecs
from interlock.errors import PluginError, nearest

if TYPE_CHECKING:
    from interlock.operations import Verb

T = TypeVar("T")

KERNEL_VERBS = {
    "admission.admit": ("admit", "amend"),
    "admission.promotion": ("promote-scope",),
    "lifecycle.leases": ("intents", "intent", "activate", "heartbeat", "complete", "release-intent"),
    "lifecycle.notices": ("notices", "ack-notice"),
    "lifecycle.graph": ("graph",),
    "lifecycle.context": ("context",),
    "admission.claims": ("claim", "claims", "release"),
    "audit": ("audit",),
    "backup": ("export", "import"),
    "catalogue": ("plugins", "schema"),
}


class Entry(NamedTuple):
    """An entry point: `module` or `module:object`."""

    value: str

    @property
    def module(self) -> str:
        return self.value.partition(":")[0]


@cache
def first_party() -> dict[str, Entry]:
    """Our own entry points, read directly: importing `importlib.metadata` takes a tenth of a command."""
    for folder in sys.path:
        for file in Path(folder).glob("interlock-*.dist-info/entry_points.txt"):
            lines = file.read_text("utf-8").partition("[interlock]\n")[2].partition("\n[")[0].splitlines()
            return {name: Entry(value) for name, value in (line.split(" = ") for line in lines if line)}
    raise PluginError("Interlock's own plugins are not registered", hint="Install it with pip or uv.")


def installed() -> dict[str, Entry]:
    """Every plugin on this machine. The scan is slow, so everyday commands avoid it."""
    from importlib.metadata import entry_points

    return {each.name: Entry(each.value) for each in entry_points(group="interlock")} | first_party()


class _Manager(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> Any:
        """Inspecting every other attribute of every plugin would be most of the cost of loading them."""
        return super().parse_hookimpl_opts(plugin, name) if name.startswith("interlock_") else None


class Host:
    """First-party plugins load unless disabled with `no:NAME`; any other loads only when named."""

    def __init__(self, selection: Sequence[str] = (), only: Sequence[str] | None = None) -> None:
        self.manager = _Manager("interlock")
        self.manager.add_hookspecs(hookspecs)
        self.hook: Any = self.manager.hook
        self.broken: dict[str, str] = {}
        self.verbs: dict[str, tuple[str, str]] = {
            verb: (
                "kernel",
                f"interlock.{module}:{'import_' if verb == 'import' else verb.replace('-', '_')}",
            )
            for module, verbs in KERNEL_VERBS.items()
            for verb in verbs
        }
        chosen = dict.fromkeys(first_party() if only is None else only, True)
        for word in selection:
            name = word.removeprefix("no:")
            if only is not None and name == word and name not in only:
                hint = "Add it to `only_plugins` in .interlock.toml."
                raise PluginError(f"plugin {name!r} is not among those that the settings pin", hint=hint)
            chosen[name] = name == word
        available = first_party() if chosen.keys() <= first_party().keys() else installed()
        for name, wanted in chosen.items():
            if name not in available:
                raise PluginError(f"no plugin named {name!r} is installed", hint=nearest(name, available))
            if wanted:
                self._load(name, available[name])

    def _load(self, name: str, entry: Entry) -> None:
        try:
            attributes = entry.value.partition(":")[2].split(".")
            plugin = reduce(getattr, filter(None, attributes), import_module(entry.module))
            made_for = getattr(plugin, "INTERLOCK_API", hookspecs.API_VERSION)
            if made_for != hookspecs.API_VERSION:
                raise PluginError(
                    f"it is made for plugin API {made_for}, and this is {hookspecs.API_VERSION}"
                )
            self.register(name, plugin)
        except Exception as error:  # a plugin's fault must not stop commands that do not need it
            if self.manager.has_plugin(name):
                self.manager.unregister(name=name)
            self.broken[name] = f"{type(error).__name__}: {error}"

    def register(self, name: str, plugin: object) -> None:
        """Add a plugin that has no entry point, as a test or an embedding program may."""
        self.manager.register(plugin, name)
        offered: dict[str, str] = getattr(plugin, "interlock_operations", dict)() or {}
        if taken := sorted(offered.keys() & self.verbs.keys()):
            raise PluginError(f"the verb {taken[0]!r} already belongs to {self.verbs[taken[0]][0]!r}")
        self.verbs |= {verb: (name, target) for verb, target in offered.items()}

    def verb(self, name: str) -> "Verb[..., Any]":
        if name not in self.verbs:
            hint = f"{nearest(name, self.verbs)} {self._faults()}".strip()
            raise PluginError(f"there is no command {name!r}", hint=hint)
        plugin, target = self.verbs[name]
        module, _, function = target.partition(":")
        try:
            verb: Verb[..., Any] = getattr(import_module(module), function)
        except Exception as error:
            hint = f"Repair or reinstall it, or leave it out with `--plugin no:{plugin}`."
            raise PluginError(f"plugin {plugin!r} cannot provide {name!r}: {error}", hint=hint) from error
        return verb

    def all_verbs(self) -> Iterable["Verb[..., Any]"]:
        """Every verb that loads. A plugin that fails to provide one is noted in `broken`."""
        for name, (plugin, _) in self.verbs.items():
            try:
                yield self.verb(name)
            except PluginError as error:
                self.broken[plugin] = error.message

    def require(self, answer: T | None, what: str) -> T:
        """A hook's answer, or an error that names any plugin which failed to load."""
        if answer is None:
            hint = self._faults() or "See `interlock plugins`, and enable one with `--plugin NAME`."
            raise PluginError(f"no enabled plugin provides {what}", hint=hint)
        return answer

    def _faults(self) -> str:
        return " ".join(f"Plugin {name!r} did not load ({why})." for name, why in self.broken.items())
