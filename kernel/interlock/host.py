"""Finds, selects and loads plugins."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module, metadata
from typing import Any, TypeVar

import pluggy

from interlock.errors import PluginError, nearest
from interlock.operations import Verb

T = TypeVar("T")

API_VERSION = 1

# The kernel's hooks and operations take a Plane, which has a Host. So the host loads them by name.
KERNEL_HOOKSPECS = "interlock.hookspecs"
KERNEL_VERBS = {
    "admission.admit": ("admit", "amend"),
    "admission.promotion": ("promote-scope",),
    "lifecycle.leases": ("intents", "intent", "activate", "heartbeat", "complete", "release-intent"),
    "lifecycle.notices": ("notices", "ack-notice"),
    "lifecycle.graph": ("graph",),
    "lifecycle.context": ("context",),
    "admission.claims": ("claim", "claims", "release"),
    "exports": ("audit", "export", "import"),
    "catalogue": ("plugins", "schema"),
}


_imported = cache(import_module)  # a server looks up a verb for every call


@cache
def first_party() -> dict[str, metadata.EntryPoint]:
    """The plugins that come with Interlock."""
    try:
        entry_points = metadata.distribution("interlock").entry_points
    except metadata.PackageNotFoundError:
        hint = "Install it with pip or uv."
        raise PluginError("Interlock's own plugins are not registered", hint=hint) from None
    return {each.name: each for each in entry_points.select(group="interlock")}


def installed() -> dict[str, metadata.EntryPoint]:
    """Every plugin on this machine. This reads every installed package, so everyday commands avoid it."""
    return {each.name: each for each in metadata.entry_points(group="interlock")} | first_party()


class Host:
    """First-party plugins load unless disabled with `no:NAME`; any other loads only when named."""

    def __init__(self, selection: Sequence[str] = (), only: Sequence[str] | None = None) -> None:
        self.manager = pluggy.PluginManager("interlock")
        self.manager.add_hookspecs(import_module(KERNEL_HOOKSPECS))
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
        if unknown := [name for name in chosen if name not in available]:
            raise PluginError(
                f"no plugin named {unknown[0]!r} is installed", hint=nearest(unknown[0], available)
            )
        self._load([available[name] for name, wanted in chosen.items() if wanted])

    def _load(self, entry_points: Sequence[metadata.EntryPoint]) -> None:
        """Hooks are declared first, so a faulty implementation breaks its own plugin, not the caller's."""
        plugins = {}
        for entry in entry_points:
            with self._noting_failure(entry.name):
                plugin = entry.load()
                if (version := getattr(plugin, "INTERLOCK_API", API_VERSION)) != API_VERSION:
                    raise PluginError(f"it is made for plugin API {version}, and this is {API_VERSION}")
                self._declare_hooks(plugin)
                plugins[entry.name] = plugin
        for name, plugin in plugins.items():
            with self._noting_failure(name):
                self.register(name, plugin)

    @contextmanager
    def _noting_failure(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a plugin's fault must not stop commands that do not need it
            if self.manager.has_plugin(name):
                self.manager.unregister(name=name)
            self.broken[name] = f"{type(error).__name__}: {error}"

    def _declare_hooks(self, plugin: object) -> None:
        """Several plugins may call the same hook. Each declares it, and the first declaration is kept."""
        specs = getattr(plugin, "Hookspecs", None)
        new = {
            name: getattr(specs, name)
            for name in dir(specs)
            if name.startswith("interlock_") and not getattr(getattr(self.hook, name, None), "spec", None)
        }
        if new:
            self.manager.add_hookspecs(type("Hookspecs", (), new))

    def register(self, name: str, plugin: object) -> None:
        """Add a plugin that has no entry point, as a test or an embedding program may."""
        self._declare_hooks(plugin)
        self.manager.register(plugin, name)
        verbs: dict[str, str] = getattr(plugin, "interlock_operations", dict)() or {}
        if taken := sorted(verbs.keys() & self.verbs.keys()):
            raise PluginError(f"the verb {taken[0]!r} already belongs to {self.verbs[taken[0]][0]!r}")
        self.verbs |= {verb: (name, target) for verb, target in verbs.items()}

    def verb(self, name: str) -> Verb[..., Any]:
        if name not in self.verbs:
            match = nearest(name, self.verbs, otherwise="See `interlock --help`.")
            hint = f"{match} {self._load_failures()}".strip()
            raise PluginError(f"there is no command {name!r}", hint=hint)
        plugin, target = self.verbs[name]
        module, _, function = target.partition(":")
        try:
            verb: Verb[..., Any] = getattr(_imported(module), function)
        except Exception as error:
            hint = f"Repair or reinstall it, or leave it out with `--plugin no:{plugin}`."
            raise PluginError(f"plugin {plugin!r} cannot provide {name!r}: {error}", hint=hint) from error
        return verb

    def all_verbs(self) -> Iterable[Verb[..., Any]]:
        """Every verb that loads. A plugin that fails to provide one is noted in `broken`."""
        for name, (plugin, _) in self.verbs.items():
            try:
                yield self.verb(name)
            except PluginError as error:
                self.broken[plugin] = error.message

    def require(self, answer: T | None, what: str) -> T:
        """A hook's answer, or an error that names any plugin which failed to load."""
        if answer is None:
            hint = self._load_failures() or "See `interlock plugins`, and enable one with `--plugin NAME`."
            raise PluginError(f"no enabled plugin provides {what}", hint=hint)
        return answer

    def _load_failures(self) -> str:
        return " ".join(f"Plugin {name!r} did not load ({why})." for name, why in self.broken.items())
